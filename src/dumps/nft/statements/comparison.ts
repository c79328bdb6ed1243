import {addressValue, familyOf} from '../../../base/address.ts';
import type {Test, Value} from '../../../model/rule.ts';
import {ALL_BITS, hidden, toMatch, Unreadable} from '../../rules/steps.ts';
import {readAddresses, readNumber} from '../../rules/values.ts';
import {byWord} from '../../words.ts';
import {type Draft, noData, readVerdict, type Statement} from '../draft.ts';
import {masked, readBitsOf, readKey, type Selector} from '../selectors.ts';
import type {Tokens} from '../tokens.ts';
import {assignment} from './changes.ts';

const OPERATORS = byWord({
  '== eq': '==',
  '!= ne': '!=',
  '< lt': '<',
  '> gt': '>',
  '<= le': '<=',
  '>= ge': '>=',
  '!': '!',
});

const among = ({operand}: Selector, ...values: Value[]): Test => ({kind: 'is', operand, values});

function beyond(operator: string, bound: Value, selector: Selector): Value {
  const open = operator.length === 1 ? 1 : 0;
  if (typeof bound === 'number') {
    return operator[0] === '<' ? {from: 0, to: bound - open} : {from: bound + open, to: ALL_BITS};
  }
  if (selector.type !== readAddresses || typeof bound !== 'string') throw new Unreadable('it has no order');
  const all = readAddresses(familyOf(bound) === 4 ? '0.0.0.0/0' : '::/0') as {low: bigint; high: bigint};
  const value = addressValue(bound);
  return operator[0] === '<' ? {low: all.low, high: value - BigInt(open)} : {low: value + BigInt(open), high: all.high};
}

/** `syn,ack` or `syn | ack` */
function readFlags(tokens: Tokens, {type}: Selector): number {
  let bits = readBitsOf(tokens, type);
  while (tokens.take(',') || tokens.take('|')) bits |= readBitsOf(tokens, type);
  return bits >>> 0;
}

function compareBits(tokens: Tokens, selector: Selector, operator: string | undefined): Test {
  const bits = readFlags(tokens, selector);
  if (tokens.take('/')) return among(masked(selector, readFlags(tokens, selector)), bits);
  if (operator === undefined || operator === '!') return among(masked(selector, bits), {from: 1, to: ALL_BITS});
  const isStatus = 'field' in selector.operand && selector.operand.field === 'ctStatus';
  // The kernel keeps further bits there, so that a comparison of the whole hardly ever holds.
  return isStatus ? hidden(false, 'it compares every bit of the conntrack status') : among(selector, bits);
}

function compare(draft: Draft, key: Selector[], operator: string | undefined): Test {
  const {tokens} = draft;
  const [selector] = key;
  const operands = key.map(each => each.operand);
  if (tokens.peek()[0] === '@') {
    const name = tokens.next().slice(1);
    return {kind: 'inSet', key: operands, name, set: draft.scope.setNamed(name)};
  }
  if (tokens.peek() === '{') {
    const entries = draft.entries(key, noData);
    if (entries.every(entry => entry.key.length === 1)) {
      return {kind: 'is', operand: selector.operand, values: entries.map(entry => entry.key[0])};
    }
    return {kind: 'inSet', key: operands, name: '', set: draft.anonymous(entries)};
  }
  if (key.length > 1) {
    const read = (each: Selector, at: number): Test =>
      among(each, each.type(at ? (tokens.option('.') ?? '') : tokens.next()));
    return {kind: 'all', of: key.map((each, at) => toMatch(read(each, at), tokens.peek(-1)))};
  }
  if (operator?.[0] === '<' || operator?.[0] === '>') {
    return among(selector, beyond(operator, selector.type(tokens.next()), selector));
  }
  if (selector.bits) return compareBits(tokens, selector, operator);
  const isFlags = tokens.peek() === '(' || tokens.peek(1) === '|' || tokens.peek(1) === ',';
  return among(selector, isFlags ? readFlags(tokens, selector) : selector.type(tokens.next()));
}

/** How iptables-nft stores `-m statistic --mode random`. */
function readRandom(tokens: Tokens): Test {
  tokens.at += 2;
  const range = readNumber(tokens.option('&') ?? String(ALL_BITS)) + 1;
  const operator = OPERATORS.get(tokens.next()) ?? '';
  const share = Math.min(1, readNumber(tokens.next()) / range);
  if (!/^[<>]/.test(operator)) throw new Unreadable('it is not modelled');
  return {kind: 'chance', probability: operator[0] === '<' ? share : 1 - share};
}

/** A selector, and then a comparison, a verdict map or an assignment. */
export const comparison: Statement = draft => {
  const {tokens} = draft;
  const start = tokens.at;
  if (tokens.peek() === 'meta' && tokens.peek(1) === 'random') {
    draft.test(readRandom(tokens), tokens.textFrom(start));
    return;
  }
  const key = readKey(tokens);
  if (tokens.take('set')) {
    draft.act(assignment(draft, key[0]));
    return;
  }
  draft.needAll(key);
  if (tokens.take('vmap')) draft.act(draft.map(key, readVerdict, true));
  else {
    const operator = OPERATORS.get(tokens.peek());
    if (operator) tokens.next();
    draft.test(compare(draft, key, operator), tokens.textFrom(start), operator?.[0] === '!');
  }
};
