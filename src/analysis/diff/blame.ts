// Which of the changed lines make a difference.

import type {Place} from '../../base/problem.ts';
import {dropOf, stepsOf} from '../../dataplane/steps.ts';
import type {Step, Walk} from '../../dataplane/walk.ts';
import {WHENS, type When} from './both.ts';
import type {Changed, ChangedLines} from './changed-lines.ts';
import type {Contrast} from './contrast.ts';
import {lastOf, type Way, walksOf} from './ways.ts';

function citedBy(step: Step): (Place | undefined)[] {
  if (step.kind === 'rule')
    return [step.rule.place, ...step.reasons.map(reason => (reason.kind === 'lookup' ? reason.entry : undefined))];
  if (step.kind === 'lookup') {
    const {flow, bucket, clauses = []} = step.lookup;
    return [flow?.place, bucket?.group.place, ...clauses.map(({place}) => place)];
  }
  if (step.kind === 'route') return [step.rule, step.route?.place];
  if (step.kind === 'dispatch') return [step.service.place, step.server.place];
  if (step.kind === 'nat') return [step.service?.place, step.place];
  return 'evidence' in step ? [...step.evidence] : [];
}

const citedIn = (walk: Walk): Place[] =>
  [...walk.steps.flatMap(citedBy), ...(dropOf(walk)?.evidence ?? [])].filter(place => place !== undefined);

const natsOn = (way: Way) => walksOf(way).flatMap(walk => stepsOf(walk, 'nat'));

/** The lines that name the server. */
const choosersOf = (way: Way): Place[] =>
  natsOn(way).flatMap(({after, before, place}) => (after.dst === before.dst ? [] : place));

/** The changed lines that ended these ways. */
export const decidersOf = (lines: ChangedLines, when: When, ways: readonly Way[]): Changed[] =>
  ways.flatMap(way => {
    const [place] = dropOf(lastOf(way))?.evidence ?? [];
    return place ? lines.at(when, place) : [];
  });

/** The changed lines that these ways pass, and then those that they only depend on. */
export function linesMet(lines: ChangedLines, telling: Contrast['telling']): Changed[] {
  const walks = WHENS.flatMap(when => telling[when].flatMap(walksOf).map(walk => ({when, walk})));
  // JSON has all its routes on one line.
  const cited = walks.flatMap(({when, walk}) =>
    citedIn(walk)
      .flatMap(place => lines.at(when, place))
      .filter(({line}) => line.bearsOn?.(walk) ?? true),
  );
  const around = walks.flatMap(({when, walk}) =>
    lines.around(when, walk.node).filter(({line}) => line.bearsOn?.(walk)),
  );
  return [...new Set([...cited, ...around])];
}

/** Those of the lines that were `met` which make the difference, the likeliest first. */
export function blame(lines: ChangedLines, {kind, telling}: Contrast, met: readonly Changed[]): Changed[] {
  const ofWays = (placesOf: (way: Way) => Place[]): Changed[] =>
    WHENS.flatMap(when => telling[when].flatMap(placesOf).flatMap(place => lines.at(when, place)));
  const deciders = WHENS.flatMap(when => decidersOf(lines, when, telling[when]));
  if (deciders.length > 0) {
    const leading = ofWays(way => {
      const {via = [], markedBy = []} = dropOf(lastOf(way)) ?? {};
      return [...markedBy, ...via].flatMap(citedBy).filter(place => place !== undefined);
    });
    const replaces = ({line, when, pair, isChurn}: Changed): boolean =>
      !isChurn && deciders.some(each => each.when !== when && each.pair === pair && each.line.list === line.list);
    return [...new Set([...deciders, ...leading, ...met.filter(replaces)])];
  }
  const misleading = ofWays(way => (way.failure === 'pod' ? choosersOf(way) : []));
  if (misleading.length > 0) return [...new Set(misleading)];
  const isOfNat = kind === 'server' || kind === 'source';
  const isBare = telling.flat().some(({failure}) => failure === 'masquerade');
  const translating = ofWays(way =>
    natsOn(way).flatMap(({before, after, place}) => (isOfNat || (isBare && after.src !== before.src) ? place : [])),
  );
  const isBeside = ({line}: Changed): boolean => line.list === 'settings' && (isOfNat || kind === 'path');
  const lasting = met.filter(each => (!each.isChurn && !isBeside(each)) || translating.includes(each));
  // A drop is brought about on its own node, more often than on the way there.
  const failedAt = new Set(telling.flat().flatMap(way => (way.failure ? lastOf(way).node : [])));
  const weight = (each: Changed): number =>
    translating.includes(each) ? 2 : Number(each.pair.some(({name}) => failedAt.has(name)));
  return (lasting.length > 0 ? lasting : met).toSorted((a, b) => weight(b) - weight(a));
}
