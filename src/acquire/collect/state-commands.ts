/** A shell command that prints part of a node's state and changes nothing. */
export type StateCommand = {
  readonly file: string;
  readonly command: string;
  /** A shell test. Where it fails, the command does not apply, which is no failure. */
  readonly when?: string;
  /** A first line that names the command, so that a table or setting which the output lacks is known to be absent. */
  readonly heading?: string;
};

export const toolOf = (command: string): string => command.split(' ')[0];

/** The warning with which iptables-nft tells of rules that it cannot print. It is kept as the dump's last line. */
export const LEGACY_WARNING = '# Warning: ip6?tables-legacy tables present';

/** `ipvsadm` would load the module on a node that has no use for it. */
const HAS_IPVS = 'test -e /proc/net/ip_vs';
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

const headed = (dump: StateCommand): StateCommand => ({...dump, heading: `# ${dump.command}`});

/** The kernel runs the rules of both back ends, whichever of them plain `iptables` stands for. */
function bothBackEnds(tool: string, legacyTables: string): StateCommand[] {
  const hasNft = `command -v ${tool}-nft-save`;
  // grep gives 2 if the list is there but only root may read it.
  const mayHaveLegacy = `test -e ${legacyTables} && { grep -q . ${legacyTables}; test $? != 1; }`;
  const plainIsLegacy = `! ${hasNft} && ${tool} --version | grep -qv nf_tables`;
  return [
    headed(saveAll(`${tool}-nft-save`, hasNft)),
    saveAll(
      `${tool}-legacy-save`,
      `command -v ${tool}-legacy-save || { ${mayHaveLegacy} && ! { ${plainIsLegacy}; }; }`,
    ),
    headed(saveAll(`${tool}-save`, `! ${hasNft}`)),
  ];
}

const KERNEL_MESSAGES = 'martian|ll header|nf_conntrack: |bad checksum|TRACE: ';

/** What `collect`, its printed script and `live` read from a node, with what expires soonest first. */
export const STATE_COMMANDS: readonly StateCommand[] = [
  {file: 'conntrack.txt', command: 'conntrack -L -f ipv4'},
  {file: 'conntrack6.txt', command: 'conntrack -L -f ipv6', when: HAS_IPV6},
  {file: 'ipvsadm-connections.txt', command: 'ipvsadm -Lnc', when: HAS_IPVS},
  {file: 'ip-neigh.txt', command: 'ip neigh'},
  {file: 'bridge-fdb.txt', command: 'bridge fdb'},
  {file: 'ip-addr.txt', command: 'ip -d addr'},
  // These three only add detail, so it is no failure if the tool is missing, or is BusyBox's, which has no -V.
  {file: 'ip-link.txt', command: 'ip -s link', when: 'ip -V'},
  {file: 'tc-qdisc.txt', command: 'tc -s qdisc', when: 'tc -V'},
  {file: 'ss.txt', command: 'ss -tuanp', when: 'ss -V'},
  {file: 'ip-route.txt', command: 'ip -4 route show table all'},
  {file: 'ip-route6.txt', command: 'ip -6 route show table all', when: HAS_IPV6},
  {file: 'ip-rule.txt', command: 'ip -4 rule'},
  {file: 'ip-rule6.txt', command: 'ip -6 rule', when: HAS_IPV6},
  ...bothBackEnds('iptables', '/proc/net/ip_tables_names'),
  ...bothBackEnds('ip6tables', '/proc/net/ip6_tables_names'),
  {file: 'nft.txt', command: 'nft list ruleset'},
  {file: 'ipset.txt', command: 'ipset save'},
  {file: 'ipvsadm.txt', command: 'ipvsadm -Ln', when: HAS_IPVS},
  {file: 'ip_vs.txt', command: 'cat /proc/net/ip_vs', when: `${HAS_IPVS} && ! command -v ipvsadm`},
  {file: 'ipvsadm-timeouts.txt', command: 'ipvsadm -L --timeout', when: HAS_IPVS},
  headed({file: 'sysctl.txt', command: `sysctl net 2>/dev/null | grep -E "${SETTINGS.join('|')}"`}),
  {file: 'conntrack-stats.txt', command: 'conntrack -S'},
  {file: 'nstat.txt', command: 'nstat -as'},
  // Twice, because a pipeline hides that its first command failed.
  {file: 'dmesg.txt', command: `dmesg >/dev/null && dmesg | grep -E "${KERNEL_MESSAGES}" | tail -n 200`},
];
