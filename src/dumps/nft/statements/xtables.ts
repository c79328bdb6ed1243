import {TARGET_BY_NAME} from '../../iptables/extensions.ts';
import {HARMLESS} from '../../iptables/targets/plain.ts';
import {hidden, unknownAction} from '../../rules/steps.ts';
import {wordsOf} from '../../words.ts';
import type {Statement} from '../draft.ts';
import {unquote} from '../tokens.ts';

const ALWAYS_MATCH = new Set(['comment', 'nfacct']);
/** Their options hardly change what they do. */
const NEED_NO_OPTIONS = new Set(wordsOf(`${HARMLESS} MASQUERADE REJECT NOTRACK NFQUEUE SYNPROXY TEE`));

/** `xt match set`: an extension of iptables-nft, whose options nft cannot print. */
export const xt: Statement = draft => {
  const {tokens} = draft;
  const [, kind, name] = [tokens.next(), tokens.next(), unquote(tokens.next())];
  const why = `nft does not show the options of the iptables ${kind} ${name}; iptables-save does`;
  if (kind === 'match') {
    if (!ALWAYS_MATCH.has(name)) draft.test(hidden(false, why), `xt match ${name}`);
    return;
  }
  const plain = NEED_NO_OPTIONS.has(name) ? TARGET_BY_NAME.get(name)?.compile(new Map(), name) : undefined;
  for (const action of plain ?? [unknownAction(why)]) draft.act(action);
};
