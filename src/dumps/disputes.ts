// Compares the dumps of one node that show the same thing. What they differ in is told, and proves nothing.

import {formatPlace, type Place} from '../base/problem.ts';
import {emptyNode, type NodeState} from '../model/node.ts';
import {placeOf, type StateDump} from './dump.ts';
import {type Fact, SUBJECTS, type Subject} from './facts.ts';
import type {ResolveHost} from './hosts.ts';
import {sysctl} from './linux/sysctl.ts';
import type {Disagree, ProblemList} from './problem-list.ts';
import {readState} from './read-state.ts';

/** What one dump says. In its `scopes`, what it does not have does not exist. */
type View = {readonly facts: Map<string, Fact>; readonly scopes: Set<string>; readonly place: Place};

/** sysctl.conf says what should be, and so does a `name=value` in prose, which is not how sysctl prints it. */
export function isConfiguration({dialect, excerpt: {file, command = [], quoted, lines}}: StateDump): boolean {
  if (dialect !== sysctl) return false;
  const isAdvice = quoted === true && lines.some(line => /^net\.\S+=/.test(line));
  return isAdvice || [file, ...command].some(word => /sysctl\.(?:conf$|d\/)/.test(word));
}

/** Configuration is read first, and so gives way to a dump of what is in force. */
function tellOfOverridden(node: NodeState, dump: StateDump, resolveHost: ResolveHost, problems: ProblemList): void {
  const wished = emptyNode(node.name);
  readState(wished, dump, {resolveHost});
  for (const [name, {value, place}] of wished.sysctls) {
    const used = node.sysctls.get(name);
    if (!used || used.value.split(/\s+/).join() === value.split(/\s+/).join()) continue;
    problems.skip(place, `it asks for another value than ${formatPlace(used.place)} shows, which is used`);
  }
}

function viewOf(subject: Subject, dump: StateDump, known: NodeState, resolveHost: ResolveHost): View {
  const node = emptyNode(known.name);
  const isWhole = readState(node, dump, {resolveHost, known});
  const facts = subject.facts(node, dump);
  const covers = isWhole && (subject.showsAll?.(node, dump) ?? false);
  return {
    facts: new Map(facts.map(fact => [fact.key, fact])),
    scopes: new Set(covers ? [subject, ...facts].flatMap(({scope}) => scope ?? []) : []),
    place: placeOf(dump.excerpt, 0),
  };
}

/** For each thing that they differ in, the line that another dump has against it. */
function compare(subject: Subject, views: readonly View[], disagree: Disagree): Map<string, Place> {
  const disputed = new Map<string, Place>();
  const firsts = new Map<string, {fact: Fact; position: number}>();
  const covering = views.filter(view => view.scopes.size > 0);
  const lineOn = new Map(
    views.map(view => [view, new Map([...view.facts.values()].map(fact => [fact.thing, fact.place]))]),
  );
  for (const [position, view] of views.entries()) {
    for (const fact of view.facts.values()) {
      if (disputed.has(fact.thing)) continue;
      const first = firsts.get(fact.key);
      if (!first || first.fact.value === undefined) firsts.set(fact.key, {fact, position});
      const contradicts =
        first?.fact.value !== undefined && fact.value !== undefined && first.fact.value !== fact.value;
      const lacking = first
        ? undefined
        : covering.find(({scopes, facts}) => scopes.has(fact.scope ?? '') && !facts.has(fact.key));
      const rival = contradicts ? views[first.position] : lacking;
      if (!rival) continue;
      const there = lineOn.get(rival)?.get(fact.thing);
      // Of two dumps that both have the thing, the first is followed.
      const [used, other] =
        there && views.indexOf(rival) < position ? [there, fact.place] : [fact.place, there ?? rival.place];
      disputed.set(fact.thing, other);
      disagree(subject.name, used, other, subject.outcome);
    }
  }
  return disputed;
}

/** `dumps` have been read into the node, in this order. */
export function settleDisputes(
  node: NodeState,
  dumps: StateDump[],
  resolveHost: ResolveHost,
  problems: ProblemList,
): void {
  for (const dump of dumps.filter(isConfiguration)) tellOfOverridden(node, dump, resolveHost, problems);
  for (const subject of SUBJECTS) {
    const own = subject.dialects.flatMap(dialect => dumps.filter(dump => dump.dialect === dialect));
    const compared = own.filter(dump => !isConfiguration(dump) && (subject.isCompared?.(dump) ?? true));
    if (compared.length < 2) continue;
    const views = compared.map(dump => viewOf(subject, dump, node, resolveHost));
    subject.settle(node, compare(subject, views, problems.disagree));
  }
}
