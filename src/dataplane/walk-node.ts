import {type Address, familyOf} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import {formatPlace} from '../base/problem.ts';
import {tunnelOf} from '../model/devices.ts';
import type {NodeState} from '../model/node.ts';
import {isSealed, trackCarrier} from './cipher/carrier.ts';
import {type Drop, isByRules} from './drops.ts';
import {explore} from './engine/explore.ts';
import {mergedInto, unusualBehind} from './engine/junctions.ts';
import {type Move, oldestFirst, plan, type Run} from './engine/run.ts';
import {tupleOf} from './engine/run-state.ts';
import {pass} from './engine/stages.ts';
import {knownLocal} from './linux/own-address.ts';
import {receive} from './linux/receive.ts';
import {originate} from './linux/send.ts';
import {outerCtView} from './linux/tunnels.ts';
import {enter} from './netfilter/chains.ts';
import {ctViewOf} from './netfilter/ct-view.ts';
import {chainsAt} from './netfilter/plane.ts';
import {entranceOf, stagesOf} from './planes.ts';
import {type Assumption, assumptionOf} from './premises.ts';
import {sideOf} from './steps.ts';
import type {Arrival, Ending, NatStep, Step, Walk, WalkOptions} from './walk.ts';

export function begin(node: NodeState, arrival: Arrival, options: WalkOptions, brief = false): Run {
  const {header} = arrival;
  const envelope = tunnelOf(node, arrival.interface ?? undefined) ? undefined : arrival.envelope;
  const connection = ctViewOf(header, arrival.flow);
  const {src} = envelope?.outer ?? header;
  const inferred = arrival.interface === undefined;
  const own = arrival.interface === null || (inferred && !envelope && (src === '' || knownLocal({node, options}, src)));
  const carried = own && !arrival.bySocket ? undefined : envelope;
  const run: Run = {
    node,
    arrival,
    options: own && src ? {...options, localAddresses: new Set([...(options.localAddresses ?? []), src])} : options,
    stagesOf: family => stagesOf(node, family, options.unfiltered ?? false),
    clientPorts: {port: arrival.flow?.direction === 'reply' ? header.dport : header.sport, from: 0, to: 0xffff},
    brief,
    header: carried?.outer ?? header,
    connection: carried ? outerCtView(carried, connection) : connection,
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
    ipsec: {},
    diverted: undefined,
    changedSets: {},
    way: {local: false, via: arrival.gateway},
    routedBy: undefined,
    position: undefined,
    passedGap: false,
    milestones: undefined,
    since: undefined,
    agenda: undefined,
    steps: undefined,
    assumptions: undefined,
    answers: undefined,
    probability: 1,
    blind: false,
    unusual: [],
    ending: undefined,
    script: [],
    choices: [],
    forks: undefined,
  };
  if (own) plan(run, next => pass(next, 'socket', undefined, originate));
  else {
    const device = arrival.interface ?? entranceOf(node, src);
    const comeIn: Move = next => receive(next, device, arrival.inClear ? false : undefined);
    plan(run, next => pass(next, 'peer-socket', device, comeIn));
  }
  if (isSealed(run)) plan(run, trackCarrier);
  return run;
}

/** A drop in one iptables back end is invisible to whoever lists the other, so it matters what the other says. */
function withOtherBackend(run: Run, ending: Drop): Drop {
  if (!isByRules(ending) || ending.table.backend === 'nftables') return ending;
  const family = familyOf(run.header.dst);
  const other = run.node.rules.tables.find(
    ({backend, families}) => backend !== 'nftables' && backend !== ending.table.backend && families.includes(family),
  )?.backend;
  if (!other) return ending;
  const trial: Run = {...run, ending: undefined, agenda: undefined, unusual: [], since: undefined};
  for (const {table, chain} of chainsAt(run.node, run.hook, family).reverse())
    if (table.backend === other && chain.base?.type !== 'nat') plan(trial, next => enter(next, table, chain));
  return explore(trial).ended[0]?.ending ? ending : {...ending, acceptedBy: other};
}

/** `outcome` is what can be told from outside the node, and who did it. `course` adds the way to each NAT rule. */
function signaturesOf(run: Run, steps: readonly Step[], markBits: number): {outcome: string; course: string} {
  const ending = run.ending as Ending;
  const {mark, tracking} = (run.inner ?? run).connection;
  const zones = tracking && 'zone' in tracking && `${tracking.zone.original} ${tracking.zone.reply}`;
  let outcome = `${ending.kind} ${tupleOf(run.header)} ${mark & markBits} ${zones}`;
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

function assumptionsOf(run: Run): Assumption[] {
  const own = oldestFirst(run.assumptions);
  const others = mergedInto(run).filter(({id, unusual}) => !unusual && !own.some(one => one.id === id));
  return [...own, ...others];
}

const distinctOf = (assumptions: readonly Assumption[]): Assumption[] =>
  [...groupBy(assumptions, ({id}) => id).values()].map(([first]) => first);

/**
 * Every way that one packet can take through one node, the most probable first. Ways that end alike are one walk, and
 * an assumption is left unsaid if its other reading changes nothing.
 */
export function walkNode(node: NodeState, arrival: Arrival, options: WalkOptions = {}): Walk[] {
  const {ended, unexplored, passing, markBits, complete} = explore(begin(node, arrival, options));
  const matters = new Set(unexplored);
  const fewestUnusual = new Map<string, number>();
  const distinct = new Map<string, {run: Run; steps: Step[]; probability: number; assumptions: Assumption[]}>();
  for (const run of ended) {
    const steps = oldestFirst(run.steps);
    const {outcome, course} = signaturesOf(run, steps, markBits);
    if (!fewestUnusual.has(course)) fewestUnusual.set(course, run.unusual.length);
    if (fewestUnusual.get(course) === run.unusual.length) for (const key of unusualBehind(run)) matters.add(key);
    const same = distinct.get(outcome);
    if (!same) distinct.set(outcome, {run, steps, probability: run.probability, assumptions: assumptionsOf(run)});
    else if (run.unusual.length === 0) {
      same.probability += run.probability;
      same.run.blind ||= run.blind;
      same.assumptions.push(...assumptionsOf(run));
    }
  }
  const cutShort = complete ? [] : [{...assumptionOf(node.name, {about: 'too-many-outcomes'}), open: true}];
  const mayLetPass = ({key = '', open, unusual}: Assumption): boolean =>
    !!(open || unusual) || passing.has(key) || unexplored.has(key);
  const endingOf = (run: Run, assumptions: readonly Assumption[]): Ending => {
    const ending = run.ending as Ending;
    if (ending.kind !== 'dropped') return ending;
    return {...withOtherBackend(run, ending), restsOn: [...distinctOf(assumptions.filter(mayLetPass)), ...cutShort]};
  };
  const rounded = (walk: Walk): number => Number(walk.probability.toPrecision(4));
  return [...distinct.values()]
    .map(({run, steps, probability, assumptions}) => ({
      node: node.name,
      probability,
      steps,
      header: (run.inner ?? run).header,
      ending: endingOf(run, assumptions),
      ctMark: (run.inner ?? run).connection.mark,
      tracking: (run.inner ?? run).connection.tracking,
      missedEntry: (run.inner ?? run).connection.missed,
      assumptions: [...distinctOf(assumptions.filter(({key = '', stated}) => stated || matters.has(key))), ...cutShort],
      clientPorts: run.clientPorts,
      unusual: run.unusual.length,
      blind: run.blind,
    }))
    .sort((a, b) => rounded(b) - rounded(a) || a.unusual - b.unusual);
}

export type Destinations = {
  /** For each outcome that translates the destination, the last step that does. The steps give no reasons. */
  readonly steps: readonly NatStep[];
  /** The dumps lack rules that the packet meets. */
  readonly blind: boolean;
};

function lastDestinationStep(run: Run): NatStep | [] {
  for (let rest = run.steps; rest; rest = rest.tail)
    if (rest.head.kind === 'nat' && sideOf(rest.head) === 'dst') return rest.head;
  return [];
}

/** Where a node's NAT and IPVS would send a new connection, whatever its filters say: walks, cut off at that point. */
export function destinationsOf(node: NodeState, arrival: Arrival, localAddresses: ReadonlySet<Address>): Destinations {
  const {ended, complete} = explore(begin(node, arrival, {unfiltered: true, localAddresses}, true));
  return {steps: ended.flatMap(lastDestinationStep), blind: !complete || ended.some(run => run.blind)};
}
