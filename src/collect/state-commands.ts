/** A shell command that prints part of a node's state and changes nothing. */
export type StateCommand = {
  readonly file: string;
  readonly command: string;
  /** A shell test. Where it fails, the command does not apply, which is no failure. */
  readonly when?: string;
  /** A first line that names the command, so that a table which the output lacks is known to be empty. */
  readonly heading?: string;
};

/** `ipvsadm` would load the module on a node that has no use for it. */
const HAS_IPVS = 'test -e /proc/net/ip_vs';
const HAS_IPV6 = 'test -e /proc/net/if_inet6';

const SETTINGS = [
  'ip_forward',
  '\\.forwarding',
  '\\.rp_filter',
  'route_localnet',
  'accept_local',
  'src_valid_mark',
  'proxy_arp ',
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
const bothBackEnds = (tool: string): StateCommand[] => [
  headed(saveAll(`${tool}-nft-save`, `command -v ${tool}-nft-save`)),
  saveAll(`${tool}-legacy-save`, `command -v ${tool}-legacy-save`),
  headed(saveAll(`${tool}-save`, `! command -v ${tool}-nft-save`)),
];

/** What `collect`, its printed script and `live` read from a node, with what expires soonest first. */
export const STATE_COMMANDS: readonly StateCommand[] = [
  {file: 'conntrack.txt', command: 'conntrack -L -f ipv4'},
  {file: 'conntrack6.txt', command: 'conntrack -L -f ipv6', when: HAS_IPV6},
  {file: 'ipvsadm-connections.txt', command: 'ipvsadm -Lnc', when: HAS_IPVS},
  {file: 'ip-neigh.txt', command: 'ip neigh'},
  {file: 'bridge-fdb.txt', command: 'bridge fdb'},
  {file: 'ip-addr.txt', command: 'ip -d addr'},
  {file: 'ip-route.txt', command: 'ip -4 route show table all'},
  {file: 'ip-route6.txt', command: 'ip -6 route show table all', when: HAS_IPV6},
  {file: 'ip-rule.txt', command: 'ip -4 rule'},
  {file: 'ip-rule6.txt', command: 'ip -6 rule', when: HAS_IPV6},
  ...bothBackEnds('iptables'),
  ...bothBackEnds('ip6tables'),
  {file: 'nft.txt', command: 'nft list ruleset'},
  {file: 'ipset.txt', command: 'ipset save'},
  {file: 'ipvsadm.txt', command: 'ipvsadm -Ln', when: HAS_IPVS},
  {file: 'ipvsadm-timeouts.txt', command: 'ipvsadm -L --timeout', when: HAS_IPVS},
  {file: 'sysctl.txt', command: `sysctl net 2>/dev/null | grep -E "${SETTINGS.join('|')}"`},
  {file: 'conntrack-stats.txt', command: 'conntrack -S'},
  {file: 'nstat.txt', command: 'nstat -as'},
  {file: 'dmesg.txt', command: 'dmesg | grep -E "martian|ll header|nf_conntrack: |bad checksum|TRACE: " | tail -n 200'},
];
