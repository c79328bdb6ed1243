// The part of `check` that concerns one address of one Service on one node, for a connection that failed there.

import {type Ends, familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Frontend} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {Drift} from './drift.ts';
import {endpointDriftOn} from './endpoint-drift.ts';
import {quietly} from './inspection.ts';
import {ipsetDriftOn} from './ipset-drift.ts';
import {shutOutOn} from './source-ranges.ts';
import {type Offer, staleServices} from './stale-services.ts';

/** By frontend. What no Service has any more is under undefined. */
const compared = memo((_topology: Topology) => memo((_node: NodeState) => new Map<Frontend | undefined, Drift[]>()));

function compare(topology: Topology, node: NodeState, frontend: Frontend | undefined): Drift[] {
  const inspection = quietly(topology);
  if (!frontend) return [...staleServices(inspection, [node])];
  const isFenced = frontend.as === 'LoadBalancer' && !frontend.service.hidden.includes('sourceRanges');
  return [
    ...endpointDriftOn(inspection, node, frontend),
    ...(isFenced ? shutOutOn(topology.cluster, node, frontend) : []),
    ...[...ipsetDriftOn(inspection, node, [frontend])].filter(({kind}) => kind !== 'set-holds'),
  ];
}

/** How the node's treatment of packets to `target` differs from what the objects call for. */
export function driftAt(topology: Topology, name: string, protocol: number, target: Ends): Drift[] {
  const [node, frontend] = [topology.stateOf(name), topology.serviceAt(protocol, target)];
  const known = compared(topology)(node);
  const all = known.get(frontend) ?? compare(topology, node, frontend);
  known.set(frontend, all);
  const isTarget = (offer: Offer): boolean =>
    offer.protocol === protocol &&
    offer.port === target.dport &&
    (offer.address ? offer.address === target.dst : offer.family === familyOf(target.dst));
  return all.filter(drift => drift.kind !== 'left-over' || isTarget(drift.offer));
}
