import {dispatchesAmong} from '../analysis/explain/dispatch.ts';
import type {Visit} from '../analysis/explain/replay.ts';
import type {Place} from '../base/problem.ts';
import {listOf} from '../base/words.ts';
import {serviceLabel} from '../findings/claims.ts';
import type {RealServer} from '../model/node.ts';
import type {StepLine} from './section.ts';

/** IPVS passed the request to a real server with its addresses unchanged. */
export type Dispatch = {
  node: string;
  method: 'direct routing' | 'tunnel';
  /** Null if nothing shows which of the service's servers it was. */
  server: string | null;
  /** The real server's line, or else the service's. */
  rule: Place;
};

export const methodOf = ({method}: RealServer): Dispatch['method'] =>
  method === 'route' ? 'direct routing' : 'tunnel';

export function dispatchOf({node, rivals, agrees}: Visit): Dispatch | undefined {
  const [step, ...others] = agrees ? dispatchesAmong(rivals) : [];
  if (!step) return undefined;
  const {file, line} = others.length > 0 ? step.service.place : step.server.place;
  return {
    node,
    method: methodOf(step.server),
    server: others.length > 0 ? null : step.server.address,
    rule: {file, line},
  };
}

export function dispatchLine(visit: Visit): StepLine | undefined {
  const dispatch = dispatchOf(visit);
  if (!dispatch) return undefined;
  const steps = dispatchesAmong(visit.rivals);
  const [{service}, servers] = [steps[0], steps.map(({server}) => server.address)];
  const to = dispatch.server ?? `one of ${listOf(servers, 4)}`;
  return {
    kind: 'nat',
    node: visit.node,
    label: 'IPVS',
    text: `to ${to} by ${dispatch.method} (${serviceLabel(service)}, ${service.scheduler})`,
    place: dispatch.rule,
    reasons: [{text: `the addresses stay, and the server answers past ${visit.node}`}],
    walk: visit.inFull,
  };
}
