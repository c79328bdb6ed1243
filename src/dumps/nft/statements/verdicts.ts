import type {Names} from '../../rules/names.ts';
import {byWord} from '../../words.ts';
import {ICMP_CODES} from '../datatypes.ts';
import {readVerdict, type Statement} from '../draft.ts';
import {IPV4, IPV6, TCP} from '../selectors.ts';

const verdict: Statement = draft => {
  const kind = draft.tokens.next();
  const chain = kind === 'jump' || kind === 'goto' ? draft.tokens.next() : '';
  const action = readVerdict([kind, chain === '{' ? (draft.innerChain ?? '') : chain]);
  if (action) draft.act(action);
};

const ANY_FAMILY_CODES = byWord({'no-route': 0, 'port-unreachable': 1, 'host-unreachable': 2, 'admin-prohibited': 3});

const nameOf = (code: string, table: Names): string =>
  [...table].find(([, number]) => String(number) === code)?.[0] ?? code;

/** The answer is named as iptables names it. */
const reject: Statement = draft => {
  const {tokens} = draft;
  tokens.next();
  const protocol = tokens.option('with');
  tokens.take('type');
  const code = protocol ? tokens.next() : 'port-unreachable';
  if (protocol === 'tcp') {
    draft.need(TCP);
    draft.act({kind: 'reject', with: 'tcp-reset'});
    return;
  }
  const family = protocol === 'icmp' ? 4 : protocol === 'icmpv6' ? 6 : undefined;
  if (family) draft.need(family === 4 ? IPV4 : IPV6);
  const name = nameOf(code, family ? ICMP_CODES[family] : ANY_FAMILY_CODES);
  draft.act({kind: 'reject', with: `${(family ?? draft.scope.families[0]) === 6 ? 'icmp6' : 'icmp'}-${name}`});
};

/** Its options run to the end of the rule, and change nothing here. */
const handOver =
  (kind: 'queue' | 'synproxy'): Statement =>
  draft => {
    while (!draft.tokens.done && draft.tokens.peek() !== 'comment') draft.tokens.next();
    if (kind === 'synproxy') draft.need(TCP);
    draft.act({kind});
  };

export const verdictStatements: Record<string, Statement> = {
  'accept drop return continue jump goto': verdict,
  reject,
  queue: handOver('queue'),
  synproxy: handOver('synproxy'),
};
