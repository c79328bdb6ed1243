// For each tool: what builds the first state, the dumps that show it, and a random command, which may well be wrong.

const LINKS = `sysctl -qw net.ipv6.conf.default.accept_dad=0 net.ipv4.conf.all.promote_secondaries=0 net.ipv4.conf.default.promote_secondaries=0
  ip link add e0 up type veth peer name p0; ip link set p0 up; ip link add e1 up type veth peer name p1; ip link set p1 up
  sysctl -qw net.ipv4.conf.e1.promote_secondaries=1
  ip addr add 10.0.0.1/24 dev e0; ip addr add 10.1.0.1/24 dev e1; ip addr add fd00::1/64 dev e0; ip addr add fd01::1/64 dev e1
  ip route add default via 10.0.0.9; ip route add 10.9.0.0/16 nexthop via 10.0.0.9 nexthop via 10.1.0.9
  ip route add fd09::/64 nexthop via fd00::9 nexthop via fd01::9; ip route add 10.8.0.0/24 via 10.1.0.9 src 10.0.0.1`;
const LINK_DUMPS = ['ip -d addr', 'ip -4 route show table all', 'ip -6 route show table all', 'ip neigh'];

const maybe = (dice, share, text) => (dice.percent(share) ? text : '');
const device = dice => dice.pick(['e0', 'e0', 'e0', 'e1', 'e1', 'e1', 'e7']);

function route(dice) {
  const six = dice.percent(30);
  const target = dice.pick(
    six
      ? ['default', 'fd09::/64', 'fd08::5', 'fd00::/64']
      : ['default', '10.9.0.0/16', '10.8/24', '10.7.0.5', '10.0.0.0/24', '10.7.0.5/24'],
  );
  const via = () =>
    `via ${dice.pick(six ? ['fd00::9', 'fd01::9', 'fd00::1', 'fd08::5', 'fe80::9'] : ['10.0.0.9', '10.1.0.9', '10.0.0.8', '10.7.0.5', '10.0.0.1'])}`;
  const way = dice.pick([
    via(),
    via(),
    `${via()} dev ${device(dice)}`,
    `dev ${device(dice)}`,
    '',
    `${via()} dev e1 onlink`,
  ]);
  const options = [
    maybe(dice, 20, `${dice.pick(['metric', 'met', 'priority'])} ${dice.pick([5, 1024])}`),
    maybe(dice, 15, `${dice.pick(['table', 'tab'])} ${dice.pick([7, 254])}`),
    maybe(dice, 10, `src ${dice.pick(six ? ['fd00::1', 'fd05::1'] : ['10.1.0.1', '10.5.0.1'])}`),
    maybe(dice, 8, 'proto static'),
  ].join(' ');
  const head = `ip ${maybe(dice, six ? 100 : 0, '-6')} ${dice.pick(['route', 'r', 'ro'])}`;
  if (dice.percent(3)) return `${head} flush ${dice.pick(['table 7', target, 'dev e1', 'cache'])}`;
  const verb = dice.pick(['add', 'a', 'add', 'del', 'delete', 'd', 'replace', 'rep', 'change', 'append', 'prepend']);
  if (dice.percent(12))
    return `${head} ${verb} ${dice.pick(['blackhole', 'unreachable', 'throw'])} ${target} ${options}`;
  if (dice.percent(8))
    return `${head} ${verb} ${target} ${options} nexthop ${six ? 'via fd00::7' : 'via 10.0.0.7'} weight 2 nexthop ${via()}`;
  return `${head} ${verb} ${target} ${way} ${options}`;
}

function routingRule(dice) {
  const six = dice.percent(25);
  const prefix = () => dice.pick(six ? ['fd00::/64', 'all'] : ['10.0.0.0/24', '10.1.0.1', 'all', 'fd00::1']);
  const selectors = dice.some(
    [`from ${prefix()}`, `to ${prefix()}`, 'fwmark 1', 'fwmark 0x2/0x2', 'iif e0', 'ipproto tcp dport 80', 'not', ''],
    2,
  );
  const action = dice.pick([
    'table 7',
    'lookup 7',
    'lookup main',
    'table 254 suppress_prefixlength 0',
    'prohibit',
    'goto 200',
    '',
  ]);
  const priority = maybe(dice, 60, `${dice.pick(['pref', 'prio', 'priority'])} ${dice.pick([100, 200, 300])}`);
  return `ip ${six ? '-6' : ''} ${dice.pick(['rule', 'ru'])} ${dice.pick(['add', 'a', 'del'])} ${selectors.join(' ')} ${action} ${priority}`;
}

function link(dice) {
  const address = dice.pick([
    '10.0.0.1/24',
    '10.0.0.2/24',
    '10.1.0.1/24',
    '10.1.0.2/24',
    '10.5.0.1',
    '10.6.0.1/30',
    'fd00::1/64',
    'fd00::2/64',
    'fd05::1/64',
  ]);
  const neighbour = `${dice.pick(['10.0.0.9', 'fd00::9'])} ${maybe(dice, 80, `lladdr 02:00:00:00:00:0${dice.below(3)}`)} dev ${device(dice)}`;
  const setting = dice.pick([
    'up',
    'up',
    'up',
    'down',
    'mtu 1400',
    'mtu 1000 up',
    'mtu 20',
    'address 02:00:00:00:01:01',
  ]);
  return dice.pick([
    `ip ${dice.pick(['link set', 'l s', 'link set dev'])} ${dice.pick([device(dice), device(dice), 'p0'])} ${setting}`,
    `ip ${dice.pick(['addr', 'a', 'address'])} ${dice.pick(['add', 'a', 'replace'])} ${address} dev ${device(dice)}`,
    `ip addr add ${address} dev ${device(dice)} ${maybe(dice, 20, 'noprefixroute')}`,
    `ip addr ${dice.percent(90) ? `del ${address}` : 'flush'} dev ${device(dice)}`,
    `ip ${dice.pick(['neigh', 'n'])} ${dice.pick(['add', 'replace', 'del'])} ${neighbour} ${maybe(dice, 20, 'nud permanent')}`,
    route(dice),
  ]);
}

const bridge = dice =>
  dice.pick([
    `ip link set ${device(dice)} ${dice.pick(['master br0', 'master br0', 'master br7', 'nomaster', 'mtu 1400'])}`,
    `bridge link set dev ${device(dice)} hairpin ${dice.pick(['on', 'off'])}`,
    `ip link set ${device(dice)} type bridge_slave hairpin on`,
    `ip link set dev ${dice.pick(['br0', 'e0'])} type bridge nf_call_iptables ${dice.below(2)}`,
  ]);

function nft(dice) {
  const table = dice.pick([...Array(12).fill('inet t'), 'ip u', 'u', 't']);
  const chain = () => dice.pick(['in', 'in', 'pre', 'post', 'a', 'a', 'b', 'c']);
  const host = () => dice.pick(['10.0.0.1', '10.0.0.2', '10.0.0.3', '10.1.0.0/24', '10.0.0.0/16', 'fd00::1']);
  const verdict = () => dice.pick(['accept', 'drop', `jump ${chain()}`, `goto ${chain()}`]);
  const match = dice.pick([
    `ip saddr ${host()}`,
    'tcp dport 80',
    'udp dport 53 tcp sport 1',
    'ip daddr @hosts',
    'ip saddr != @nets',
    'ip6 saddr @hosts',
    'tcp dport @hosts',
    'iif e7',
    'iifname e7',
    'ct state new',
    '',
  ]);
  const action = dice.pick([
    verdict(),
    verdict(),
    'counter drop',
    'drop counter',
    'masquerade',
    'dnat to 10.0.0.5',
    'dnat ip to 10.0.0.5:81',
    'ip daddr vmap @ways',
    'dnat ip to ip daddr map @moved',
    'reject with tcp reset',
  ]);
  const where = dice.pick([
    '',
    '',
    '',
    `index ${dice.below(3)}`,
    `${dice.pick(['handle', 'position'])} ${8 + dice.below(6)}`,
  ]);
  const hook = `type ${dice.pick(['filter', 'nat'])} hook ${dice.pick(['input', 'forward', 'prerouting'])} priority ${dice.pick([0, -100, 'filter + 5', -300])} ;`;
  const element = dice.pick([
    `hosts { ${host()} }`,
    `nets { ${host()} }`,
    `hosts { ${host()}, 10.0.0.4 }`,
    `ways { 10.0.0.${dice.below(2)} : ${verdict()} }`,
    `moved { 10.0.0.${dice.below(2)} : 10.2.0.${dice.below(2)} }`,
  ]);
  const rare = dice.pick([
    `add table ${table}`,
    'add table u',
    'delete table u',
    `flush table ${table}`,
    `create table ${table}`,
    'flush ruleset ip',
  ]);
  const set = dice.pick(['set $ hosts', 'set $ nets', 'map $ ways']).replace('$', table);
  return `nft '${dice.pick([
    ...Array(4).fill(
      `${dice.pick(['add rule', 'insert rule', 'rule'])} ${table} ${chain()} ${where} ${match} ${action}`,
    ),
    `${dice.pick(['delete', 'replace'])} rule ${table} ${chain()} handle ${8 + dice.below(6)}`.replace(
      /^replace.*/,
      `$& ${match} ${action}`,
    ),
    `${dice.pick(['add', 'add', 'create'])} chain ${table} ${chain()} ${dice.pick(['', '', `{ ${hook} }`, `{ ${hook} policy drop ; }`, '{ policy drop ; }'])}`,
    `${dice.pick(['delete', 'flush'])} ${dice.pick([`chain ${table} ${chain()}`, set])}`,
    ...Array(3).fill(`${dice.pick(['add', 'add', 'create', 'delete'])} element ${table} ${element}`),
    dice.percent(30)
      ? rare
      : `add set ${table} ${dice.pick(['hosts', 'nets'])} { type ipv4_addr ; ${dice.pick(['', 'flags interval ;', 'elements = { 10.0.0.7 }'])} }`,
  ])}'`;
}

function iptables(dice) {
  const table = dice.pick(['', '', '-t nat']);
  const chain = () => dice.pick(table ? ['PREROUTING', 'POSTROUTING', 'A', 'B'] : ['INPUT', 'FORWARD', 'A', 'B']);
  const match = dice.pick([
    '-s 10.0.0.1',
    '--source 10.0.0.5/24',
    '-d 10.0.0.1,10.0.0.2',
    '-p tcp --dport 80',
    '--dport 80',
    '-o e0',
    '-m set --match-set hosts src',
    '',
  ]);
  const rule = `${match} -j ${dice.pick(['ACCEPT', 'DROP', 'REJECT', 'A', 'B', 'MASQUERADE', 'DNAT --to 10.0.0.5'])}`;
  const number = 1 + dice.below(3);
  return `iptables-nft ${table} ${dice.pick([
    ...['-A', '--append', '-I', '-D', '-D', '-C'].map(verb => `${verb} ${chain()} ${rule}`),
    ...['-I', '-R'].map(verb => `${verb} ${chain()} ${number} ${rule}`),
    `-D ${chain()} ${number}`,
    `-P ${chain()} ${dice.pick(['ACCEPT', 'DROP'])}`,
    `-N ${dice.pick(['A', 'B'])}`,
    `${dice.pick(['-F', '-X'])} ${chain()}`,
    '-E A B',
  ])}`;
}

function ipset(dice) {
  const name = () => dice.pick(['hosts', 'hosts', 'nets', 'nets', 'ports', 'other']);
  const member = dice.pick([
    '10.0.0.1',
    '10.0.0.2',
    '10.0.0.1/32',
    '10.1.0.5/24',
    '10.1.0.0/24',
    'fd00::1',
    '0.0.0.0/0',
    '10.0.0.1,80',
    '10.0.0.1,tcp:80',
    '10.0.0.1,udp:53',
  ]);
  return `ipset ${dice.pick([
    ...['add', 'add', '-A', 'add', 'del', '-D'].map(verb => `${verb} ${name()} ${member}`),
    `${dice.pick(['create', '-N'])} ${name()} ${dice.pick(['hash:ip', 'hash:net', 'hash:ip,port', 'hash:ip family inet6'])}`,
    dice.pick([`flush ${name()}`, `destroy ${name()}`, `swap ${name()} ${name()}`]),
  ])} ${maybe(dice, 20, '-exist')}`;
}

function sysctl(dice) {
  const conf = `conf.${dice.pick(['all', 'default', 'e0', 'e1', 'e7'])}`;
  const name = dice.pick([
    'ipv4.ip_forward',
    `ipv4.${conf}.forwarding`,
    `ipv6.${conf}.forwarding`,
    `ipv4.${conf}.rp_filter`,
  ]);
  const value = dice.pick([0, 1, 1, 'yes']);
  return dice.percent(80)
    ? `sysctl -w net.${name}=${value}`
    : `echo ${value} > /proc/sys/net/${name.replaceAll('.', '/')}`;
}

const HOSTS = 'ipset create hosts hash:ip; ipset create nets hash:net; ipset create ports hash:ip,port';

export const TOOLS = {
  'ip route': {setup: LINKS, dumps: LINK_DUMPS, command: route},
  'ip rule': {setup: LINKS, dumps: ['ip -4 rule', 'ip -6 rule'], command: routingRule},
  'ip link, addr and neigh': {setup: LINKS, dumps: [...LINK_DUMPS, 'sysctl -a -r promote_secondaries'], command: link},
  bridge: {
    setup: `${LINKS}; ip link add br0 type bridge; ip link set p0 master br0`,
    dumps: ['ip -d addr'],
    command: bridge,
  },
  nft: {
    setup: `${LINKS}; nft 'table inet t {
      chain in { type filter hook input priority 0; tcp dport 22 accept; jump a; ip daddr vmap @ways; }
      chain pre { type nat hook prerouting priority -100; dnat ip to ip daddr map @moved; }
      chain post { type nat hook postrouting priority 100; }
      chain a { ip saddr @hosts drop; udp dport 53 accept; }
      set hosts { type ipv4_addr; elements = { 10.0.0.1, 10.0.0.2 }; }
      map ways { type ipv4_addr : verdict; }
      map moved { type ipv4_addr : ipv4_addr; }
    }'; nft 'add set inet t nets { type ipv4_addr; flags interval; }; add chain inet t b'`,
    dumps: ['ip addr', 'nft -a list ruleset'],
    command: nft,
  },
  iptables: {setup: `${HOSTS}; iptables-nft -N A`, dumps: ['iptables-nft-save', 'ipset save'], command: iptables},
  ipset: {
    setup: `${HOSTS}; iptables-nft -A INPUT -m set --match-set hosts src -j DROP`,
    dumps: ['iptables-nft-save', 'ipset save'],
    command: ipset,
  },
  sysctl: {setup: LINKS, dumps: ['ip addr', 'sysctl net.ipv4.ip_forward net.ipv4.conf net.ipv6.conf'], command: sysctl},
};
