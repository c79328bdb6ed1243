import {memo} from '../../base/maps.ts';
import type {Chain, Field, Rule, Value} from '../../model/rule.ts';
import {type Run, testsClientPort} from '../engine/run.ts';
import {FIELDS, holdsClientPort} from './fields.ts';
import {boundsOf} from './sets.ts';

const SHORT_CHAIN = 24;

/** Best first. */
const KEY_FIELDS: readonly Field[] = ['daddr', 'dport', 'oif', 'iif', 'saddr'];

/** The values, one of which a field must have for the rule to do anything. */
function exactValues(rule: Rule, field: Field): readonly Value[] | undefined {
  for (const step of rule.steps) {
    if ('action' in step) return undefined;
    const {match} = step;
    if (match.kind !== 'is' || match.negated || !('field' in match.operand)) continue;
    const exact = match.operand.field === field && match.operand.mask === undefined;
    if (exact && match.values.every(value => typeof value !== 'object')) return match.values;
  }
  return undefined;
}

const indexOf = memo(({rules}: Chain) => {
  const keyed = new Map<Field, Map<Value, number[]>>();
  const rest: number[] = [];
  rules.forEach((rule, position) => {
    for (const field of KEY_FIELDS) {
      const values = exactValues(rule, field);
      if (!values) continue;
      const buckets = keyed.get(field) ?? new Map<Value, number[]>();
      keyed.set(field, buckets);
      for (const value of values) {
        const bucket = buckets.get(value);
        if (!bucket) buckets.set(value, [position]);
        else if (bucket.at(-1) !== position) bucket.push(position);
      }
      return;
    }
    rest.push(position);
  });
  return {keyed, rest};
});

const portBoundsOf = memo((buckets: Map<Value, number[]>) => boundsOf([...buckets.keys()]));

/** The rules of a chain, in order, less those that name another address, port or interface than the packet's. */
export function candidates(run: Run, chain: Chain): readonly Rule[] {
  const {rules} = chain;
  if (rules.length <= SHORT_CHAIN || run.options.explainMisses) return rules;
  const {keyed, rest} = indexOf(chain);
  if (keyed.size === 0) return rules;
  let positions = rest;
  for (const [field, buckets] of keyed) {
    const value = FIELDS[field](run);
    if (value === undefined || typeof value === 'function') positions = positions.concat(...buckets.values());
    else if (value !== null) positions = positions.concat(buckets.get(value) ?? []);
    if (holdsClientPort(run, field)) testsClientPort(run, portBoundsOf(buckets));
  }
  return [...new Set(positions)].sort((a, b) => a - b).map(position => rules[position]);
}
