// A drop that Cilium's monitor or Hubble recorded.

import {dropOfFailure, type SeenDrop} from '../../analysis/explain/cilium-events.ts';
import type {Failure} from '../../analysis/explain/connection.ts';
import {formatEndpoint} from '../../base/address.ts';
import {dropOf} from '../../dataplane/steps.ts';
import type {CiliumEvent, EventEnd} from '../../model/cilium/state.ts';
import type {Topology} from '../../model/topology/topology.ts';
import type {Claim} from '../definition.ts';

export const witnessName = ({from}: CiliumEvent): string => (from === 'hubble' ? 'Hubble' : "Cilium's monitor");

/** Hubble's JSON has the reasons in capitals, as `POLICY_DENIED`. */
const reasonOf = ({detail}: CiliumEvent): string => detail.replaceAll('_', ' ').toLowerCase();

export const isByPolicy = (event: CiliumEvent): boolean => /^policy den/.test(reasonOf(event));
export const isByDenyRule = (event: CiliumEvent): boolean => /^policy deny$|denylist/.test(reasonOf(event));
export const isOfReason = (event: CiliumEvent, reason: string): boolean => reasonOf(event) === reason.toLowerCase();
export const isForNoBackend = (event: CiliumEvent): boolean => isOfReason(event, 'Service backend not found');

/** Neighbour discovery and the like, in a family that Cilium does not serve. */
export const isRoutine = (event: CiliumEvent): boolean => isOfReason(event, 'Unsupported L3 protocol');

const endName = ({address, name, port}: EventEnd): string =>
  address ? formatEndpoint(address, port ?? null) : [name ?? '?', port].filter(Boolean).join(':');

export const eventEnds = ({src, dst}: CiliumEvent): string => `${endName(src)} → ${endName(dst)}`;

/** The maps lead to the very drop that was recorded. */
export function isModelled({fate}: Failure, {node, event}: SeenDrop): boolean {
  const drop = fate.kind === 'dropped' && fate.visit.node === node ? dropOf(fate.visit.walk) : undefined;
  if (drop?.cause === 'cilium-policy') return isByPolicy(event) && isByDenyRule(event) === !!drop.row?.deny;
  return drop?.cause === 'cilium-drop'
    ? isOfReason(event, drop.reason)
    : drop?.cause === 'cilium-no-backend' && isForNoBackend(event);
}

export function isWitnessed({evidence}: Claim, failure: Failure, topology: Topology): boolean {
  const seen = dropOfFailure(topology, failure);
  return !!seen && !!evidence?.includes(seen.event.place);
}

/** A record settles what the maps leave open. If it tells of another drop, that is the cause and this claim is none. */
export function withWitness(claim: Claim | undefined, failure: Failure, topology: Topology): Claim | undefined {
  const seen = claim && dropOfFailure(topology, failure);
  if (!seen) return claim;
  const evidence = claim.evidence?.toSpliced(1, 0, seen.event.place);
  return isModelled(failure, seen) ? {...claim, evidence, restsOn: []} : undefined;
}
