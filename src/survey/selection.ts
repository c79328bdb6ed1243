import {notATime, parseSpan} from './filter-moments.ts';

/** Which connections a report is about. `since` and `until` are times, as the filter terms of those names take them. */
export type Selection = {readonly filter?: string; readonly since?: string; readonly until?: string};

/** All of it as one filter. Empty if it leaves nothing out. Throws a UserError for what is no time. */
export function filterOf(selection: Selection): string {
  const filter = selection.filter?.trim() ?? '';
  const times = (['since', 'until'] as const).flatMap(edge => {
    const text = selection[edge]?.trim().replace(/\s+/g, ' ');
    if (text !== undefined && !parseSpan(text)) throw notATime(`--${edge} has`, text);
    return text ? `${edge} ${text}` : [];
  });
  const isChoice = times.length > 0 && /\bor\b|\|\|/.test(filter);
  return [isChoice ? `(${filter})` : filter, ...times].filter(Boolean).join(' and ');
}
