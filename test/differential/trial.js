import {execFile} from 'node:child_process';
import {existsSync} from 'node:fs';
import {fileURLToPath} from 'node:url';
import {promisify} from 'node:util';
import {lacking} from '../support/namespaces.js';
import {diceOf} from './dice.js';
import {INTERFACES, linksAndRoutes, networkOf, OWN_TTL, PROXY_PORT, randomFlow} from './network.js';
import {randomIpsets} from './random-ipsets.js';
import {randomTable, TABLES} from './random-iptables.js';
import {randomNftTable} from './random-nftables.js';
import {SCENES} from './scenes.js';

const FLOWS = 30;
export const HAS_BRIDGE_NETFILTER = existsSync('/proc/sys/net/bridge');

/**
 * Keeps the kernel's own answers (resets, ICMP errors, MLD) from the rules under test, and makes it track connections even
 * if none of those rules asks for that.
 */
const SILENCER = [
  'table inet silencer {',
  `chain out { type filter hook output priority -1000; ip ttl != ${OWN_TTL} drop; ip6 hoplimit != ${OWN_TTL} drop; ct state new; }`,
  '}',
];

const feed = (command, lines) => `${command} <<'END'\n${lines.join('\n')}\nEND`;

/** A random router and the flows to send through it. The same seed gives the same trial. */
export function planTrial(seed, flows = FLOWS) {
  const dice = diceOf(seed);
  const net = networkOf(dice.pick([4, 4, 6]));
  const [ip, iptables] = net.family === 4 ? ['ip', 'iptables'] : ['ip -6', 'ip6tables'];
  const kind = dice.pick(['iptables', 'iptables', 'nftables', 'nftables', 'both']);
  const sceneName = dice.pick(['plain', 'plain', HAS_BRIDGE_NETFILTER ? 'bridge' : 'plain', 'vxlan']);
  const scene = SCENES[sceneName]({dice, net});
  const common = {
    dice,
    net,
    untracks: dice.percent(15),
    zones: dice.percent(20),
    proxies: sceneName === 'plain' && dice.percent(30),
    // Without checksum offload, a change to the IPv6 header after conntrack makes UDP reject the tunnel packet.
    editsHeaders: net.family === 4 || !scene.tunnel,
    iptablesOnly: kind === 'iptables',
  };
  // Each table is in one back end only: no dump shows which of two would run first.
  const backends = dice.some(['nft', 'legacy'], 2);
  const tables = Object.keys(TABLES)
    .filter(() => kind !== 'nftables' && dice.percent(85))
    .map(name => ({name, tool: `${iptables}-${dice.pick(backends)}`}));
  const tools = [...new Set(tables.map(table => table.tool))];
  const nftFamily = dice.pick(['inet', net.family === 4 ? 'ip' : 'ip6']);
  const settings = [
    'net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 net.ipv4.conf.default.rp_filter=0',
    `net.ipv${net.family}.conf.default.ignore_routes_with_linkdown=${dice.below(2)}`,
    `net.ipv4.conf.all.route_localnet=${Number(dice.percent(30))}`,
    ...['all', ...INTERFACES].map(name => `net.ipv4.conf.${name}.rp_filter=${dice.percent(8) ? dice.pick([1, 2]) : 0}`),
  ];
  const setup = [
    feed('nft -f -', SILENCER),
    ...scene.before,
    `sysctl -qw ${settings.join(' ')}`,
    feed(`${ip} -batch -`, linksAndRoutes(common)),
    ...scene.after,
    ...(tools.length > 0 ? [feed('ipset restore -exist', randomIpsets(dice, net))] : []),
    ...tools.map(tool =>
      feed(
        `${tool}-restore -w`,
        tables.flatMap(table => (table.tool === tool ? randomTable(common, table.name) : [])),
      ),
    ),
    ...(kind === 'iptables' ? [] : [feed('nft -f -', randomNftTable(common, nftFamily))]),
  ];
  const listing = dice.pick([undefined, undefined, '-S -v', '-nvxL', '-L -nv --line-numbers']);
  const commands = [
    ...(listing
      ? tables.map(({name, tool}) => `${tool} -w -t ${name} ${listing}`)
      : tools.map(tool => `${tool}-save -c`)),
    `ipset ${dice.pick(['save', 'list'])}`,
    `nft ${dice.pick(['', '', '-n ', '-a '])}list ruleset`,
    'ip -d addr',
    `${ip} route show table all`,
    `${ip} rule`,
    'ip neigh',
    'bridge fdb',
    "sysctl -a -r 'rp_filter|forward|localnet|accept_local|src_valid|bridge-nf|osrelease'",
  ];
  return {
    family: net.family,
    scene: sceneName,
    tuns: scene.tuns,
    bridge: scene.bridge,
    tunnel: scene.tunnel,
    own: [...net.own, net.host(5, 1), net.host(6, 1), '127.0.0.1', '::1'],
    ownTtl: OWN_TTL,
    proxyPort: PROXY_PORT,
    // The model knows of the first packet only: not that conntrack missed the answer, nor of an earlier tunnel packet.
    turns: common.untracks || common.zones || scene.hidesPackets || scene.tunnel ? 2 : 3,
    flows: Array.from({length: flows}, () => randomFlow(dice, net, scene.entrances)),
    setup: setup.join('\n'),
    dump: [...commands.map(each => `echo "root@router:~# ${each}"; ${each}`)].join('\n'),
  };
}

/** Why trials cannot be played here, or false. */
export const obstacle = () =>
  lacking('python3', 'bridge', 'nft', 'ipset', 'iptables-nft', 'iptables-legacy', 'sysctl') ||
  (!existsSync('/dev/net/tun') && 'needs /dev/net/tun');

/** Plays the trial in a new network namespace. Returns each flow's packets, and a terminal log of the router's state. */
export async function playTrial(trial) {
  const router = fileURLToPath(new URL('router.py', import.meta.url));
  const running = promisify(execFile)('unshare', ['-n', 'python3', '-S', router], {maxBuffer: 2 ** 26});
  running.child.stdin.end(JSON.stringify(trial));
  return {...JSON.parse((await running).stdout), tunnel: trial.tunnel};
}
