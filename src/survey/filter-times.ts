// The terms that say when.

import {UserError} from '../base/problem.ts';
import type {Period} from '../correlate/traffic.ts';
import {type Edge, type Moment, notATime, obstacleTo, parseSpan, placeMoment} from './filter-moments.ts';
import {type Term, takeLongest, takeWord} from './filter-term.ts';
import type {Survey} from './survey.ts';

function takeSpan(words: string[], after: string): Record<Edge, Moment> {
  const span = takeLongest(words, parseSpan);
  if (!span) throw notATime('the filter has', takeWord(words, after));
  return span;
}

/** Those that had begun by its end, and had a packet from its beginning on. */
function within({scene: {traffic}}: Survey, {since, until}: Partial<Record<Edge, Moment>>): Term {
  const obstacleIn = (period: Period): string | undefined =>
    [since, until].flatMap(moment => {
      const obstacle = moment && obstacleTo(moment, period);
      return obstacle ? `"${moment.text}" cannot be placed: ${obstacle}` : [];
    })[0];
  const {periods} = traffic;
  const usable = periods.filter(period => !obstacleIn(period));
  if (usable.length === 0 && (periods.length > 0 || traffic.summaries.length > 0))
    throw new UserError((periods[0] && obstacleIn(periods[0])) ?? 'these captures have no times to select by');
  const spans = new Map(
    usable.map(period => {
      const from = since ? placeMoment(since, 'since', period) : Number.NEGATIVE_INFINITY;
      const to = until ? placeMoment(until, 'until', period) : Number.POSITIVE_INFINITY;
      if (to <= from) throw new UserError(`the span ends (${until?.text}) before it begins (${since?.text})`);
      return [period, {from, to}];
    }),
  );
  return ({summary}) => {
    const period = traffic.periodOf(summary);
    const span = period && spans.get(period);
    return span && summary.last >= span.from && summary.start < span.to;
  };
}

export function since(survey: Survey, words: string[]): Term {
  const span = takeSpan(words, 'since');
  // The next term is only looked at, for a span that is the wrong way round.
  const next = words.slice(words[0] === 'and' ? 1 : 0);
  if (next.shift() === 'until') within(survey, {since: span.since, until: takeSpan(next, 'until').until});
  return within(survey, {since: span.since});
}

export const until = (survey: Survey, words: string[]): Term => within(survey, {until: takeSpan(words, 'until').until});

export const during = (survey: Survey, words: string[]): Term => within(survey, takeSpan(words, 'during'));
