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

const WARNING = /# Warning: (?:ip6?tables-legacy tables present|table \S+ \S+ is managed by iptables-nft)/;

/** Where standard error went to the same file, a warning may have landed in the middle of a line. */
export function mendWarnings(excerpt: Excerpt): Excerpt {
  const isTorn = (line: string): boolean =>
    (line.endsWith('them') || line.endsWith('!')) && line.trimStart().search(WARNING) > 0;
  if (!excerpt.lines.some(isTorn)) return excerpt;
  const lines = [...excerpt.lines];
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    if (!isTorn(line)) continue;
    let rest = index + 1;
    while (lines[rest]?.search(WARNING) === 0) rest++;
    const at = line.search(WARNING);
    lines[index] = line.slice(0, at) + (lines[rest] ?? '');
    lines[rest] = line.slice(at);
  }
  return {...excerpt, lines};
}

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

export abstract class LazyChain<Source extends RuleSource> implements Chain {
  partial = false;
  base: Chain['base'];
  /** Set by the table that takes the chain in. */
  compile!: (source: Source) => Rule;
  /** Nearly every chain is a run of whole lines, and then needs no object for a rule until it is read. */
  private runStart = 0;
  private runLength = 0;
  private listed: Source[] | undefined;
  private compiled: Rule[] | undefined;

  constructor(
    readonly name: string,
    readonly excerpt: Excerpt,
    readonly index: number,
  ) {}

  /** The rule that is the whole of a line. */
  protected abstract sourceAt(index: number): Source;

  addLine(index: number): void {
    if (this.runLength === 0) this.runStart = index;
    if (!this.listed && index === this.runStart + this.runLength) this.runLength++;
    else this.add(this.sourceAt(index));
  }

  add(source: Source): void {
    this.list().push(source);
  }

  removeLast(): void {
    this.list().pop();
  }

  get length(): number {
    return this.listed?.length ?? this.runLength;
  }

  *sources(): Generator<Source> {
    for (let at = 0; at < this.length; at++) yield this.source(at);
  }

  source(at: number): Source {
    return this.listed?.[at] ?? this.sourceAt(this.runStart + at);
  }

  get place(): Place {
    return placeOf(this.excerpt, this.index);
  }

  get rules(): readonly Rule[] {
    if (!this.compiled) {
      const rules = new Array<Rule>(this.length);
      for (let at = 0; at < rules.length; at++) rules[at] = this.compile(this.source(at));
      this.compiled = rules;
    }
    return this.compiled;
  }

  private list(): Source[] {
    this.listed ??= [...this.sources()];
    return this.listed;
  }
}
