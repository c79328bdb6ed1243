// Sorts the probes that fare differently by their cause.

import {groupBy} from '../../base/maps.ts';
import {formatPlace} from '../../base/problem.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {dropOf} from '../../dataplane/steps.ts';
import {objectName, type Service} from '../../model/cluster.ts';
import {blame, decidersOf, linesMet} from './blame.ts';
import {type Both, other, WHENS, type When} from './both.ts';
import {type Changed, type ChangedLines, originOf} from './changed-lines.ts';
import {type Contrast, KINDS} from './contrast.ts';
import type {Counterparts} from './counterparts.ts';
import {isContrived, type Probe} from './probe.ts';
import type {Sides} from './sides.ts';
import {type Behaviour, lastOf} from './ways.ts';

export type Case = Contrast & {
  readonly probe: Probe;
  /** Equal for the cases of one cause. */
  readonly origin: string;
  /** A fault on one of two nodes also stops what the other sends there, which looks like the opposite difference. */
  readonly fault?: string;
  /** Those that are blamed, and all that it meets. */
  readonly lines: readonly Changed[];
  readonly met: readonly Changed[];
  readonly service?: Service;
  /** The side that alone has that Service. */
  readonly onlyServiceOf?: When;
};

/** The most ordinary case is the first. `lesser` are the cause's other effects, by their kind. */
export type Cause = {readonly cases: readonly Case[]; readonly lesser: Case[][]};

export function serviceCalled({topologies}: Sides, when: When, sides: Both<Behaviour>): Service | undefined {
  const {header} = sides[when].start.arrival;
  return topologies[when].serviceAt(header.protocol, header)?.service;
}

/** A drop that needs something which no dump shows is a difference only if its line is new. */
function riskOf(changed: ChangedLines, probe: Probe, {kind, sides, telling}: Contrast): Case | undefined {
  const known = new Set(decidersOf(changed, 0, telling[0]).map(({line}) => line.gist));
  for (const way of telling[1]) {
    const lines = decidersOf(changed, 1, [way]).filter(({isChurn, line}) => !isChurn && !known.has(line.gist));
    if (lines.length > 0)
      return {kind, sides, telling: [sides[0].ways, [way]], probe, lines, met: lines, origin: originOf(lines[0])};
  }
  return undefined;
}

export function caseOf(
  counterparts: Counterparts,
  changed: ChangedLines,
  probe: Probe,
  contrast: Contrast,
): Case | undefined {
  const {kind, sides, telling} = contrast;
  if (kind === 'may-break') return riskOf(changed, probe, contrast);
  const met = linesMet(changed, telling);
  const lines = blame(changed, contrast, met);
  const services = WHENS.map(when => serviceCalled(counterparts.sides, when, sides));
  const service = services[1] ?? services[0];
  const {isTwoNodes} = counterparts.sides;
  const ways = kind === 'server' ? sides.flatMap(({ways}) => ways) : telling.flat();
  const fault = isTwoNodes ? ways.find(({fault}) => fault)?.fault : undefined;
  const found = {...contrast, probe, lines, met, service, fault};

  const served: When = kind === 'broken' ? 0 : 1;
  const isLone = service && !services[other(served)] && !counterparts.serviceOf(served, service);
  if (isLone && ['broken', 'opened', 'server'].includes(kind))
    return {...found, onlyServiceOf: served, origin: `Services ${served}`};

  const failed = telling.flat().find(({failure}) => failure);
  const drop = failed && dropOf(lastOf(failed));
  const place = drop?.evidence[0];
  const hasOwnLine = lines.some(({isChurn}) => !isChurn);
  // IPVS has a line for each of a Service's addresses.
  const isOfBackends = drop ? drop.cause === 'ipvs-no-server' : kind === 'server' || !(hasOwnLine || failed?.fault);
  if (service && isOfBackends) return {...found, origin: objectName(service)};
  if (failed?.failure === 'pod') return {...found, origin: failed.header.dst};
  // Two nodes differ in many lines, and each connection passes others. Only a filter's lines tell its causes apart.
  const isByFault = isTwoNodes ? !(hasOwnLine && drop && isByRules(drop)) : !hasOwnLine && !drop;
  if (failed?.fault && isByFault) return {...found, origin: failed.fault};
  const isByLine = hasOwnLine || (lines.length > 0 && !place);
  return {...found, origin: isByLine ? originOf(lines[0]) : `${failed?.failure} ${place && formatPlace(place)}`};
}

/** Services make the best examples, and a client that a router sends back out of the link it came by the worst. */
function oddness({service, sides, kind}: Case): number {
  if (service) return 0;
  const {start, ways} = sides[kind === 'opened' ? 1 : 0];
  const {ending} = ways[0].request.visits[0].walk;
  return ending.kind === 'sent' && ending.interface === start.arrival.interface ? 2 : 1;
}

/** The most harmful first. */
export function causesOf(all: readonly Case[]): Cause[] {
  const groups = [...groupBy(all, ({kind, origin}) => `${kind} ${origin}`).values()].map(alike => {
    const ordinary = alike.filter(({probe}) => !isContrived(probe));
    const cases = (ordinary.length > 0 ? ordinary : alike).sort((a, b) => oddness(a) - oddness(b));
    return {
      cases,
      lesser: [] as Case[][],
      services: new Set(cases.flatMap(({service}) => service ?? [])).size,
      ordinary: ordinary.length,
    };
  });
  const rank = ({cases}: Cause): number => KINDS.indexOf(cases[0].kind);
  groups.sort((a, b) => rank(a) - rank(b) || b.services - a.services || b.ordinary - a.ordinary);

  const told = new Map<string, Cause>();
  return groups.filter(group => {
    const [{kind, origin, lines, fault}] = group.cases;
    // What a change opens is told in full, beside what it breaks.
    const graver = (fault && told.get(fault)) || (kind !== 'opened' && told.get(origin));
    if (graver && graver.cases[0].kind !== kind) {
      graver.lesser.push(group.cases);
      return false;
    }
    for (const key of [origin, fault, ...lines.map(originOf)]) if (key && !told.has(key)) told.set(key, group);
    return true;
  });
}
