import type {Action, Field, Match, Test} from '../../model/rule.ts';
import type {ReadContext} from '../rules/source.ts';
import {ALL_BITS, isMasked} from '../rules/steps.ts';
import {readNumber} from '../rules/values.ts';

/** `! --dport 80`. `name` is without dashes, and `value` is its arguments, unquoted and joined by spaces. */
export type Option = {readonly name: string; readonly value: string; readonly negated: boolean; readonly text: string};

/** The values of the options that follow one `-m` or `-j`, by name. */
export type Options = ReadonlyMap<string, string>;

/** How `iptables -L` words something, and how iptables-save does. `$1` is a group; before `--`, one that may be a `!`. */
export type Wording = readonly [listed: RegExp, saved: string | ((...groups: string[]) => string)];

/** Undefined: the option always matches. */
export type OptionReader = (value: string, options: Options, context: ReadContext) => Test | undefined;

export type MatchExtension = {
  /** By their names. One that is not here becomes a hidden match. Null marks those that only qualify another. */
  readonly options: Readonly<Record<string, OptionReader | null>>;
  /** What the extension tests besides, or in place of, its single options. `text` is the whole of it. */
  readonly whole?: (options: Options, text: string) => Match | undefined;
  readonly listed: readonly Wording[];
};

export type TargetExtension = {
  /** The tables that it can stand in, if not all. */
  readonly tables?: readonly string[];
  readonly compile: (options: Options, name: string) => Action[];
  /** Each gives options, without `-j NAME`. */
  readonly listed?: readonly Wording[];
};

/** `VALUE[/MASK]` */
export function readMasked(text: string): [value: number, mask: number] {
  const [value, mask = ALL_BITS] = text.split('/').map(readNumber);
  return [value, mask];
}

/** For wordings, where a group holds `!` or nothing. */
export const not = (bang: string): string => (bang.includes('!') ? '! ' : '');

export const matchesMasked = (field: Field, [value, mask]: [number, number]): Test => isMasked(field, mask, value);
