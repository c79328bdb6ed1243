// One cause of a difference in behaviour, in words.

import type {When} from '../analysis/diff/both.ts';
import type {Case, Cause} from '../analysis/diff/causes.ts';
import type {Changed} from '../analysis/diff/changed-lines.ts';
import type {Kind} from '../analysis/diff/contrast.ts';
import type {Sides} from '../analysis/diff/sides.ts';
import {walksOf} from '../analysis/diff/ways.ts';
import {groupBy} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import {protocolName} from '../base/protocols.ts';
import {withoutSecrets} from '../base/url-secrets.ts';
import {doubtsOf} from '../findings/certainty.ts';
import type {Evidence} from '../input/evidence.ts';
import {objectName} from '../model/cluster.ts';
import {assumptionTexts} from './assumptions.ts';
import {type Example, exampleOf} from './diff-example.ts';
import {doubtText} from './finding.ts';
import {nameOf} from './naming.ts';

/** A line that only one side has. */
export type ChangedLine = {side: 'before' | 'after'; node: string; text: string; place: Place};

/** `ports` are as `80/tcp` or `icmp`. Not every client need be affected on every port. */
export type Affected = {target: string; ports: string[]; clients: string[]};

export type Difference = {
  /**
   * `broken`: it worked and fails, always or more often. `may-break`: only if something holds that no dump shows.
   * `opened`: it failed and works. `server`, `source`, `path`: it works, with other backends, from another address or by
   * another way. `failure`: it is refused where it hung, or the reverse.
   */
  kind: Kind;
  /** `likely` if there are `doubts`, or a finding of the example is. */
  certainty: 'shown' | 'likely';
  doubts: string[];
  /** Set where the cause is that a Service was deleted or made. */
  service?: 'removed' | 'added';
  /** Of the probes that showed it, the most ordinary first. Others may be affected too. */
  affected: Affected[];
  /** The lesser effects of the same cause. Between two nodes, `opened` is what it stops from the first node instead. */
  also: {kind: Kind; affected: Affected[]}[];
  /** The changed lines on the way of the example, the likeliest cause first, and their like on other nodes. */
  lines: ChangedLine[];
  before: Example;
  after: Example;
};

export type Quote = Evidence['linesAround'];

const MOST_DOUBTS = 3;

function changedLineOf({line, when, pair}: Changed, quotes: readonly Quote[]): ChangedLine {
  const {file, line: number} = line.place;
  const [{text: quoted = ''} = {}, second] = line.text ? [line] : quotes[when](line.place, 0, 0);
  // A line of JSON holds a whole dump, or one word of it.
  const text = second || /^\s*(?:[[{"]|$)/.test(quoted) ? line.key : quoted;
  const side = when === 0 ? 'before' : 'after';
  return {
    side,
    node: pair[when].name,
    text: withoutSecrets(text.trim().replace(/\s+/g, ' ')),
    place: {file, line: number},
  };
}

/** One proposed command may have written several. */
export function changedLinesOf(lines: readonly Changed[], quotes: readonly Quote[]): ChangedLine[] {
  const alike = groupBy(
    lines.map(line => changedLineOf(line, quotes)),
    line => JSON.stringify(line),
  );
  return [...alike.values()].map(([first]) => first);
}

function affectedBy({topologies}: Sides, cases: readonly Case[]): Affected[] {
  const calls = cases.map(({sides, service, onlyServiceOf = 1}) => {
    const [topology, {node, arrival}] = [topologies[onlyServiceOf], sides[onlyServiceOf].start];
    const {protocol, src, dst, dport} = arrival.header;
    return {
      target: service ? `Service ${objectName(service)}` : (nameOf(topology, 0, dst, null) ?? dst),
      port: `${dport === null ? '' : `${dport}/`}${protocolName(protocol)}`,
      client: arrival.interface === null ? node.name : (nameOf(topology, 0, src, null, true) ?? src),
    };
  });
  return [...groupBy(calls, ({target}) => target)].map(([target, alike]) => ({
    target,
    ports: [...new Set(alike.map(({port}) => port))],
    clients: [...new Set(alike.map(({client}) => client))],
  }));
}

function doubtsAbout({topologies}: Sides, {kind, telling}: Case): string[] {
  const ofSide = (when: When): string[] =>
    telling[when].flatMap(way => {
      const walks = walksOf(way);
      if (kind === 'may-break' && when === 1)
        return assumptionTexts(walks.flatMap(walk => walk.assumptions.filter(({unusual}) => unusual)));
      const doubts = doubtsOf(topologies[when], [{way: walks.map(walk => ({walk}))}]);
      return doubts.map(doubtText);
    });
  return [...new Set([...ofSide(1), ...ofSide(0)])];
}

export function differenceOf(sides: Sides, {cases, lesser}: Cause, quotes: readonly Quote[]): Difference {
  const [first] = cases;
  const {kind, onlyServiceOf} = first;
  const {topologies} = sides;
  const keys = new Set(first.lines.map(({line}) => line.key));
  const lines = new Set([...first.lines, ...cases.flatMap(each => each.lines.filter(({line}) => keys.has(line.key)))]);
  const before = exampleOf(topologies[0], first.sides[0], []);
  const after = exampleOf(topologies[1], first.sides[1], kind === 'may-break' ? first.telling[1] : []);
  const doubts = doubtsAbout(sides, first).slice(0, MOST_DOUBTS);
  const isInferred = [...before.results, ...after.results].some(({finding}) => finding?.certainty === 'likely');
  return {
    kind,
    certainty: doubts.length > 0 || isInferred ? 'likely' : 'shown',
    doubts,
    ...(onlyServiceOf !== undefined && {service: onlyServiceOf === 0 ? 'removed' : 'added'}),
    affected: affectedBy(sides, cases),
    also: [...groupBy(lesser.flat(), ({kind}) => kind)].map(([kind, some]) => ({
      kind,
      affected: affectedBy(sides, some),
    })),
    lines: changedLinesOf([...lines], quotes),
    before,
    after,
  };
}
