import {type Address, familyOf} from '../base/address.ts';
import {formatPlace} from '../base/place.ts';
import type {NodeState} from '../state/node.ts';
import {knownLocal, subnetOf} from './addresses.ts';
import {enter} from './chains.ts';
import {connectionOf} from './connection.ts';
import {tunnelOf} from './devices.ts';
import {explore} from './explore.ts';
import {chainsAt} from './hooks.ts';
import {receive} from './receive.ts';
import {longestMatch} from './route-table.ts';
import {oldestFirst, plan, type Run} from './run.ts';
import {originate} from './send.ts';
import {outerConnection} from './tunnels.ts';
import type {Arrival, Drop, Ending, Header, Step, Walk, WalkOptions} from './walk.ts';

/** The interface that leads to an address, and so the one that its packets should come in by. */
export const interfaceTowards = (node: NodeState, address: Address): string | undefined =>
  longestMatch(node, 'main', address)?.nextHops[0]?.device ?? subnetOf(node, address)?.device.name;

export function begin(node: NodeState, arrival: Arrival, options: WalkOptions, brief = false): Run {
  const {header} = arrival;
  const envelope = tunnelOf(node, arrival.interface ?? undefined) ? undefined : arrival.envelope;
  const connection = connectionOf(header, arrival.flow);
  const {src} = envelope?.outer ?? header;
  const inferred = arrival.interface === undefined;
  const own = arrival.interface === null || (inferred && !envelope && (src === '' || knownLocal({node, options}, src)));
  const carried = own ? undefined : envelope;
  const run: Run = {
    node,
    options: own && src ? {...options, localAddresses: new Set([...(options.localAddresses ?? []), src])} : options,
    brief,
    header: carried?.outer ?? header,
    connection: carried ? outerConnection(carried, connection) : connection,
    inner: carried && {header, connection, envelope: carried},
    mark: 0,
    markers: [],
    hook: own ? 'OUTPUT' : 'PREROUTING',
    iif: '',
    oif: '',
    portIn: '',
    portOut: '',
    bridged: false,
    handledByIpvs: false,
    way: {local: false},
    agenda: undefined,
    steps: undefined,
    assumptions: undefined,
    answers: undefined,
    probability: 1,
    blind: false,
    doubts: [],
    ending: undefined,
    script: [],
    choices: [],
    forks: undefined,
  };
  plan(run, own ? originate : next => receive(next, arrival.interface ?? interfaceTowards(node, src)));
  return run;
}

/** A drop in one iptables back end is invisible to whoever lists the other, so it matters what the other says. */
function withOtherBackend(run: Run, ending: Drop): Drop {
  if (!ending.table || ending.table.backend === 'nftables') return ending;
  const family = familyOf(run.header.dst);
  const other = run.node.rules.tables.find(
    ({backend, families}) => backend !== 'nftables' && backend !== ending.table?.backend && families.includes(family),
  )?.backend;
  if (!other) return ending;
  const trial: Run = {...run, ending: undefined, agenda: undefined, doubts: []};
  for (const {table, chain} of chainsAt(run.node, run.hook, family).reverse())
    if (table.backend === other && chain.base?.type !== 'nat') plan(trial, next => enter(next, table, chain));
  return explore(trial).ended[0]?.ending ? ending : {...ending, acceptedBy: other};
}

const tupleOf = ({src, sport, dst, dport}: Header): string => `${src} ${sport} ${dst} ${dport}`;

/** `outcome` is what can be told from outside the node, and who did it. `course` adds the way to each NAT rule. */
function signaturesOf(run: Run, steps: readonly Step[]): {outcome: string; course: string} {
  const ending = run.ending as Ending;
  let outcome = `${ending.kind} ${tupleOf(run.header)} ${run.connection.mark}`;
  if (ending.kind === 'sent') outcome += ` ${ending.interface} ${ending.nextHop}`;
  if (ending.kind === 'dropped') outcome += ` ${ending.cause} ${ending.evidence.map(formatPlace)}`;
  let ways = '';
  for (const step of steps) {
    if (step.kind === 'tap') outcome += `|${step.interface} ${step.direction} ${tupleOf(step.header)}`;
    if (step.kind !== 'nat') continue;
    outcome += `|${formatPlace(step.place)}`;
    ways += `|${step.via.map(({rule}) => rule.place.line)}`;
  }
  return {outcome, course: outcome + ways};
}

function sentencesOf(run: Run, matters: ReadonlySet<string>): string[] {
  const stated = oldestFirst(run.assumptions).filter(({key, stated}) => stated || matters.has(key ?? ''));
  return [...new Set(stated.map(({text, repeats}) => (repeats ? `${text} So for ${repeats} more like it.` : text)))];
}

/**
 * Every way that one packet can take through one node, the most probable first. Ways that end alike are one walk, and
 * an assumption is left unsaid if its other reading changes nothing.
 */
export function walkNode(node: NodeState, arrival: Arrival, options: WalkOptions = {}): Walk[] {
  const {ended, unexplored, complete} = explore(begin(node, arrival, options));
  const matters = new Set(unexplored);
  const fewestDoubts = new Map<string, number>();
  const distinct = new Map<string, {run: Run; steps: Step[]; probability: number}>();
  for (const run of ended) {
    const steps = oldestFirst(run.steps);
    const {outcome, course} = signaturesOf(run, steps);
    if (!fewestDoubts.has(course)) fewestDoubts.set(course, run.doubts.length);
    if (fewestDoubts.get(course) === run.doubts.length) for (const key of run.doubts) matters.add(key);
    const same = distinct.get(outcome);
    if (same) same.probability += run.probability;
    else distinct.set(outcome, {run, steps, probability: run.probability});
  }
  const cutShort = complete ? [] : [`The rules of ${node.name} have too many random outcomes; only some are followed.`];
  const passing = new Set(ended.flatMap(run => ((run.ending as Ending).kind === 'dropped' ? [] : run.doubts)));
  const endingOf = (run: Run): Ending => {
    const ending = run.ending as Ending;
    if (ending.kind !== 'dropped') return ending;
    const open = oldestFirst(run.assumptions).some(({key}) => key && (passing.has(key) || unexplored.has(key)));
    return {...withOtherBackend(run, ending), contested: open || run.doubts.length > 0};
  };
  const rounded = (walk: Walk): number => Number(walk.probability.toPrecision(4));
  return [...distinct.values()]
    .map(({run, steps, probability}) => ({
      node: node.name,
      probability,
      steps,
      header: (run.inner ?? run).header,
      ending: endingOf(run),
      ctMark: (run.inner ?? run).connection.mark,
      assumptions: [...sentencesOf(run, matters), ...cutShort],
      doubts: run.doubts.length,
      blind: run.blind,
      doubted: oldestFirst(run.assumptions).flatMap(({text, doubted}) => (doubted ? text : [])),
    }))
    .sort((a, b) => rounded(b) - rounded(a) || a.doubts - b.doubts);
}
