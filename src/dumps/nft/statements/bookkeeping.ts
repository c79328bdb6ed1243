import {withoutSecrets} from '../../../base/url-secrets.ts';
import {hidden, Unreadable} from '../../rules/steps.ts';
import type {Draft, Statement} from '../draft.ts';
import {readKey} from '../selectors.ts';
import {Tokens, unquote} from '../tokens.ts';

// Statements that count, log or remember, and the limits that rest on what they counted.

const counter: Statement = draft => {
  const {tokens} = draft;
  tokens.next();
  if (tokens.option('name') && tokens.peek(-1)[0] !== '"') throw new Unreadable('it is not modelled');
  const packets = tokens.option('packets');
  if (packets) draft.packets ??= Number(packets);
  tokens.option('bytes');
};

const comment: Statement = draft => {
  draft.comment = withoutSecrets(unquote(draft.tokens.option('comment') ?? ''));
};

const log: Statement = ({tokens}) => {
  tokens.next();
  while (/^(prefix|level|group|snaplen|queue-threshold|flags)$/.test(tokens.peek())) {
    if (tokens.next() === 'flags' && !tokens.take('tcp')) tokens.take('ip');
    tokens.commaList();
  }
};

function addLimit(draft: Draft, start: number): void {
  const text = draft.tokens.textFrom(start);
  draft.test(hidden(!text.includes(' over '), 'no dump shows whether the limit was reached'), text);
}

const LIMIT_WORD = /^(rate|over|until|used|burst|name|packets|[km]?bytes(\/\w+)?|\d.*|".*)$/;

export const limit: Statement = draft => {
  const {tokens} = draft;
  const start = tokens.at;
  if (tokens.next() === 'ct') tokens.next();
  while (LIMIT_WORD.test(tokens.peek())) tokens.next();
  addLimit(draft, start);
};

/** `update @set { KEY … }` and `meter NAME { KEY … }` match unless they hold a limit. */
const remember: Statement = draft => {
  const {tokens} = draft;
  const start = tokens.at;
  while (tokens.peek() !== '{') tokens.next();
  const inside = tokens.block();
  if (inside.some(word => word === 'limit' || word === 'count' || word === 'quota')) addLimit(draft, start);
  else draft.needAll(readKey(new Tokens(inside)));
};

export const bookkeepingStatements = {counter, comment, log, 'limit quota': limit, 'add update delete meter': remember};
