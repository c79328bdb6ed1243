// Statements that change a mark, a field of the header or the tracking of a packet, and let it go on.
import type {Action} from '../../../model/rule.ts';
import {ALL_BITS, drawnMark, Unreadable} from '../../rules/steps.ts';
import {readNumber} from '../../rules/values.ts';
import type {Draft, Statement} from '../draft.ts';
import {readKey, readSelector, type Selector} from '../selectors.ts';
import type {Tokens} from '../tokens.ts';

type Mark = 'mark' | 'ctMark';

function markOf({operand}: Selector): Mark {
  if ('field' in operand && (operand.field === 'mark' || operand.field === 'ctMark')) return operand.field;
  throw new Unreadable('it is not modelled');
}

const constant = (target: Mark, text: string): Action => ({
  kind: 'mark',
  target,
  clear: ALL_BITS,
  xor: readNumber(text),
});

/** Any run of AND, OR and XOR with constants comes to (mark & keep) ^ xor. */
function readBitwise(tokens: Tokens): {keep: number; xor: number} {
  let [keep, xor] = [ALL_BITS, 0];
  for (let last = ''; /^(&|and|\||or|\^|xor)$/.test(tokens.peek()); ) {
    const operator = tokens.next();
    const bits = readNumber(tokens.next());
    if (operator === '^' || operator === 'xor') xor ^= bits;
    else if (operator === '|' || operator === 'or') [keep, xor] = [keep & ~bits, xor | bits];
    // nft words a CONNMARK of iptables as `xor V and M`, although the mask comes first.
    else [keep, xor] = [keep & bits, last === 'xor' ? xor : xor & bits];
    last = operator;
  }
  if (/^(<<|>>|[lr]shift)$/.test(tokens.peek())) throw new Unreadable('shifts are not modelled');
  return {keep: keep >>> 0, xor: xor >>> 0};
}

/** What follows `meta mark set` or `ct mark set`. */
function markAssignment(draft: Draft, target: Mark): Action {
  const {tokens} = draft;
  if (/^\d/.test(tokens.peek())) return constant(target, tokens.next());
  const start = tokens.at;
  const key = readKey(tokens);
  draft.needAll(key);
  if (tokens.take('map')) return draft.map(key, ([value = '']) => constant(target, value));
  const [{operand}] = key;
  if ('modulus' in operand) return drawnMark(target, operand.modulus, operand.offset);
  tokens.at = start;
  const from = markOf(readSelector(tokens));
  const {keep, xor} = readBitwise(tokens);
  if (from === target) return {kind: 'mark', target, clear: ~keep >>> 0, xor};
  return {kind: 'mark', target, clear: ALL_BITS, xor, from, fromMask: keep};
}

/** What follows `SELECTOR set`. */
export function assignment(draft: Draft, selector: Selector): Action {
  const field = 'field' in selector.operand ? selector.operand.field : undefined;
  if (field !== 'ttl' && field !== 'tos') return markAssignment(draft, markOf(selector));
  const value = selector.type(draft.tokens.next());
  if (typeof value !== 'number') throw new Unreadable('it is not modelled');
  draft.needAll([selector]);
  return field === 'ttl' ? {kind: 'ttl', value, relative: false} : {kind: 'tos', clear: 0xfc, xor: value};
}

export const notrack: Statement = draft => {
  draft.tokens.next();
  draft.act({kind: 'notrack'});
};

export const setsZone = (tokens: Tokens): boolean =>
  tokens.peek() === 'ct' && [1, 2].some(at => tokens.peek(at) === 'zone' && tokens.peek(at + 1) === 'set');

/** `ct [original | reply] zone set`, to a number or from a map. */
export const setZone: Statement = draft => {
  const {tokens} = draft;
  tokens.next();
  const direction = (['original', 'reply'] as const).find(word => tokens.take(word));
  tokens.at += 2;
  const zone = (id = '') => ({kind: 'zone', id: readNumber(id), direction, undoesNotrack: true}) as const;
  if (/^\d/.test(tokens.peek())) {
    draft.act(zone(tokens.next()));
    return;
  }
  const key = readKey(tokens);
  if (!tokens.take('map')) throw new Unreadable('it is not modelled');
  draft.needAll(key);
  draft.act(draft.map(key, ([id]) => zone(id)));
};
