import {AGENTS} from './agents.ts';
import {type Family, headed, type Lent, type StateCommand} from './command.ts';
import {ENGINES} from './engines.ts';

/** The warning with which iptables-nft tells of rules that it cannot print. It is kept as the dump's last line. */
export const LEGACY_WARNING = '# Warning: ip6?tables-legacy tables present';

/** `ipvsadm` would load the module on a node that has no use for it. */
const HAS_IPVS = 'test -e /proc/net/ip_vs';
/** For each module that a command would load, one of its functions. */
const MODULES = {
  conntrackNetlink: 'ctnetlink_dump_table',
  nftables: 'nft_do_chain',
  ipset: 'ip_set_test',
  xfrm: 'xfrm_user_rcv_msg',
  tcpDiag: 'tcp_diag_dump',
  udpDiag: 'udp_diag_dump',
} as const;
export const KERNEL_FUNCTIONS = Object.values(MODULES).join('|');

const CONNTRACK_FILE = '/proc/net/nf_conntrack';
const HAS_CONNTRACK_FILE = `test -e ${CONNTRACK_FILE}`;
const ASKS_CONNTRACK = `loaded ${MODULES.conntrackNetlink} && { command -v conntrack || ! ${HAS_CONNTRACK_FILE}; }`;
const HAS_SOCKET_DIAG = `loaded ${MODULES.tcpDiag} && loaded ${MODULES.udpDiag}`;
const HAS_IPV6 = 'test -e /proc/net/if_inet6';

const SETTINGS = [
  'ip_forward',
  'forwarding',
  '\\.rp_filter',
  'route_localnet',
  'accept_local',
  'src_valid_mark',
  'proxy_arp',
  'echo_ignore_all',
  'l3mdev_accept',
  'fwmark_',
  'fib_multipath_use_neigh',
  'accept_ra ',
  'disable_ipv6',
  'ip_local_port_range',
  'bridge-nf-call',
  'netfilter\\.nf_conntrack_',
  'ipv4\\.vs\\.',
];

const saveAll = (program: string, when: string): StateCommand => ({
  file: `${program}.txt`,
  command: `${program} -c`,
  when,
});

/** The kernel runs the rules of both back ends, whichever of them plain `iptables` stands for. */
function bothBackEnds(tool: string, legacyTables: string): StateCommand[] {
  const hasNft = `command -v ${tool}-nft-save`;
  // grep gives 2 if the list is there but only root may read it.
  const mayHaveLegacy = `test -e ${legacyTables} && { inside grep -q . ${legacyTables}; test $? != 1; }`;
  const plainIsLegacy = `! ${hasNft} && ${tool} --version | grep -qv nf_tables`;
  return [
    headed({...saveAll(`${tool}-nft-save`, hasNft), needs: MODULES.nftables}),
    saveAll(
      `${tool}-legacy-save`,
      `command -v ${tool}-legacy-save || { ${mayHaveLegacy} && ! { ${plainIsLegacy}; }; }`,
    ),
    headed(saveAll(`${tool}-save`, `! ${hasNft}`)),
  ];
}

const KERNEL_MESSAGES = 'martian|ll header|nf_conntrack: |bad checksum|TRACE: ';

/** Those who wrote a node's rules have tools that are new enough for them. */
const RULE_WRITERS = ['kube-proxy', 'kube-router', 'calico-node', 'cilium-agent'];
const OF_RULE_WRITERS: Lent = {lenders: RULE_WRITERS, daemons: RULE_WRITERS};

const CONNECTIONS: Family = {
  scope: 'namespace',
  tools: OF_RULE_WRITERS,
  commands: [
    {file: 'conntrack.txt', command: 'conntrack -L -f ipv4', when: ASKS_CONNTRACK},
    {file: 'conntrack6.txt', command: 'conntrack -L -f ipv6', when: `${ASKS_CONNTRACK} && ${HAS_IPV6}`},
    {file: 'conntrack-stats.txt', command: 'conntrack -S', when: ASKS_CONNTRACK},
    {file: 'ipvsadm-connections.txt', command: 'ipvsadm -Lnc', when: HAS_IPVS},
  ],
};

const STACK: Family = {
  scope: 'namespace',
  commands: [
    {
      file: 'nf_conntrack.txt',
      command: `cat ${CONNTRACK_FILE}`,
      when: `${HAS_CONNTRACK_FILE} && ! { ${ASKS_CONNTRACK}; }`,
    },
    {file: 'ip-neigh.txt', command: 'ip neigh'},
    {file: 'bridge-fdb.txt', command: 'bridge fdb'},
    {file: 'ip-addr.txt', command: 'ip -d addr'},
    // These only add detail, so it is no failure if the tool is missing, or is BusyBox's, which has no -V.
    {file: 'ip-link.txt', command: 'ip -s link', when: 'ip -V'},
    {file: 'tc-qdisc.txt', command: 'tc -s qdisc', when: 'tc -V'},
    {file: 'ss.txt', command: 'ss -tuanp', when: `ss -V && ${HAS_SOCKET_DIAG}`},
    // With this variable, ss reads /proc/net and does not ask the kernel.
    {file: 'ss.txt', command: 'env PROC_ROOT=/proc ss -tuanp', when: `ss -V && ! { ${HAS_SOCKET_DIAG}; }`},
    {file: 'ip-route.txt', command: 'ip -4 route show table all'},
    {file: 'ip-route6.txt', command: 'ip -6 route show table all', when: HAS_IPV6},
    {file: 'ip-rule.txt', command: 'ip -4 rule'},
    {file: 'ip-rule6.txt', command: 'ip -6 rule', when: HAS_IPV6},
    {file: 'ip_vs.txt', command: 'cat /proc/net/ip_vs', when: `${HAS_IPVS} && ! command -v ipvsadm`},
    headed({file: 'sysctl.txt', command: `sysctl net 2>/dev/null | grep -E "${SETTINGS.join('|')}"`}),
    {file: 'nstat.txt', command: 'nstat -as'},
  ],
};

const RULES: Family = {
  scope: 'namespace',
  tools: OF_RULE_WRITERS,
  commands: [
    ...bothBackEnds('iptables', '/proc/net/ip_tables_names'),
    ...bothBackEnds('ip6tables', '/proc/net/ip6_tables_names'),
    {file: 'nft.txt', command: 'nft list ruleset', needs: MODULES.nftables},
    {file: 'ipset.txt', command: 'ipset save', needs: MODULES.ipset},
    {file: 'ipvsadm.txt', command: 'ipvsadm -Ln', when: HAS_IPVS},
    {file: 'ipvsadm-timeouts.txt', command: 'ipvsadm -L --timeout', when: HAS_IPVS},
  ],
};

/** A WireGuard in user space has a socket instead of a kind of device, and `wg` would list it from every namespace. */
const HAS_WIREGUARD =
  'inside ip -d link | grep -q "^  *wireguard " || { test -z "$netns" && ls /var/run/wireguard | grep -q sock; }';
const HAS_XFRM = `ip -V && loaded ${MODULES.xfrm}`;

/** Never `wg show all dump` or `wg showconf`, nor `ip xfrm state` without `nokeys`, which an old `ip` refuses. */
const CIPHERS: Family = {
  scope: 'namespace',
  commands: [
    {file: 'wg-show.txt', command: 'wg show all', when: HAS_WIREGUARD},
    {file: 'xfrm-policy.txt', command: 'ip xfrm policy list', when: HAS_XFRM},
    {
      file: 'xfrm-state.txt',
      command: 'ip -s xfrm state list nokeys',
      when: `${HAS_XFRM} && inside ip xfrm state count | grep -q "count [1-9]"`,
    },
  ],
};

const MACHINE: Family = {
  scope: 'host',
  commands: [
    // ufw lists its chains to find out whether it is on, and that would make an empty filter table.
    {
      file: 'ufw-status.txt',
      command: 'ufw status verbose',
      when: 'command -v ufw && grep -q ^ENABLED=yes /etc/ufw/ufw.conf',
    },
    {
      file: 'firewall-cmd.txt',
      command: 'firewall-cmd --list-all-zones',
      when: 'command -v firewall-cmd && runs firewalld',
    },
    // Twice, because a pipeline hides that its first command failed.
    {file: 'dmesg.txt', command: `dmesg >/dev/null && dmesg | grep -E "${KERNEL_MESSAGES}" | tail -n 200`},
  ],
};

/** What `collect`, its printed script and `live` read from a node, with what expires soonest first. */
export const FAMILIES: readonly Family[] = [CONNECTIONS, STACK, RULES, CIPHERS, ENGINES, MACHINE];

export const familiesOf = (scope: Family['scope']): Family[] => FAMILIES.filter(family => family.scope === scope);

/** What to ask `list_daemons` for. */
export const DAEMONS = [...new Set([OF_RULE_WRITERS, ...AGENTS].flatMap(({daemons}) => daemons))].join('|');
