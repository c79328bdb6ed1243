import {formatEnd} from '../../base/address.ts';
import {natOf} from '../../dataplane/steps.ts';
import {devicesWith, subnetOf} from '../../model/addresses.ts';
import {replacesKubeProxy} from '../../model/cilium/role.ts';
import {tunnelOf} from '../../model/devices.ts';
import {Facing} from '../../model/topology/topology.ts';
import {quoted, sh} from '../advice/command.ts';
import {pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** A node picks the source of its own packet by the route to the Service's address, before DNAT changes the route. */
export const wrongSource: Definition = {
  code: 'wrong-source',
  supersedes: ['reply-not-translated', 'pod-range-overlap', 'port-closed'],

  ofFailure({what, fate}, {topology, opening, original, final, refusal}) {
    const [{node, hops, walk}] = opening.visits;
    const [state, exit] = [topology.stateOf(node), hops[hops.length - 1]];
    if (what === 'data' || refusal || (what === 'request' && fate.kind === 'lost')) return undefined;
    const device = exit.point.interface;
    const leavesBare = exit.direction === 'out' && !exit.tunnel && !exit.point.mixed && !tunnelOf(state, device);
    if (!leavesBare || exit.src !== original.src || topology.facing(exit.point) !== Facing.Network) return undefined;
    const holders = devicesWith(state, exit.src);
    const isAnothers = holders.length > 0 && !holders.includes(device) && !holders.includes('lo');
    const wasForService = original.dst !== final.dst || state.ipvs?.some(({address}) => address === exit.src);
    if (!isAnothers || !wasForService || replacesKubeProxy(state)) return undefined;
    return {
      node,
      message: `The request leaves at ${pointName(exit)} with the source ${exit.src}, which belongs to ${holders[0]}. ${node} chose it for the Service's address, before the DNAT to ${formatEnd(final, 'dst')}, and no rule masquerades it.`,
      restsOn: [
        {unless: `No answer comes back; ${sh`ip route get ${exit.src}`} on the server would show where it goes.`},
      ],
      fix: `Give kube-proxy --cluster-cidr, so that it masquerades the node's own packets to Services, and those of all else outside that range; or route the Service range by ${quoted(device)}.`,
      evidence: [subnetOf(state, exit.src)?.place, natOf(walk, 'dst')?.place],
    };
  },
};
