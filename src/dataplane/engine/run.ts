import type {Address, Family} from '../../base/address.ts';
import {extended} from '../../base/extended.ts';
import type {Place} from '../../base/problem.ts';
import type {Disputable, NextHop, NodeState, Route} from '../../model/node.ts';
import type {Hook} from '../../model/rule.ts';
import type {Ipsec} from '../cipher/policies.ts';
import type {Cause, Causes, Circumstances, Drop} from '../drops.ts';
import type {Position} from '../netfilter/chains.ts';
import type {CtView} from '../netfilter/ct-view.ts';
import type {Marker} from '../netfilter/marks.ts';
import {type Assumption, assumptionOf, type Premise} from '../premises.ts';
import type {Arrival, Ending, Envelope, Header, PortRange, Step, WalkOptions} from '../walk.ts';
import type {Junction} from './junctions.ts';
import type {Stages} from './stages.ts';

/** Newest first, and shared between the runs that have a past in common. */
export type List<Item> = {readonly head: Item; readonly tail: List<Item>} | undefined;

export function oldestFirst<Item>(list: List<Item>): Item[] {
  const items: Item[] = [];
  for (let rest = list; rest; rest = rest.tail) items.push(rest.head);
  return items.reverse();
}

/** A short stretch of a walk. Each further outcome of a choice in it replays the move, and nothing before it. */
export type Move = (run: Run) => void;

/** Where routing sends a packet. With neither `local` nor `device`, no dump tells. */
export type Way = {
  readonly local: boolean;
  readonly route?: Route;
  readonly device?: string;
  readonly via?: Address;
  readonly rule?: Place;
  readonly hop?: NextHop;
  readonly assumed?: boolean;
};

/** How a premise with two readings is asked. */
export type Question = {
  /** Questions with one key are about the same thing. */
  readonly key: string;
  readonly usually: boolean;
  /** Stated even if the other reading ends the same way. */
  readonly alwaysStated?: boolean;
};

/** An outcome still to be walked: the choices that lead to it from the start of its move. */
export type Fork = {readonly choices: readonly number[]; readonly question?: string};

/** A walk in the making. Every field holds an immutable value, so a shallow copy is an independent run. */
export type Run = {
  readonly node: NodeState;
  readonly arrival: Arrival;
  readonly options: WalkOptions;
  readonly stagesOf: (family: Family) => Stages;
  /** Shared by all runs of one arrival, and narrowed by each test of the client's port. */
  readonly clientPorts: PortRange & {readonly port: number | null};
  /** It ends once the destination is settled, and gives no reasons. */
  readonly brief: boolean;
  /** The outermost packet. */
  header: Header;
  connection: CtView;
  /** What `header` carries, if it is a tunnel packet. */
  inner: {readonly header: Header; readonly connection: CtView; readonly envelope: Envelope} | undefined;
  mark: number;
  markers: readonly Marker[];
  hook: Hook;
  /** These four are empty where there is none, and undefined where no dump tells. */
  iif: string | undefined;
  oif: string | undefined;
  portIn: string | undefined;
  portOut: string | undefined;
  bridged: boolean;
  handledByIpvs: boolean;
  ipsec: Ipsec;
  /** The rule that gave the packet to a transparent proxy's socket. */
  diverted: Place | undefined;
  /** The ipsets that it has added to (true) or deleted from. */
  changedSets: Readonly<Record<string, boolean>>;
  way: Way;
  /** In OUTPUT: what routing read before the chain that the packet is in. */
  routedBy: {readonly header: Header; readonly mark: number} | undefined;
  agenda: List<Move>;
  /** Where in the rules the next move starts, if it does. */
  position: Position | undefined;
  /** In this base chain, it has had its chance to enter the chains that no shown rule leads to. */
  passedGap: boolean;
  steps: List<Step>;
  /** The steps that are no rules. */
  milestones: List<Step>;
  assumptions: List<Assumption>;
  answers: List<{readonly key: string; readonly answer: boolean; readonly unusual: boolean}>;
  /** While runs are explored, `probability` is that of getting here from the junction `since`. */
  since: Junction | undefined;
  probability: number;
  /** It has passed a place where the dumps lack rules. */
  blind: boolean;
  /** The keys of the questions that it answered against the usual reading. */
  unusual: readonly string[];
  /** `unwanted`: `acceptsDestination` turned it down. `settled`: the end of a brief run. */
  ending: Ending | 'unwanted' | 'settled' | undefined;
  /** Within one move: the choices to repeat, those made so far, and the outcomes that were passed by. */
  script: readonly number[];
  choices: readonly number[];
  forks: List<Fork>;
};

/** Spelled out, because a walk copies its run at every move, and a spread is several times slower. */
export const copyOf = (run: Run): Run => ({
  node: run.node,
  arrival: run.arrival,
  options: run.options,
  stagesOf: run.stagesOf,
  clientPorts: run.clientPorts,
  brief: run.brief,
  header: run.header,
  connection: run.connection,
  inner: run.inner,
  mark: run.mark,
  markers: run.markers,
  hook: run.hook,
  iif: run.iif,
  oif: run.oif,
  portIn: run.portIn,
  portOut: run.portOut,
  bridged: run.bridged,
  handledByIpvs: run.handledByIpvs,
  ipsec: run.ipsec,
  diverted: run.diverted,
  changedSets: run.changedSets,
  way: run.way,
  routedBy: run.routedBy,
  position: run.position,
  passedGap: run.passedGap,
  milestones: run.milestones,
  since: run.since,
  agenda: run.agenda,
  steps: run.steps,
  assumptions: run.assumptions,
  answers: run.answers,
  probability: run.probability,
  blind: run.blind,
  unusual: run.unusual,
  ending: run.ending,
  script: run.script,
  choices: run.choices,
  forks: run.forks,
});

/** Puts moves ahead of all that is planned. */
export function plan(run: Run, ...moves: Move[]): void {
  for (let index = moves.length - 1; index >= 0; index--) run.agenda = {head: moves[index], tail: run.agenda};
}

export function record(run: Run, step: Step): void {
  const outer = run.inner !== undefined && step.kind !== 'tap';
  run.steps = {head: outer ? extended(step, {outer}) : step, tail: run.steps};
  if (step.kind !== 'rule') run.milestones = {head: step, tail: run.milestones};
}

export const envelopeOf = (run: Run): Envelope | undefined => run.inner && {...run.inner.envelope, outer: run.header};

export function tap(run: Run, device: string | undefined, direction: 'in' | 'out', optional = false): void {
  if (!device) return;
  const {header} = run.inner ?? run;
  record(run, {kind: 'tap', interface: device, direction, header, envelope: envelopeOf(run), optional});
}

export function drop<Of extends Cause>(run: Run, cause: Of, particulars: Causes[Of] & Partial<Circumstances>): void {
  const plain = {evidence: [], via: [], markedBy: [], packet: run.header, outer: !!run.inner, restsOn: []};
  run.ending = {kind: 'dropped', cause, ...plain, ...particulars} as Drop;
}

/** The walk's result changes at each of these client ports. */
export function testsClientPort({clientPorts: ports}: Run, bounds: readonly number[]): void {
  if (ports.port === null) return;
  for (const bound of bounds) {
    if (bound <= ports.port) ports.from = Math.max(ports.from, bound);
    else ports.to = Math.min(ports.to, bound - 1);
  }
}

/** States an assumption that has no other reading to walk. */
export function assume(run: Run, premise: Premise): void {
  run.assumptions = {head: assumptionOf(run.node.name, premise), tail: run.assumptions};
}

/** States an assumption whose other readings may end anywhere. */
export function leaveOpen(run: Run, premise: Premise): void {
  run.assumptions = {head: extended(assumptionOf(run.node.name, premise), {open: true}), tail: run.assumptions};
}

/** The run relies on a line that another dump of the node may contradict. */
export function relyOn(run: Run, {place, disputedBy}: Partial<Disputable>): void {
  if (!place || !disputedBy) return;
  run.blind = true;
  leaveOpen(run, {about: 'disputed', place, by: disputedBy});
}

export function assumeRules(run: Run, premise: Premise): void {
  run.blind = true;
  assume(run, premise);
}

function decide(run: Run, outcomes: number, question?: string): number {
  const scripted = run.script[run.choices.length];
  if (scripted === undefined)
    for (let other = outcomes - 1; other > 0; other--)
      run.forks = {head: {choices: [...run.choices, other], question}, tail: run.forks};
  run.choices = [...run.choices, scripted ?? 0];
  return scripted ?? 0;
}

/** A random draw. This run takes one of the outcomes, and others take the rest. */
export function draw<Outcome>(run: Run, outcomes: readonly Outcome[], share: (outcome: Outcome) => number): Outcome {
  const outcome = outcomes[outcomes.length === 1 ? 0 : decide(run, outcomes.length)];
  run.probability *= share(outcome);
  return outcome;
}

/** This run takes one reading of the question, and another run the other. */
export function guess(run: Run, premise: Premise, {key, usually, alwaysStated}: Question): boolean {
  if (run.brief) return usually;
  const unusual = decide(run, 2, key) === 1;
  const answer = usually !== unusual;
  if (unusual) {
    run.probability = 0;
    run.unusual = [...run.unusual, key];
  }
  const last = run.assumptions;
  const stated = unusual || !!alwaysStated;
  if (!stated && last?.head.key === key && !last.head.stated)
    run.assumptions = {...last, head: {...last.head, repeats: last.head.repeats + 1}};
  else
    run.assumptions = {
      head: extended(assumptionOf(run.node.name, premise, answer), {key, stated, unusual}),
      tail: last,
    };
  return answer;
}

/** For a fact, which has the same answer each time that a run needs it. */
export function guessOnce(run: Run, premise: Premise, question: Question): boolean {
  for (let rest = run.answers; rest; rest = rest.tail) if (rest.head.key === question.key) return rest.head.answer;
  const answer = guess(run, premise, question);
  run.answers = {head: {key: question.key, answer, unusual: answer !== question.usually}, tail: run.answers};
  return answer;
}
