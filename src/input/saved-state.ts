// The input of the commands that need no capture.
import {UserError} from '../base/problem.ts';
import type {Evidence} from './evidence.ts';
import {gatherEvidence} from './gather.ts';

/** Where two dumps of one node disagree, one is followed. Which one must not depend on the order of the arguments. */
export const gatherState = (paths: readonly string[], changes?: readonly string[]): Promise<Evidence> =>
  gatherEvidence(paths.toSorted(), {captures: false, changes});

export type DiffQuery = {
  /** The paths of the second snapshot. */
  readonly after?: readonly string[];
  /** The first is of the first snapshot, and the second of the second. */
  readonly nodes?: readonly [string, string];
  /** Commands, or files of them. They change the second snapshot, or the only one if two of its nodes are compared. */
  readonly changes?: readonly string[];
};

export async function gatherSides(
  before: readonly string[],
  {after, nodes, changes = []}: DiffQuery,
): Promise<readonly [Evidence, Evidence]> {
  if (!after && nodes) {
    if (nodes[0] === nodes[1]) throw new UserError(`--nodes names ${nodes[0]} twice`);
    const state = await gatherState(before, changes);
    return [state, state];
  }
  if (!after && changes.length === 0)
    throw new UserError('diff needs something to compare with: a second snapshot, --nodes A,B or --change COMMAND');
  if ([before, after ?? before].every(paths => paths.some(path => /(^|=)-$/.test(path))))
    throw new UserError('standard input can be only one side of a diff; save it to a file');
  // The change comes first, so that a mistake in it is told at once.
  const second = await gatherState(after ?? before, changes);
  const first = await gatherState(before);
  // A file of commands may lie among the dumps, and only the reading that takes it knows it for none.
  return [after ? first : {...first, problems: []}, second];
}
