// What a packet must be like to meet a line.

import type {Prefix} from '../../base/address.ts';
import type {Value} from '../../model/rule.ts';
import {covers} from '../../model/value-set.ts';

const OPPOSITES = {
  saddr: 'daddr',
  daddr: 'saddr',
  sport: 'dport',
  dport: 'sport',
  iif: 'oif',
  oif: 'iif',
  saddrType: 'daddrType',
  daddrType: 'saddrType',
  family: 'family',
  protocol: 'protocol',
  tos: 'tos',
  length: 'length',
} as const;

/** The fields that a probe can choose. */
export type Trait = keyof typeof OPPOSITES;

export const isTrait = (field: string): field is Trait => field in OPPOSITES;

export type Need = {readonly trait: Trait; readonly values: readonly Value[]; readonly negated?: boolean};

/** Where two needs conflict, the earlier one wins. It is only a hint: the walk tells which lines a probe meets. */
export type Aim = readonly Need[];

export const need = (trait: Trait, value: Value | Prefix | undefined, negated = false): Need[] =>
  value === undefined ? [] : [{trait, values: [value], negated}];

export const meets = ({values, negated = false}: Need, actual: string | number): boolean =>
  values.some(value => covers(value, actual)) !== negated;

/** For the request whose answer would meet the aim. */
export const turnedRound = (aim: Aim): Aim => aim.map(each => ({...each, trait: OPPOSITES[each.trait]}));
