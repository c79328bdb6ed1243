import type {Family} from '../../../base/address.ts';
import type {Excerpt} from '../../excerpt.ts';
import {HOOKS, type Hook, type Table} from '../rule.ts';
import {LazyChain, type RuleSource} from '../source.ts';

export const isHook = (name: string): name is Hook => HOOKS.includes(name as Hook);

/** How one of iptables' ways to print a rule is read. */
export type Dialect = {
  /** Where two dumps show a chain, the one that hides less is used. */
  readonly exactness: number;
  readonly caveat?: string;
  /** The rule in the words of iptables-save, where its options begin, and its counter if that is not among them. */
  saved(text: string): {readonly text: string; readonly from: number; readonly packets?: number};
  target(text: string): string | undefined;
  family(text: string): Family | undefined;
};

export type DumpedRule = RuleSource & {readonly dialect: Dialect};

export class DumpedChain extends LazyChain<DumpedRule> {
  policy: 'accept' | 'drop' | undefined;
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
