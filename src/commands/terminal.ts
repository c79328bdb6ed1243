import {printable} from '../base/printable.ts';
import {formatProblem} from '../base/problem.ts';
import type {Evidence} from '../input/evidence.ts';

const WIDEST = 120;

export const textWidth = (): number => Math.min(process.stdout.columns || WIDEST, WIDEST);

export const say = (message: string): void => console.error(`hopline: ${printable(message)}`);

export function tellProblems({problems}: Evidence): void {
  for (const problem of problems) say(formatProblem(problem));
}

export function tellPlacements({placements}: Evidence): void {
  for (const {file, node, reason} of placements) say(`${file} is from ${node}: ${reason}`);
}

/** Makes the exit status say that a fault was found. */
export function signalFault(): void {
  process.exitCode = 1;
}
