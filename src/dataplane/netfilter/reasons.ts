import type {Match, Operand} from '../../model/rule.ts';
import type {Run} from '../engine/run.ts';
import type {Reason} from '../walk.ts';
import {FIELDS} from './fields.ts';
import {setOf} from './matches.ts';
import {type Search, search} from './sets.ts';

export function lookupReason(
  table: Lookup['table'],
  name: string,
  key: readonly Operand[],
  found: Search<unknown>,
  isIn: boolean,
): Reason {
  return {kind: 'lookup', table, name, key, values: found.key, isIn, entry: found.entry?.place};
}

type Lookup = Reason & {kind: 'lookup'};

/** What a match found in the packet. It assumes and draws nothing. */
export function reasonFor(run: Run, match: Match, holds: boolean): Reason {
  if ((match.kind === 'all' || match.kind === 'any') && match.of.length === 1)
    return reasonFor(run, match.of[0], holds !== match.negated);
  if (match.kind === 'is' && 'field' in match.operand && !/^(?:reversePath|ipsec)/.test(match.operand.field)) {
    const {field} = match.operand;
    const reading = FIELDS[field](run);
    // The match has been settled, so this repeats an assumption and makes none.
    const actual = typeof reading === 'function' ? reading() : reading;
    if (actual !== null && actual !== undefined)
      return {kind: 'value', match, holds, field, actual, header: run.header};
  }
  if (match.kind !== 'inSet' && match.kind !== 'inIpset')
    return {kind: 'match', match, holds, assumed: match.kind === 'hidden'};
  const {set, key} = setOf(run, match);
  if (!set || !key?.every(operand => 'field' in operand)) return {kind: 'match', match, holds, assumed: !set};
  return lookupReason('set', match.name, key, search(run, key, set), holds !== match.negated);
}

/** A match that goes without saying once the rule has matched. */
export const isObvious = (match: Match): boolean =>
  match.kind === 'is' && 'field' in match.operand && ['protocol', 'family'].includes(match.operand.field);
