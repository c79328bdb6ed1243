// ip route and ip route get, also with -d, -o and -j.
import {parseAddress, parsePrefix} from '../../base/address.ts';
import {type Json, objectOf, objectsOf} from '../json.ts';
import type {NextHop} from '../node.ts';
import {ADDRESS, after, type Dialect, parseCount, printFields, startsWithAny, wordsOf} from './dialect.ts';
import {addRoute, doubtRoutes, knowRoutes} from './routes.ts';

const DEAD_ENDS = 'blackhole|unreachable|prohibit|throw';
const TYPES = `unicast|local|broadcast|multicast|anycast|${DEAD_ENDS}`;
const IS_TYPE = new RegExp(`^(?:${TYPES})$`);
const TARGET = String.raw`(?:default|${ADDRESS}(?:/\d+)?)`;
const NOT_A_NEIGHBOUR = String.raw`(?!dev \S+\s+(?:lladdr|router|proxy|used|ref|[A-Z]{4}))`;
const TABLE_NAMES: Readonly<Record<string, string>> = {253: 'default', 254: 'main', 255: 'local'};

export const tableName = (text: string): string => (Object.hasOwn(TABLE_NAMES, text) ? TABLE_NAMES[text] : text);

export const ipRoute: Dialect = {
  name: 'ip route',
  claims: startsWithAny(
    String.raw`(?:(?:${TYPES}) )?${TARGET}\s+${NOT_A_NEIGHBOUR}(?:via|dev|proto|from|tos|nhid|encap|table|metric|scope) `,
    String.raw`(?:${DEAD_ENDS}) ${TARGET}(?:\s|$)`,
    'nexthop (?:via|dev) ',
  ),
  json: {claims: item => 'dst' in item && !('state' in item || 'priority' in item || 'mac' in item), print},
  doubt: doubtRoutes,
  open(node, source) {
    const command = wordsOf(source.command.split(' | ')[0]);
    const asked = tableName(after(command, 'table') ?? after(command, 't') ?? 'main');
    const selects = command.some(word =>
      /^(?:g|get|dev|via|proto|scope|type|match|root|default|\d+\..*|.*::.*)$/.test(word),
    );
    const isLookup = source.lines.length < 50 && source.lines.some(line => /^\s*cache\b| uid \d/.test(line));
    const whole = !source.partial && !selects && !isLookup;
    knowRoutes(node, whole && asked === 'all' ? 'all' : 'some');
    const sawTables = new Set<string>();
    let isIpv6 = command.includes('-6');
    let nextHops: NextHop[] | undefined;

    function readHop(words: readonly string[]): boolean {
      const gateway = after(words, 'via');
      const viaText = gateway?.startsWith('inet') ? after(words, gateway) : gateway;
      const via = viaText === undefined ? undefined : (parseAddress(viaText) ?? source.resolveHost(viaText));
      if (!nextHops || (viaText && !via)) return false;
      const device = after(words, 'dev') ?? after(command, 'dev');
      if (via || device) nextHops.push({via, device, weight: parseCount(after(words, 'weight')) ?? 1});
      return true;
    }

    return (line, place) => {
      if (line.startsWith('cache')) return true;
      const [words, ...hops] = line.split(/(?:^|\s)nexthop /).map(part => wordsOf(part.trim()));
      if (words[0] === '') return hops.every(readHop);
      const type = IS_TYPE.test(words[0]) ? (words.shift() as string) : 'unicast';
      const gateway = after(words, 'via');
      if (words[0] !== 'default') isIpv6 = words[0]?.includes(':');
      else if (gateway) isIpv6 = gateway.includes(':');
      else isIpv6 ||= words.includes('pref');
      const prefix = parsePrefix(words[0] === 'default' ? (isIpv6 ? '::/0' : '0.0.0.0/0') : (words[0] ?? ''));
      nextHops = prefix && [];
      if (!prefix || !nextHops || ![words, ...hops].every(readHop)) return false;
      if (!isLookup && words.includes('from') && after(words, 'from') !== '::')
        return 'routes by source are not modelled';
      if (words.includes('tos')) return 'routes by type of service are not modelled';
      const isOfLocalTable =
        /^(?:local|broadcast|anycast)$/.test(type) && !command.includes('table') && words.includes('kernel');
      const table = tableName(after(words, 'table') ?? (isOfLocalTable ? 'local' : asked === 'all' ? 'main' : asked));
      sawTables.add(table);
      if (whole && sawTables.has('main')) knowRoutes(node, sawTables.has('local') ? 'all' : 'main');
      const mtu = parseCount(after(words, after(words, 'mtu') === 'lock' ? 'lock' : 'mtu'));
      const preferred = parseAddress(after(words, 'src') ?? '');
      const metric = parseCount(after(words, 'metric')) ?? 0;
      addRoute(node, {prefix, table, type, nextHops, source: preferred, metric, mtu, place}, source);
      return true;
    };
  },
};

function print(item: Json): string[] {
  const hop = (from: Json): string =>
    (from.via ? ` via inet6 ${objectOf(from.via).host}` : '') +
    printFields(from, {gateway: 'via', dev: 'dev', weight: 'weight'});
  const fields = {from: 'from', tos: 'tos', table: 'table', prefsrc: 'src', metric: 'metric', pref: 'pref', uid: 'uid'};
  const mtu = printFields(objectsOf(item.metrics)[0] ?? {}, {mtu: 'mtu'});
  const hops = objectsOf(item.nexthops).map(each => ` nexthop${hop(each)}`);
  return [`${item.type ?? 'unicast'} ${item.dst}${hop(item)}${printFields(item, fields)}${mtu}${hops.join('')}`];
}
