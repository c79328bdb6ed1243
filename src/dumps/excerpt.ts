import type {Place} from '../base/place.ts';

/** The output of one command: a whole file, or the part of a terminal log between two prompts. */
export type Excerpt = {
  readonly file: string;
  /** The number, in the user's file, of `lines[0]`. */
  readonly firstLine: number;
  /** Without line ends, colour codes, quoting or the indentation that all share. One entry for each line of the file. */
  readonly lines: readonly string[];
  /** The words of the command that printed it, without `sudo`, if a prompt shows them. A pipe is the word `|`. */
  readonly command?: readonly string[];
  /** It is set in prose, with no command right above it. Only the tool's own framing can then show it to be whole. */
  readonly quoted?: boolean;
  /** Its lines were picked from longer output, as grep's prefixes or its caption show. */
  readonly picked?: boolean;
  /** The excerpt just above, if this is the rest of the same output and only prose stands between them. */
  readonly resumes?: Excerpt;
  /** It is to be read with every repair off. */
  readonly strict?: boolean;
};

/** Tells of a line that was not understood, by its index in `lines`. */
export type SkipLine = (index: number, why?: string) => void;

const PASSES_ALL = new Set(['cat', 'less', 'more', 'tee', 'nl', 'sudo']);
const PICKS = /^(?:[efz]?grep|rg|head|tail|sed|awk|diff)$/;

/** The output went through something that may have dropped lines. */
export const isFiltered = ({command = [], picked = false}: Excerpt): boolean =>
  picked ||
  PICKS.test(command[0] ?? '') ||
  command.some((word, at) => command[at - 1] === '|' && !PASSES_ALL.has(word));

export const placeOf = ({file, firstLine}: Excerpt, index: number): Place => ({file, line: firstLine + index});

/** The words of the command from the tool's name up to the first pipe, if it ran that tool. */
export function toolCall({command = []}: Excerpt, tool: RegExp): string[] | undefined {
  const start = command.findIndex(word => tool.test(word));
  const pipe = command.indexOf('|');
  if (start < 0 || (pipe >= 0 && pipe < start) || /^(cat|grep|less|head|tail)$/.test(command[0])) return undefined;
  return command.slice(start, pipe < 0 ? undefined : pipe);
}
