import {COMMAND} from '../base/command-name.ts';
import type {Evidence} from '../input/evidence.ts';
import {gatherState} from '../input/saved-state.ts';
import {say, tellPlacements, tellProblems} from './terminal.ts';

/** Rules are read on first use, so problems are told last. */
export function tellOf(evidence: Evidence): void {
  tellPlacements(evidence);
  process.once('beforeExit', () => tellProblems(evidence));
}

export async function readState(paths: readonly string[], changes?: readonly string[]): Promise<Evidence> {
  const evidence = await gatherState(paths, changes);
  tellOf(evidence);
  process.once('beforeExit', () => {
    if (paths.length === 2 && evidence.problems.some(({message}) => message.includes(' differs from ')))
      say(`if these are two snapshots, give only one, or compare them with \`${COMMAND} diff BEFORE AFTER\``);
  });
  return evidence;
}
