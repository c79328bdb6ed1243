// What a rule does, in a form that is the same in every dialect that shows as much.
import {memo} from '../../base/maps.ts';
import type {Field, Match, Rule, ValueSet} from '../../model/rule.ts';
import {isDoubt} from './steps.ts';

/** How much of two rules can be compared: all, all but interfaces, or only what they do. */
export type Sight = 'all' | 'no interfaces' | 'actions';

const WORDING = new Set(['text', 'why', 'place']);

function plain(key: string, value: unknown): unknown {
  if (key === 'set' || key === 'map')
    return (value as ValueSet | undefined)?.name || (value as ValueSet | undefined)?.entries;
  return WORDING.has(key) ? undefined : typeof value === 'bigint' ? String(value) : value;
}

export const matchesOf = ({steps}: Rule): Match[] =>
  steps.flatMap(step => ('match' in step && !isDoubt(step.match) ? step.match : []));

export const fieldOf = (match: Match): Field | undefined =>
  match.kind === 'is' && 'field' in match.operand ? match.operand.field : undefined;

const signatures = memo((_: Rule): {[Key in Sight]?: string} => ({}));

export function signatureOf(rule: Rule, sight: Sight): string {
  const known = signatures(rule);
  known[sight] ??= sign(rule, sight);
  return known[sight];
}

function sign(rule: Rule, sight: Sight): string {
  const isSeen = (match: Match): boolean =>
    sight === 'all' || (sight === 'no interfaces' && fieldOf(match) !== 'iif' && fieldOf(match) !== 'oif');
  const seen = matchesOf(rule).filter(isSeen);
  const matches = new Set(seen.map(match => JSON.stringify(match, plain)));
  return JSON.stringify([[...matches].sort(), rule.steps.filter(step => 'action' in step)], plain);
}
