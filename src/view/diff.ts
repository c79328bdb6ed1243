import {type Both, both} from '../analysis/diff/both.ts';
import {causesOf} from '../analysis/diff/causes.ts';
import {Comparison} from '../analysis/diff/compare.ts';
import type {OneSided, Subject} from '../analysis/diff/level.ts';
import {type Sides, sidesOf} from '../analysis/diff/sides.ts';
import type {FaultIn} from '../analysis/diff/ways.ts';
import {formatEnd} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import {protocolName} from '../base/protocols.ts';
import {counted, listOf} from '../base/words.ts';
import {lackingMaps} from '../findings/cilium/agent.ts';
import {diagnoseJourney, isFault} from '../findings/diagnose.ts';
import type {AppliedChange, Evidence} from '../input/evidence.ts';
import type {DiffQuery} from '../input/saved-state.ts';
import {objectName} from '../model/cluster.ts';
import type {NodeState} from '../model/node.ts';
import {bridgesWithoutFlows} from '../model/openflow/services.ts';
import {type ChangedLine, changedLinesOf, type Difference, differenceOf} from './difference.ts';

export type Diff = {
  /** One for each cause, the most harmful first. */
  differences: Difference[];
  /** Lines that differ and that no probe was affected by, but for those of pods that came or went. At most 200. */
  otherLines: ChangedLine[];
  otherLineCount: number;
  /** What could not be compared, on which nodes (none: on any), and why. */
  unknown: {what: string; why: string; nodes: string[]}[];
  probed: {
    connections: number;
    /** Each with the node that it was compared with. */
    nodes: {before: string; after: string}[];
    services: number;
    /** Of either side, and with an address to call. */
    allServices: number;
    changedLines: number;
  };
  /** The proposed commands that the second side was changed by. */
  changes?: readonly AppliedChange[];
};

type Unknown = {what: string; why: string; node?: string};

const MOST_OTHER_LINES = 200;

const SUBJECTS: Readonly<Record<Subject, string>> = {
  node: 'anything',
  objects: 'the Kubernetes objects, which are taken to be the same',
  addresses: 'addresses and devices',
  routes: 'routes',
  'routing rules': 'routing rules',
  settings: 'settings',
  'former settings': 'the former value of settings',
  neighbours: 'neighbours',
  fdb: 'the peers of tunnels',
  rules: 'rules',
  ipsets: 'ipsets',
  ipvs: 'the IPVS table',
  sockets: 'listening sockets',
  flows: "Open vSwitch's flows or groups",
  cilium: "Cilium's maps",
};

/** What any walk needs, and how to tell that a node has it. */
const NEEDED: readonly (readonly [Subject, (node: NodeState) => unknown])[] = [
  ['rules', ({rules}) => rules.tables.length + rules.completeFamilies.length],
  ['routes', ({routes}) => routes],
  ['addresses', ({allAddressesKnown}) => allAddressesKnown],
  ['settings', ({sysctls}) => sysctls.size],
  ['flows', node => !bridgesWithoutFlows(node)],
  ['cilium', node => lackingMaps(node).length === 0],
];

export const faultIn: FaultIn = predicted => {
  const found = diagnoseJourney(predicted);
  return found && isFault(found) ? `${found.definition.code} ${found.claim.node}` : undefined;
};

const ofOneSide = ({subject, when, node, names}: OneSided): Unknown => ({
  what: SUBJECTS[subject] + (names?.length ? ` (${listOf(names, 3)})` : ''),
  why:
    subject === 'former settings'
      ? 'no dump shows it'
      : `only the ${when === 0 ? 'first' : 'second'} side has that dump`,
  node,
});

function gapsIn({pairs, oneSided}: Sides): Unknown[] {
  return pairs.flatMap(pair => {
    const node = pair[1].name;
    const isTold = (subject: Subject): boolean =>
      oneSided.some(each => each.subject === subject && pair[each.when].name === each.node);
    const lacking = NEEDED.flatMap(([subject, has]) => (pair.some(has) || isTold(subject) ? [] : SUBJECTS[subject]));
    const isCut = ({rules, routesKnown, ipvsPartial, ovs}: NodeState): boolean =>
      [...(ovs?.bridges.values() ?? [])].some(({flowDump}) => flowDump?.isWhole === false) ||
      routesKnown === 'some' ||
      !!ipvsPartial ||
      !!rules.unread?.length ||
      rules.tables.some(({whole}) => !whole);
    return [
      ...(lacking.length > 0 ? [{what: lacking.join(', '), why: 'neither side has those dumps', node}] : []),
      ...(pair.some(isCut) ? [{what: 'some rules or routes', why: 'the dumps show only a part of them', node}] : []),
    ];
  });
}

function ofSuspects(suspects: Comparison['suspects']): Unknown[] {
  if (suspects.length === 0) return [];
  const [
    {
      node,
      arrival: {header},
    },
  ] = suspects;
  const example = `${protocolName(header.protocol)} from ${header.src || node.name} to ${formatEnd(header, 'dst')}`;
  return [
    {
      what: `${counted(suspects.length, 'connection')} that the second side stops, such as ${example}`,
      why: 'broken, if the rules that the first side has no dump of are new',
    },
  ];
}

function unknownsOf({sides, lines, aimedAt, opaqueOn, suspects}: Comparison): Diff['unknown'] {
  const missed = lines.all.filter(each => each.line.aim && !aimedAt.has(each)).length;
  const unheeded = lines.all.filter(({line, isChurn}) => !line.aim && !isChurn && line.list === 'settings');
  const undumped = sides.topologies[1].cluster.objects.nodes.filter(
    ({name}) =>
      !sides.isTwoNodes &&
      !sides.topologies[1].cluster.nodes.has(name) &&
      !sides.oneSided.some(({node}) => node === name),
  );
  const all: Unknown[] = [
    ...sides.oneSided.map(ofOneSide),
    ...ofSuspects(suspects),
    ...gapsIn(sides),
    ...undumped.map(({name}) => ({what: 'anything', why: 'neither side has dumps from there', node: name})),
    ...[...opaqueOn].map(node => ({
      what: 'what an eBPF program, a switch or another such device does',
      why: 'it is not modelled',
      node,
    })),
    ...[...groupBy(unheeded, ({pair}) => pair[1].name)].map(([node, some]) => ({
      what: `the effect of ${listOf([...new Set(some.map(({line}) => line.key.split(' ')[0]))], 3)}`,
      why: 'probes do not depend on such settings',
      node,
    })),
    ...(missed > 0
      ? [{what: `the effect of ${counted(missed, 'changed line')}`, why: 'there are too many to send a probe at each'}]
      : []),
  ];
  return [...groupBy(all, ({what, why}) => what + why).values()].map(alike => ({
    what: alike[0].what,
    why: alike[0].why,
    nodes: alike.flatMap(({node}) => node ?? []),
  }));
}

/** How the second state behaves differently from the first, or the second of two nodes. Throws UserError. */
export function diffOf(states: Both<Evidence>, {after, nodes}: Pick<DiffQuery, 'after' | 'nodes'>): Diff {
  const sides = sidesOf(
    both(when => states[when].cluster),
    nodes,
    !after && !nodes,
  );
  const comparison = new Comparison(sides, faultIn);
  const cases = comparison.run();
  const quotes = states.map(({linesAround}) => linesAround);
  const blamed = new Set(cases.flatMap(({met}) => met));
  const others = comparison.lines.all.filter(line => !line.isChurn && !blamed.has(line));
  const services = sides.topologies.flatMap(({cluster}) =>
    cluster.objects.services.filter(({clusterIps}) => clusterIps.length > 0),
  );
  const {changes} = states[1];
  return {
    differences: causesOf(cases).map(cause => differenceOf(sides, cause, quotes)),
    otherLines: changedLinesOf(others.slice(0, MOST_OTHER_LINES), quotes),
    otherLineCount: others.length,
    unknown: unknownsOf(comparison),
    probed: {
      connections: comparison.probes,
      nodes: sides.pairs.map(([before, after]) => ({before: before.name, after: after.name})),
      services: comparison.services.size,
      allServices: new Set(services.map(objectName)).size,
      changedLines: comparison.lines.all.length,
    },
    ...(changes && {changes}),
  };
}
