// ip route and ip route get, also with -d, -o and -j.
import {familyOf, parseAddress, parsePrefix} from '../../base/address.ts';
import type {NextHop} from '../../model/node.ts';
import {ADDRESS, dialect, ipCommand, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, objectsOf, printFields, textsOf} from '../json.ts';
import {readDscp} from '../rules/names.ts';
import {Unreadable} from '../rules/steps.ts';
import {after, byWord, parseCount, wordsOf} from '../words.ts';
import {addRoute, areAllRoutes, doubtRoutes, knowRoutes} from './routes.ts';

const DEAD_ENDS = 'blackhole|unreachable|prohibit|throw';
const TYPES = `unicast|local|broadcast|multicast|anycast|${DEAD_ENDS}`;
const IS_TYPE = new RegExp(`^(?:${TYPES})$`);
const TARGET = String.raw`(?:default|${ADDRESS}(?:/\d+)?)`;
const NOT_A_NEIGHBOUR = String.raw`(?!dev \S+\s+(?:lladdr|router|proxy|used|ref|[A-Z]{4}))`;
const TABLE_NAMES = byWord({253: 'default', 254: 'main', 255: 'local'});

export const tableName = (text: string): string => TABLE_NAMES.get(text) ?? text;

const PREFERENCES = byWord({high: 1, low: -1});
/** A lightweight tunnel has a `src`, a `tos` and even a `via` of its own, which are not the route's. */
const ENCAP_OPTIONS = /(?<= encap \S+) .*?(?= via (?:inet6? )?[\da-f]*[.:]| dev |$)/;

/** A number or a DSCP class, as `ip` prints them. Undefined for a name of the node's own. */
export function parseTos(text: string): number | undefined {
  try {
    return parseCount(text) ?? readDscp(text);
  } catch (error) {
    if (error instanceof Unreadable) return undefined;
    throw error;
  }
}

/** Only `ip -d` prints the default, `boot`. */
export const makerOf = (words: readonly string[]): string | undefined =>
  after(words, 'proto')?.replace(/^boot$/, '') || undefined;

const ROUTE = startsWithAny(
  String.raw`(?:(?:${TYPES}) )?${TARGET}\s+${NOT_A_NEIGHBOUR}(?:via|dev|proto|from|tos|nhid|encap|table|metric|scope) `,
  String.raw`(?:${DEAD_ENDS}) ${TARGET}(?:\s|$)`,
  'nexthop (?:via|dev) ',
);
const BARE_PREFIX = /^(?:default|[\da-f.:]+\/\d+)$/;

/** A route with several next hops may have nothing but its prefix on its first line. */
export const leadsHops = (line: string, next = ''): boolean =>
  (/^\s*nexthop /.test(next) || line.includes('\\\tnexthop ')) && BARE_PREFIX.test(line.split(' ', 1)[0]);

export const ipRoute = dialect({
  name: 'ip route',
  claims: ROUTE,
  printedBy: ipCommand('r|ro|rou|rout|route'),
  details: /^\s*cache(?:\s*$| +(?:<|expires|mtu|iif|users))/,
  remnant:
    /^(?:[a-z]+ )?(?:<[^>]*>\S*|(?![A-Z][a-z]+ )\S*[^\sa-z]\S*|default) (?:via .*dev|dev|via) \S+(?:$| [a-z]+(?: |$))|^(?:dev|proto|scope|src|metric) \S/,
  runOn: /^(?!.*nexthop).* dev .* dev /,
  // Many devices and tables have a route to the same place.
  mark: /^(?:.* table .*|(?:fe80|ff00|nexthop).*|(?:[a-z]+ (?=\d))?\S+)/,
  grammar: {isWhole: head => ROUTE.test(head) || BARE_PREFIX.test(head)},
  isWhole: areAllRoutes,
  json: {claims: item => 'dst' in item && !('state' in item || 'priority' in item || 'mac' in item), print},
  doubt: doubtRoutes,
  open(node, source) {
    const command = wordsOf(source.command.split(' | ')[0]);
    const vrf = after(command, 'vrf');
    const vrfTable = vrf && (node.interfaces.get(vrf)?.vrfTable ?? vrf);
    const asked = tableName(vrfTable ?? after(command, 'table') ?? after(command, 't') ?? 'main');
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
      const weight = parseCount(after(words, 'weight')) ?? 1;
      const [dead, linkDown] = ['dead', 'linkdown'].map(flag => words.includes(flag) || undefined);
      if (via || device) nextHops.push({via, device, weight, dead, linkDown, encap: after(words, 'encap')});
      return true;
    }

    return (line, place) => {
      if (line.startsWith('cache')) return true;
      const [words, ...hops] = line
        .split(/(?:^|\s)nexthop /)
        .map(part => wordsOf(` ${part}`.replace(ENCAP_OPTIONS, '').trim()));
      if (words[0] === '') return hops.every(readHop);
      const type = IS_TYPE.test(words[0]) ? (words.shift() as string) : 'unicast';
      const gateway = after(words, 'via');
      const from = isLookup ? undefined : parsePrefix(after(words, 'from') ?? '');
      if (words[0] !== 'default') isIpv6 = words[0]?.includes(':');
      else if (gateway) isIpv6 = gateway.includes(':');
      else isIpv6 ||= words.includes('pref') || from !== undefined;
      const prefix = parsePrefix(words[0] === 'default' ? (isIpv6 ? '::/0' : '0.0.0.0/0') : (words[0] ?? ''));
      nextHops = prefix && [];
      if (!prefix || !nextHops || ![words, ...hops].every(readHop)) return false;
      const tosText = isLookup ? undefined : after(words, 'tos');
      const tos = tosText === undefined ? undefined : parseTos(tosText);
      if (tosText && tos === undefined) return `"${tosText}" is a name, not a type of service; run ip with -N`;
      const isOfLocalTable =
        /^(?:local|broadcast|anycast)$/.test(type) && !command.includes('table') && words.includes('kernel');
      const table = tableName(after(words, 'table') ?? (isOfLocalTable ? 'local' : asked === 'all' ? 'main' : asked));
      sawTables.add(table);
      if (whole && sawTables.has('main')) knowRoutes(node, sawTables.has('local') ? 'all' : 'main');
      const showsAll = asked === 'all' || (sawTables.has('main') && sawTables.has('local'));
      if (whole && showsAll) node.wholeRouteTables.add(`${familyOf(prefix.address)} all`);
      const mtu = parseCount(after(words, after(words, 'mtu') === 'lock' ? 'lock' : 'mtu'));
      const preferred = parseAddress(after(words, 'src') ?? '');
      const metric = parseCount(after(words, 'metric')) ?? 0;
      const preference = PREFERENCES.get(after(words, 'pref') ?? '');
      const choice = {
        protocol: makerOf(words),
        preference,
        from: from?.address === '::' ? undefined : from,
        tos,
      };
      addRoute(node, {prefix, table, type, nextHops, source: preferred, metric, mtu, place, ...choice}, source, whole);
      return true;
    };
  },
});

function print(item: Json): string[] {
  const hop = (from: Json): string =>
    (from.encap ? ` encap ${objectOf(from.encap).encap_type ?? from.encap}` : '') +
    (from.via ? ` via inet6 ${objectOf(from.via).host}` : '') +
    printFields(from, 'gateway:via dev weight') +
    textsOf(from.flags)
      .map(flag => ` ${flag}`)
      .join('');
  // Some versions give the tunnel's `dst` under the same key as the route's, which is then lost.
  const dst = /^(?:ip6?|mpls)$/.test(String(item.encap)) ? '?.?' : item.dst;
  const fields = printFields(item, 'from tos table protocol:proto prefsrc:src metric pref uid');
  const mtu = printFields(objectsOf(item.metrics)[0] ?? {}, 'mtu');
  const hops = objectsOf(item.nexthops).map(each => ` nexthop${hop(each)}`);
  return [`${item.type ?? 'unicast'} ${dst}${hop(item)}${fields}${mtu}${hops.join('')}`];
}
