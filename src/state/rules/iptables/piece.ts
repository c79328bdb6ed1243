import type {Family} from '../../../base/address.ts';
import type {Excerpt} from '../../excerpt.ts';
import {HOOKS, type Hook, type Table} from '../rule.ts';
import {LazyChain, type RuleSource} from '../source.ts';
import {type Dialect, SAVED} from './dialect.ts';

export const isHook = (name: string): name is Hook => HOOKS.includes(name as Hook);

export type DumpedRule = RuleSource & {readonly dialect: Dialect};

export class DumpedChain extends LazyChain<DumpedRule> {
  policy: 'accept' | 'drop' | undefined;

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
  /** No line of it is known to be missing. */
  intact: boolean;
  /** It has the `*table` line of iptables-save. */
  readonly headed: boolean;
  /** Its rules may come from several tables, as those of a grep do. */
  mixed?: boolean;
};

export const readPolicy = (word: string | undefined): DumpedChain['policy'] =>
  word === 'ACCEPT' ? 'accept' : word === 'DROP' ? 'drop' : undefined;
