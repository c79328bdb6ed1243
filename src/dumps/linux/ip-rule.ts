// ip rule, also with -j.
import {type Family, parsePrefix} from '../../base/address.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {RoutingRule} from '../../model/node.ts';
import {dialect, ipCommand, type Source} from '../dialect.ts';
import {type Json, printFields} from '../json.ts';
import {after, parseCount, wordsOf} from '../words.ts';
import {parseTos, tableName} from './ip-route.ts';

const RULE = /^(\d+):\s+(not\s+)?from \S/;
const ACTIONS = ['lookup', 'goto', 'nop', 'blackhole', 'unreachable', 'prohibit'] as const;
const VRF_TABLE = '[l3mdev-table]';
/** The words that are read or change nothing, each with its value. Any other is a selector that is not modelled. */
const KNOWN = new RegExp(
  String.raw`^\d+:|\b(?:(?:from|to|fwmark|[io]if|lookup|goto|proto|realms|suppress_prefixlength|uidrange) \S+|[sd]port [\d-]+(?!\S)|not|${ACTIONS.join('|')})|\[\w+]`,
  'g',
);

export const ipRule = dialect({
  name: 'ip rule',
  claims: RULE,
  printedBy: ipCommand('ru|rul|rule'),
  remnant: /^\d+:\s.*\blookup \S/,
  runOn: /\s\d+:\s+(?:not )?from /,
  mark: /^\d+:/,
  once: /^0:\s+from all lookup local/,
  frame: {opens: /^0:/, closes: /^3276[67]:/},
  isWhole: (lines, above) =>
    lines.some(line => /lookup (?:local|255)\b/.test(line)) &&
    (above !== 'prose' || lines.some(line => /from all lookup (?:main|254)$/.test(line))),
  json: {claims: item => 'priority' in item && 'src' in item, print},
  doubt(node) {
    node.routingRules = undefined;
  },
  open(node, source) {
    const family = familyOfDump(source);
    // Some of the rules would route differently from all of them.
    if (source.partial) return () => 'a part of ip rule cannot be used; give all of its output';
    node.routingRules ??= [];
    return (line, place) => {
      const [, priority, not] = RULE.exec(line) ?? [];
      const words = wordsOf(line);
      const action = ACTIONS.findLast(each => words.includes(each));
      const [from, to] = ['from', 'to'].map(key => after(words, key)).map(text => (text === 'all' ? undefined : text));
      if (!priority || !action || [from, to].some(text => text && !parsePrefix(text))) return false;
      const [value, mask] = after(words, 'fwmark')?.split('/').map(parseCount) ?? [];
      const target = after(words, action);
      const protocol = protocolNumber(after(words, 'ipproto')?.replace('ipproto-', '') ?? '');
      const tos = parseTos(after(words, 'tos') ?? '');
      const rest = line
        .replace(protocol === undefined ? '' : /ipproto \S+/, '')
        .replace(tos === undefined ? '' : /tos \S+/, '')
        .replace(KNOWN, '');
      node.routingRules?.push({
        priority: Number(priority),
        family,
        not: not !== undefined,
        from: parsePrefix(from ?? ''),
        to: parsePrefix(to ?? ''),
        mark: value === undefined ? undefined : {value, mask: mask ?? 0xffffffff},
        iif: after(words, 'iif'),
        oif: after(words, 'oif'),
        protocol,
        tos,
        uids: rangeOf(after(words, 'uidrange')),
        forVrf: words.includes(VRF_TABLE) || undefined,
        sport: rangeOf(after(words, 'sport')),
        dport: rangeOf(after(words, 'dport')),
        unmodelled: rest.trim() || undefined,
        action: words.includes('[unresolved]') ? 'nop' : action,
        target: action === 'lookup' ? tableName(target ?? '') : action === 'goto' ? target : undefined,
        suppressPrefixLength: parseCount(after(words, 'suppress_prefixlength')),
        place,
      });
      return true;
    };
  },
});

function familyOfDump({command, lines}: Source): Family | undefined {
  if (/ -6 |inet6/.test(command) || lines.some(line => /(?:from|to) [\da-f]*:/.test(line))) return 6;
  // Only IPv4 starts with a rule for the table "default".
  const isIpv4 = command.startsWith('ip ') || lines.some(line => /(?:from|to) \d+\.|^\s*32767:/.test(line));
  return isIpv4 ? 4 : undefined;
}

function rangeOf(text: string | undefined): RoutingRule['sport'] {
  const [from, to = from] = text?.split('-').map(parseCount) ?? [];
  return from === undefined || to === undefined ? undefined : {from, to};
}

function print(item: Json): string[] {
  const joined = (word: string, first: unknown, separator: string, second: unknown): string =>
    first === undefined ? '' : ` ${word} ${first}${second === undefined ? '' : separator + second}`;
  return [
    `${item.priority}:${'not' in item ? ' not' : ''}${joined('from', item.src, '/', item.srclen)}` +
      joined('to', item.dst, '/', item.dstlen) +
      joined('fwmark', item.fwmark, '/', item.fwmask) +
      joined('sport', item.sport ?? item.sport_start, '-', item.sport_end) +
      joined('dport', item.dport ?? item.dport_start, '-', item.dport_end) +
      joined('uidrange', item.uid_start, '-', item.uid_end) +
      printFields(item, 'iif oif ipproto tos dscp tun_id flowlabel suppress_ifgroup table:lookup goto') +
      printFields(item, 'suppress_prefixlen:suppress_prefixlength') +
      ('l3mdev' in item ? ` lookup ${VRF_TABLE}` : '') +
      ('unresolved' in item ? ' [unresolved]' : '') +
      ('nop' in item ? ' nop' : ` ${item.action ?? ''}`),
  ];
}
