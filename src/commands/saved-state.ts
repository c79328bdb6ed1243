import {printable} from '../base/printable.ts';
import {formatProblem} from '../base/problem.ts';
import {gatherEvidence} from '../input/gather.ts';
import type {Cluster} from '../state/cluster.ts';

const WIDEST = 120;

export const textWidth = (): number => Math.min(process.stdout.columns || WIDEST, WIDEST);

/** Reads the dumps, for the commands that need no capture. Rules are read on first use, so problems are told last. */
export async function readState(paths: readonly string[]): Promise<Cluster> {
  const {cluster, placements, problems} = await gatherEvidence(paths, {captures: false});
  for (const {file, node, reason} of placements)
    console.error(printable(`hopline: ${file} is from ${node}: ${reason}`));
  process.once('beforeExit', () => {
    for (const problem of problems) console.error(printable(`hopline: ${formatProblem(problem)}`));
  });
  return cluster;
}
