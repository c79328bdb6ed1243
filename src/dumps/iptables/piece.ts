import type {Family} from '../../base/address.ts';
import {HOOKS, type Hook, type Table} from '../../model/rule.ts';
import type {Excerpt} from '../dump.ts';
import {LazyChain, type RuleSource} from '../rules/source.ts';
import type {Doubt} from '../rules/steps.ts';
import {type Dialect, SAVED} from './dialect.ts';

export const isHook = (name: string): name is Hook => HOOKS.includes(name as Hook);

/** The chains for rows that a grep took from theirs. Source NAT is done at other hooks than all else. */
export const UNNAMED = {sourceNat: '(unnamed, source NAT)', other: '(unnamed)'};
export const isUnnamed = (name: string): boolean => name === UNNAMED.other || name === UNNAMED.sourceNat;

export type DumpedRule = RuleSource & {readonly dialect: Dialect; readonly doubt?: Doubt};

export class DumpedChain extends LazyChain<DumpedRule> {
  policy: 'accept' | 'drop' | undefined;

  override source(at: number): DumpedRule {
    const source = super.source(at);
    const text = source.excerpt.strict ? source.text : source.dialect.withoutRemark(source.text);
    return text === source.text ? source : {...source, text};
  }

  /** A chain of the same name and policy with these rules, declared at that line. */
  copy(sources: Iterable<DumpedRule>, {excerpt, index}: Omit<RuleSource, 'text'> = this): DumpedChain {
    const copy = Object.assign(new DumpedChain(this.name, excerpt, index), {policy: this.policy});
    for (const source of sources) copy.add(source);
    return copy;
  }

  protected sourceAt(index: number): DumpedRule {
    return {text: this.excerpt.lines[index].trim(), index, excerpt: this.excerpt, dialect: SAVED};
  }
}

/** Lines of one dump that belong to one table, which the dump may not name. */
export type Piece = {
  readonly excerpt: Excerpt;
  readonly index: number;
  readonly chains: Map<string, DumpedChain>;
  dialect: Dialect;
  table?: string;
  family?: Family;
  backend?: Table['backend'];
  /** It is from before version 1.8, when there was one back end, and no tool with `legacy` in its name. */
  readonly isOld?: boolean;
  /** No line of it is known to be missing. */
  intact: boolean;
  /** It has the `*table` line of iptables-save. */
  readonly headed: boolean;
  /** Its rules may come from several tables, as those of a grep do. */
  mixed?: boolean;
  /** It is what commands would do, and nothing shows that they ran. */
  readonly suggested?: boolean;
};

export const readPolicy = (text = ''): DumpedChain['policy'] =>
  /^ACCEPT\b/.test(text) ? 'accept' : /^DROP\b/.test(text) ? 'drop' : undefined;

export const lineOf = ({excerpt, index}: Piece): number => excerpt.firstLine + index;

/** The options of a rule in the words of iptables-save, without its counters. */
export function savedText({dialect, text}: DumpedRule): string {
  const saved = dialect.saved(text);
  return saved.text
    .slice(saved.from)
    .replace(/(?:^| )-c \d+ \d+/, '')
    .trim();
}

export function newPiece(excerpt: Excerpt, index: number, known: Partial<Piece>): Piece {
  return {excerpt, index, chains: new Map(), dialect: SAVED, intact: false, headed: false, ...known};
}

/** A chain that the piece lacks is taken to be there, with rules that are not known. */
export function chainIn({chains}: Piece, name: string, excerpt: Excerpt, index: number): DumpedChain {
  const chain = chains.get(name) ?? Object.assign(new DumpedChain(name, excerpt, index), {partial: true});
  chains.set(name, chain);
  return chain;
}
