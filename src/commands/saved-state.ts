import type {Evidence} from '../input/evidence.ts';
import {gatherEvidence} from '../input/gather.ts';
import {tellPlacements, tellProblems} from './terminal.ts';

/** Reads the dumps, for the commands that need no capture. Rules are read on first use, so problems are told last. */
export async function readState(paths: readonly string[]): Promise<Evidence> {
  const evidence = await gatherEvidence(paths, {captures: false});
  tellPlacements(evidence);
  process.once('beforeExit', () => tellProblems(evidence));
  return evidence;
}
