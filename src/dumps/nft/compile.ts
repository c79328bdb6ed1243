import type {Action, Rule} from '../../model/rule.ts';
import {placeOf} from '../dump.ts';
import {COPY, certainFirst, hidden, reasonOf, unknownAction} from '../rules/steps.ts';
import {byWord} from '../words.ts';
import {Draft, type Scope, type Statement} from './draft.ts';
import type {DumpedRule} from './dump.ts';
import {bookkeepingStatements, limit} from './statements/bookkeeping.ts';
import {notrack, setsZone, setZone} from './statements/changes.ts';
import {comparison} from './statements/comparison.ts';
import {natStatements} from './statements/nat.ts';
import {verdictStatements} from './statements/verdicts.ts';
import {xt} from './statements/xtables.ts';
import {Tokens, tokenize} from './tokens.ts';

/** By their first word. Any other begins a comparison. */
const STATEMENTS = byWord({...verdictStatements, ...natStatements, ...bookkeepingStatements, notrack, xt});

const SELECTOR_START =
  /^(ip6?|tcp|udp|sctp|th|icmp|icmpv6|meta|ct|fib|[io]if(name)?|numgen|jhash|symhash|pkttype|rt|socket)$/;
/** They change nothing that a rule or route looks at. */
const HARMLESS =
  /^(meta (nftrace|priority|secmark)|(reset )?tcp option|ct (helper|event|timeout|secmark|label)|counter)\b/;
/** Statements whose options need not be read, by their first word. */
const ASIDES = new Map<string, Action>([
  ['dup', COPY],
  ['flow', {kind: 'aside', does: 'offloads the connection, so that its later packets may skip the rules'}],
]);
const HIDDEN_STATE = new Map([
  [/^(meta )?(sk[ug]id|cgroup)|^socket/, 'no dump shows which socket or process the packet belongs to'],
]);

/** Moves to the next word that is sure to begin a statement. */
function skipStatement(tokens: Tokens): void {
  const isNat = Object.hasOwn(natStatements, tokens.next());
  for (let words = 1; !tokens.done; words++) {
    const word = tokens.peek();
    const isOperand = words === 1 || isNat || /^(\.|set|original|reply|name|[|&^])$/.test(tokens.peek(-1));
    const isStatement = STATEMENTS.has(word) && !/^(status|state|type|,)$/.test(tokens.peek(-1));
    if ((isStatement && (!isNat || word === 'comment')) || (SELECTOR_START.test(word) && !isOperand)) return;
    if (word !== '{') tokens.next();
    else while (!tokens.done && tokens.next() !== '}');
  }
}

/** What cannot be read becomes an unknown action if it does something, and a hidden match if it tests something. */
function addUnread(draft: Draft, start: number, reason: string): void {
  const {tokens} = draft;
  tokens.at = start;
  const aside = ASIDES.get(tokens.peek());
  const isAction = STATEMENTS.has(tokens.peek()) || aside !== undefined || /^(fwd|reset)$/.test(tokens.peek());
  skipStatement(tokens);
  const text = tokens.textFrom(start);
  const acts = isAction || / (set|vmap) /.test(text);
  if (HARMLESS.test(text) && acts) return;
  const why =
    [...HIDDEN_STATE].find(([pattern]) => pattern.test(text))?.[1] ??
    `"${text}" ${reason === 'it is not modelled' ? 'is not modelled' : `cannot be read: ${reason}`}`;
  if (acts) draft.act(aside ?? unknownAction(why));
  else draft.test(hidden(text.endsWith(' missing'), why), text, text.includes(' != '));
}

function statementAt(tokens: Tokens): Statement {
  if (tokens.peek() === 'ct' && tokens.peek(1) === 'count') return limit;
  return setsZone(tokens) ? setZone : (STATEMENTS.get(tokens.peek()) ?? comparison);
}

export function compileRule({text, index, excerpt, innerChain}: DumpedRule, scope: Scope): Rule {
  const place = placeOf(excerpt, index);
  const tokens = new Tokens(tokenize(text));
  const draft = new Draft(tokens, scope, place, innerChain);
  while (!tokens.done) {
    if (tokens.take(';')) continue;
    const start = tokens.at;
    const word = tokens.peek();
    // Older versions of nft put the matches of iptables behind a `#` in the middle of the rule.
    if (word[0] === '#' && !tokens.holdsAhead('counter')) break;
    try {
      statementAt(tokens)(draft);
    } catch (error) {
      addUnread(draft, start, reasonOf(error));
    }
  }
  return {place, text, comment: draft.comment, packets: draft.packets, steps: certainFirst(draft.steps)};
}
