import type {Address} from '../../../base/address.ts';
import {groupBy} from '../../../base/maps.ts';
import type {Place} from '../../../base/problem.ts';
import type {Walk} from '../../../dataplane/walk.ts';
import type {NodeState} from '../../../model/node.ts';
import {type Both, both, other} from '../both.ts';
import type {Dice} from '../dice.ts';
import type {Aim} from '../needs.ts';

/** Something that a dump says. Lines choose the probes and explain a difference; only walks decide whether there is one. */
export type Line = {
  readonly place: Place;
  /** The list that it is in: a chain, a set, a routing table. */
  readonly list: string;
  /** What it says, without counters. */
  readonly key: string;
  /** For people, where that spares reading a long dump again. */
  readonly text?: string;
  /** The same without the names that a program makes up, if it has any. */
  readonly gist?: string;
  /** The device that it is about, and goes with. */
  readonly device?: string;
  /** One kind of packet that meets it. Absent for a line that no walk heeds. */
  readonly aim?: (dice: Dice) => Aim;
  /** Whether it has a say in a walk that does not cite it. */
  readonly bearsOn?: (walk: Walk) => boolean;
};

/** Packets that meet `aim` are sent on to that address and port. */
export type Door = {readonly address?: Address; readonly port?: number; readonly aim: (dice: Dice) => Aim};

/** Rewrites the addresses in a key of one node to those of the node that it is compared with. */
export type Reword = (key: string) => string;

/** One kind of state. A new data plane brings its own, and is listed in sources.ts. */
export type LineSource = {
  /** The lines that only one of the two has. */
  changes(pair: Both<NodeState>, reword?: Reword): Both<Line[]>;
  /** For a kind that few nodes have, so that no probe is spent on it elsewhere. */
  isOn?(node: NodeState): boolean;
  /** For any one of the node's lines. */
  anyAim(node: NodeState, dice: Dice): Aim;
  doors?(node: NodeState): Door[];
  /** For a kind that says so without the Kubernetes objects. */
  isClusterIp?(node: NodeState, address: Address): boolean;
};

/** The node's lines of one kind, as far as the dumps of its partner would show them too. */
export type Lister = (node: NodeState, partner: NodeState) => Line[];

export const crosses = (device: string | undefined) => (walk: Walk) =>
  walk.steps.some(
    step => (step.kind === 'tap' && step.interface === device) || (step.kind === 'route' && step.device === device),
  );

/** The items whose key the other list lacks. */
export function unmatched<Item>(
  lists: Both<readonly Item[]>,
  keyOf: (item: Item) => string,
  reword?: Reword,
): Both<Item[]> {
  const keys = both(when => lists[when].map(keyOf));
  const sets = both(when => new Set(keys[when]));
  const lacks = (theirs: Set<string>, key: string): boolean => !theirs.has(key) && !(reword && theirs.has(reword(key)));
  return both(when => lists[when].filter((_, at) => lacks(sets[other(when)], keys[when][at])));
}

/**
 * Leaves out the rows that both sides have alike, which is nearly all, before their lines are made. Rows with different
 * names must have no key of a line in common, and `isAlike` must compare all else that those keys hold.
 */
export function withoutTwins<Row>(
  rows: Both<readonly Row[]>,
  nameOf: (row: Row) => unknown,
  isAlike: (before: Row, after: Row) => boolean,
  reword?: Reword,
): Both<readonly Row[]> {
  // A reworded line may match that of any row.
  if (reword) return rows;
  const byName = both(when => groupBy(rows[when], nameOf));
  const twins = new Set<Row>();
  for (const [name, own] of byName[0]) {
    const theirs = byName[1].get(name);
    if (own.length === 1 && theirs?.length === 1 && isAlike(own[0], theirs[0])) twins.add(own[0]).add(theirs[0]);
  }
  return both(when => rows[when].filter(row => !twins.has(row)));
}

export const joined = (found: readonly Both<Line[]>[]): Both<Line[]> => both(when => found.flatMap(each => each[when]));
