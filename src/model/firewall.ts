// What ufw and firewalld say of themselves. It gives wording and citations; the walks follow the rules.

import type {Place} from '../base/problem.ts';

/** A row of `ufw status`. `action` is as in `DENY IN`. */
export type UfwRule = {readonly to: string; readonly action: string; readonly from: string; readonly place: Place};

export type FirewalldZone = {
  readonly name: string;
  readonly interfaces: string[];
  readonly richRules: {readonly text: string; readonly place: Place}[];
};
