import {listOf} from '../../base/words.ts';
import {bondOf, vlansOn} from '../../dataplane/linux/stacks.ts';
import {hasAddress} from '../../model/addresses.ts';
import {quoted} from '../advice/command.ts';
import {packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

export const wrongVlan: Definition = {
  code: 'wrong-vlan',
  supersedes: ['rule-drop', 'forwarding-off', 'rp-filter', 'wrong-mac', 'no-neighbour'],

  ofFailure(failure, {topology, traffic, refusal}) {
    const {last} = failure;
    const state = topology.stateOf(last.point.node);
    const top = state.interfaces.get(bondOf(state, last.point.interface) ?? last.point.interface);
    // A bridge or a switch takes tagged frames as they are.
    const isEndOfLink = top && !top.master && top.kind !== 'bridge' && failure.fate.opaque.length === 0;
    if (refusal || last.direction !== 'in' || !isEndOfLink || !state.allAddressesKnown) return undefined;
    const layer = traffic.detail(last).layers[1];
    const tag = layer?.name === 'VLAN' ? Number(layer.fields.find(([name]) => name === 'id')?.[1]) : 0;
    const vlans = [...new Set([last.point.interface, top.name])].flatMap(device => vlansOn(state, device));
    if (tag === 0 || vlans.some(({vlan = tag}) => vlan === tag)) return undefined;
    const others = vlans.map(({vlan}) => String(vlan));
    const isOwn = hasAddress(state, (last.tunnel ?? last).dst);
    return {
      node: state.name,
      message: `The ${packetName(failure)} reached ${pointName(last)} tagged for VLAN ${tag}, but ${top.name} has ${others.length > 0 ? `only VLAN ${listOf(others, 6)}` : 'no VLAN device'}, so the kernel ignored it.`,
      restsOn: [!isOwn && {unless: 'A device for that VLAN may stand in another network namespace.'}],
      fix: `Have the sender or the switch use the VLAN that ${quoted(state.name)} expects, or move the address there to a device for VLAN ${tag} on ${quoted(top.name)}.`,
      evidence: [top.place, ...vlans.slice(0, 3).map(({place}) => place)],
    };
  },
};
