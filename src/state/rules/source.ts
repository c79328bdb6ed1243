import type {Address} from '../../base/address.ts';
import type {Place} from '../../base/place.ts';
import type {Excerpt} from '../excerpt.ts';
import type {Chain, Rule} from './rule.ts';

export type ReadContext = {
  /** Tells of a line that was not used, by its index in the excerpt. */
  skip(excerpt: Excerpt, index: number, why?: string): void;
  resolveHost(name: string): Address | undefined;
};

export const placeOf = (excerpt: Excerpt, index: number): Place => ({
  file: excerpt.file,
  line: excerpt.firstLine + index,
});

/** A line that stands for lines left out: `...`, `[snip]`, or the `--` between grep's groups. */
export const isElision = (line: string): boolean =>
  /^(?:--|[[(<# ]{0,4}(?:\.{2,}|…|snip|truncated|omitted).{0,60})$/i.test(line.trim());

const PASSES_ALL = new Set(['cat', 'less', 'more', 'tee', 'nl', 'sudo']);

/** The command's output went through something that may have dropped lines. */
export const isFiltered = ({command = []}: Excerpt): boolean =>
  command.some((word, at) => command[at - 1] === '|' && !PASSES_ALL.has(word));

/** The words of the command from the tool's name up to the first pipe, if it ran that tool. */
export function toolCall({command = []}: Excerpt, tool: RegExp): string[] | undefined {
  const start = command.findIndex(word => tool.test(word));
  const pipe = command.indexOf('|');
  if (start < 0 || (pipe >= 0 && pipe < start) || /^(cat|grep|less|head|tail)$/.test(command[0])) return undefined;
  return command.slice(start, pipe < 0 ? undefined : pipe);
}

/** A rule that has been found but not read yet. */
export type RuleSource = {readonly text: string; readonly index: number; readonly excerpt: Excerpt};

export class LazyChain<Source extends RuleSource = RuleSource> implements Chain {
  readonly sources: Source[] = [];
  partial = false;
  base: Chain['base'];
  /** Set by the table that takes the chain in. */
  compile!: (source: Source) => Rule;
  #rules: Rule[] | undefined;

  constructor(
    readonly name: string,
    readonly excerpt: Excerpt,
    readonly index: number,
  ) {}

  get place(): Place {
    return placeOf(this.excerpt, this.index);
  }

  get rules(): readonly Rule[] {
    this.#rules ??= this.sources.map(this.compile);
    return this.#rules;
  }
}
