import {withoutSecrets} from './url-secrets.ts';

/** Something wrong with an input that does not stop the rest from being used. */
export type Problem = {
  readonly file: string;
  readonly line?: number;
  /** Bytes from the start of a binary file. */
  readonly offset?: number;
  /** The cause and, where there is one, the cure. */
  readonly message: string;
};

export type ReportProblem = (problem: Problem) => void;

/** A message may quote a line of the input. */
export function formatProblem({file, line, offset, message}: Problem): string {
  const where = line !== undefined ? `:${line}` : offset !== undefined ? `, byte ${offset}` : '';
  return `${file}${where}: ${withoutSecrets(message)}`;
}

/** A wrong call or unusable input. The command prints its message alone and exits with status 2. */
export class UserError extends Error {}

/** Past these, input is refused at once. docs/inputs.md and docs/dumps.md list them. */
export const LIMITS = {
  frameBytes: 16 * 2 ** 20,
  tunnelDepth: 8,
  lineLength: 2 ** 20,
  ruleNesting: 64,
  dumpBytes: 500 * 2 ** 20,
  dumpLines: 12_000_000,
  /** Of one dump of rules, routes or the like, each line of which becomes an object. */
  entryLines: 2_000_000,
  outputsInFile: 100_000,
  unpackedBytes: 64 * 2 ** 30,
} as const;

/** A line of one of the user's files. `file` is the path as reached from the arguments; lines count from 1. */
export type Place = {readonly file: string; readonly line: number};

export const formatPlace = (place: Place): string => `${place.file}:${place.line}`;

/** Drops repeats, and everything but the file and line. */
export function distinctPlaces(places: Iterable<Place | null | undefined>): Place[] {
  const found = new Map<string, Place>();
  for (const place of places) if (place) found.set(formatPlace(place), {file: place.file, line: place.line});
  return [...found.values()];
}
