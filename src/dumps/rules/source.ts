import type {Place} from '../../base/problem.ts';
import type {Chain, Rule} from '../../model/rule.ts';
import {type Excerpt, placeOf} from '../dump.ts';
import type {ResolveHost} from '../hosts.ts';
import type {Disagree} from '../problem-list.ts';

export type ReadContext = {
  /** Tells of a line that was not used, by its index in the excerpt. */
  skip(excerpt: Excerpt, index: number, why?: string): void;
  readonly disagree: Disagree;
  readonly resolveHost: ResolveHost;
};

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

  splice(at: number, count: number, ...sources: Source[]): void {
    this.list().splice(at, count, ...sources);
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

  /** Whether the two have the same lines, in that form. It spares most chains from being compiled. */
  readsLike(other: LazyChain<Source>, formOf: (source: Source) => string): boolean {
    if (this.length !== other.length) return false;
    return [...this.sources()].every((source, at) => formOf(source) === formOf(other.source(at)));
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
