// A whole walk, as the terminal UI and the page unfold it.

import {counted} from '../base/words.ts';
import {chainOf, setsMark} from '../dataplane/steps.ts';
import type {Walk} from '../dataplane/walk.ts';
import type {Cluster} from '../model/cluster.ts';
import {isSwitchStep} from './flow-lines.ts';
import {rowsOf, type TraceStep, type WalkRow} from './walk-lines.ts';

export type RuleRow = WalkRow & {
  readonly chain?: string;
  /** The packet's mark, where this rule changed it. */
  readonly mark?: number;
};

/** Idle rows that follow one another. */
export type Fold = {readonly rows: readonly RuleRow[]};

export const stageOf = ({stage, outer, kind}: TraceStep): string =>
  outer && kind !== 'tunnel' ? `outer ${stage}` : stage;

export function foldedRows({nodes}: Cluster, walk: Walk): (RuleRow | Fold)[] {
  const items: (RuleRow | {rows: RuleRow[]})[] = [];
  for (const plain of rowsOf(walk, true, true, nodes.get(walk.node))) {
    const rule =
      plain.step?.kind === 'nat' ? plain.step.via.at(-1) : plain.step?.kind === 'rule' ? plain.step : undefined;
    const row = {...plain, chain: rule && chainOf(rule), mark: rule && setsMark(rule) ? rule.mark : undefined};
    const last = items.at(-1);
    if (!row.idle) items.push(row);
    else if (last && 'rows' in last && last.rows[0].stage === row.stage) last.rows.push(row);
    else items.push({rows: [row]});
  }
  return items;
}

export function foldText({rows}: Fold): string {
  const lookups = rows.filter(({step}) => step?.kind === 'lookup').length;
  if (isSwitchStep(rows[0].step)) return lookups > 0 ? `${counted(lookups, 'lookup')} on the way` : rows[0].text;
  const misses = rows.filter(({kind}) => kind === 'miss').length;
  const chains = [...new Set(rows.map(({chain}) => chain))].slice(0, 6).join(', ');
  return `${misses > 0 ? `${counted(misses, 'rule')} did not match` : `${counted(rows.length, 'rule')} changed nothing`} in ${chains}`;
}
