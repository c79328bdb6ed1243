// Data planes that a daemon keeps. Their tools are where that daemon is, which is seldom on the node itself.
import type {Lent} from './command.ts';

export type AgentCommand = {
  /** With EACH in it and in `command`, it is run for each line that the probe printed. */
  readonly file: string;
  /** Plain words, for no shell. */
  readonly command: string;
  /** Run instead if that fails or prints nothing, as it may in another version. */
  readonly otherwise?: string;
  /** A pattern for JavaScript and `sed -E`, within a line. Of each match only the first group is kept. */
  readonly secret?: string;
  /** Some versions or modes lack it, so its failure is none. */
  readonly mayFail?: boolean;
};

export type Agent = Lent & {
  /** A node has the agent if it has one of these devices, or runs one of the `daemons`. */
  readonly devices: readonly string[];
  /** All commands run in the first place where this succeeds. */
  readonly probe: string;
  /** Another name for the probe's tool. */
  readonly formerly?: string;
  /** A label selector for pods that may answer for the whole cluster. It is no failure that a node has no such agent. */
  readonly central?: string;
  readonly commands: readonly AgentCommand[];
};

export const EACH = '{}';
/** To ovs-ofctl, a name with a colon is an address to connect to. */
export const PLAIN_NAME = '^[A-Za-z0-9_][A-Za-z0-9_.-]*$';
export const HIDDEN = 'hidden';
/** A command that fails after so long is taken to hang, and its agent is asked no more. */
export const HUNG_SECONDS = 25;

export const NOT_READ = {
  name: 'a name with such characters is not passed to a tool',
  hung: 'it stopped answering, and was asked no more',
} as const;

const cilium = (file: string, words: string, more?: Partial<AgentCommand>): AgentCommand => ({
  file: `cilium-${file}.txt`,
  command: `cilium-dbg ${words}`,
  ...more,
});

/** Not `policy get`, whose HTTP rules may hold the values of headers. */
const CILIUM: Agent = {
  devices: ['cilium_host'],
  daemons: ['cilium-agent'],
  lenders: ['cilium-agent'],
  // Cilium's installer is called `cilium` too, but has no such command.
  probe: 'cilium-dbg bpf endpoint list',
  formerly: 'cilium',
  commands: [
    cilium('bpf-ct-list', 'bpf ct list global', {otherwise: 'cilium-dbg bpf ct list'}),
    cilium('bpf-nat-list', 'bpf nat list', {mayFail: true}),
    cilium('bpf-lb-list', 'bpf lb list'),
    cilium('bpf-lb-backends', 'bpf lb list --backends'),
    cilium('bpf-lb-revnat', 'bpf lb list --revnat'),
    cilium('bpf-ipcache-list', 'bpf ipcache list'),
    cilium('bpf-endpoint-list', 'bpf endpoint list'),
    cilium('bpf-policy-get-n', 'bpf policy get --all -n'),
    cilium('bpf-tunnel-list', 'bpf tunnel list', {mayFail: true}),
    cilium('bpf-metrics-list', 'bpf metrics list'),
    cilium('status', 'status --verbose'),
    cilium('config', 'config --all', {secret: '^([^A-Za-z]*(etcd|consul)[.][^:]*: ).*'}),
    cilium('service-list', 'service list'),
    cilium('endpoint-list', 'endpoint list'),
    cilium('identity-list', 'identity list'),
  ],
};

/** Without it, these tools wait for a daemon for ever. */
const TIMEOUT = '--timeout=30';
/** The bridge picks the latest that it allows. Older ones cannot print all that a flow does. */
const VERSIONS = [10, 11, 12, 13, 14, 15].map(version => `OpenFlow${version}`).join(',');
/** An IPsec tunnel's pre-shared key is one of its options. */
const TUNNEL_KEY = '(psk=)("([^"\\\\]|\\\\.)*"|[^,}]*)';
const DATAPATHS = ['ovs-system', 'ovs-netdev'];

/** Never `ofproto/trace`, which can send the packet that it traces. */
const OPEN_VSWITCH: Agent = {
  devices: DATAPATHS,
  daemons: ['ovs-vswitchd'],
  lenders: ['ovs-daemons', 'openvswitch', 'antrea-ovs', 'ovn-controller', 'ovnkube-controller', 'ovnkube-node', 'sdn'],
  probe: `ovs-vsctl ${TIMEOUT} list-br`,
  commands: [
    {file: 'ovs-dpctl-dump-conntrack.txt', command: `ovs-appctl ${TIMEOUT} dpctl/dump-conntrack`},
    {file: 'ovs-vsctl-show.txt', command: `ovs-vsctl ${TIMEOUT} show`, secret: TUNNEL_KEY},
    {file: 'ovs-vsctl-list-interface.txt', command: `ovs-vsctl ${TIMEOUT} list Interface`, secret: TUNNEL_KEY},
    ...['dump-flows', 'dump-groups', 'dump-tlv-map', 'show'].map(what => ({
      file: `ovs-ofctl-${what}-${EACH}.txt`,
      command: `ovs-ofctl ${TIMEOUT} -O ${VERSIONS} ${what} ${EACH}`,
    })),
  ],
};

/** With interconnect each node has its own databases. Otherwise a few nodes share them, and a follower will do. */
function ovnDatabase(side: 'nb' | 'sb', commands: Record<string, string>): Agent {
  const tool = `ovn-${side}ctl ${TIMEOUT} --no-leader-only`;
  return {
    devices: DATAPATHS,
    daemons: ['ovn-northd', 'ovnkube', 'ovn-controller'],
    lenders: [`${side}db`, `${side}-ovsdb`, 'ovn-central'],
    central: 'app in (ovn-central,ovnkube-master)',
    probe: `${tool} --columns=_uuid list ${side.toUpperCase()}_Global`,
    commands: Object.entries(commands).map(([file, words]) => ({
      file: `ovn-${side}ctl-${file}.txt`,
      command: `${tool} ${words}`,
    })),
  };
}

const NORTHBOUND_TABLES = ['ACL', 'Load_Balancer', 'NAT', 'Address_Set', 'Port_Group', 'Logical_Switch'];

/** With what expires soonest first. */
export const AGENTS: readonly Agent[] = [
  CILIUM,
  OPEN_VSWITCH,
  ovnDatabase('sb', {'lflow-list': '--uuid lflow-list'}),
  ovnDatabase('nb', {
    show: 'show',
    ...Object.fromEntries(NORTHBOUND_TABLES.map(table => [`list-${table.toLowerCase()}`, `list ${table}`])),
  }),
];

/** `addresses` is the output of `ip addr`. */
export const hasDeviceOf = ({devices}: Agent, addresses: string): boolean =>
  new RegExp(`^\\d+: (${devices.join('|')})[:@]`, 'm').test(addresses);
