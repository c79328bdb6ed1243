// The action NORMAL: a learning switch with VLANs.

import type {NodeState} from '../../model/node.ts';
import {macText, VLAN_PRESENT} from '../../model/openflow/fields.ts';
import type {OvsBridge, OvsPort} from '../../model/ovs.ts';
import {stationsOf} from '../../model/ovs-ports.ts';
import {numberIn, valueIn, withValues} from './openflow/packet.ts';
import type {Packet, Surroundings} from './openflow/passage.ts';

export function macIn(packet: Packet, field: 'eth_src' | 'eth_dst'): string | undefined {
  const value = valueIn(packet, field);
  return value === undefined ? undefined : macText(value);
}

const carries = ({tag, trunks}: OvsPort, vlan: number): boolean =>
  tag === undefined ? (trunks?.includes(vlan) ?? true) : tag === vlan || !!trunks?.includes(vlan);

export const normalOf =
  (node: NodeState): Surroundings['normal'] =>
  (by, entered, packet) => {
    const [{ports, learned}, from] = [by.bridge as OvsBridge, entered as OvsPort];
    const vlan = (numberIn(packet, 'vlan_tci') ?? 0) & 0xfff || (from.tag ?? 0);
    if (!carries(from, vlan)) return [];
    const mac = macIn(packet, 'eth_dst');
    const members = ports.filter(port => carries(port, vlan) && !port.error);
    const known =
      members.find(({name}) => mac && stationsOf(node).get(name)?.mac === mac) ??
      members.find(({number}) => number !== undefined && number === learned?.get(mac ?? ''));
    const isOther = (port: OvsPort): boolean => port !== from && (!port.bond || port.bond !== from.bond);
    // The node's own MAC may be a router's too, behind a patch port, which is why a frame from there is not sent back.
    const targets =
      known && (known !== from || known.type !== 'internal') ? [known] : members.filter(port => !port.noFlood);
    return targets.filter(isOther).map(port => ({
      port,
      packet: withValues(packet, {vlan_tci: vlan === (port.tag ?? 0) ? 0 : vlan | Number(VLAN_PRESENT)}),
    }));
  };
