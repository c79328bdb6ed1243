import type {Gap, Inspection, Particulars} from '../analysis/check/inspection.ts';
import {listOf} from '../base/words.ts';
import {isWithoutKubernetes} from '../findings/advice/owners.ts';
import {AGENT_DUMPS} from '../findings/cilium/agent.ts';
import {diagnoseState} from '../findings/diagnose-state.ts';
import {SWITCH_DUMPS} from '../findings/switch/flow-words.ts';
import type {AppliedChange} from '../input/evidence.ts';
import {type Cluster, objectName, requireState} from '../model/cluster.ts';
import {Topology} from '../model/topology/topology.ts';
import {type Finding, findingOf} from './finding.ts';

export type Audit = {
  /** Faults first. */
  findings: Finding[];
  /** What the input does not allow to be checked, on which nodes (none: on any), and what that would need. */
  unchecked: {what: string; needs: string; nodes: string[]}[];
  nodes: string[];
  services: number;
  /** The proposed commands that the state was changed by first. */
  changes?: readonly AppliedChange[];
};

const KUBECTL = '`kubectl get nodes,pods,svc,endpointslices -A -o json`';
const ALL_SERVICES = `the Services of all namespaces: ${KUBECTL}`;

/** What could not be checked, and what that needs. */
const gapWords = ({family, name}: Particulars): Record<Gap, [what: string, needs: string]> => ({
  fields: ['which endpoints a traffic policy, topology-aware routing or readiness leaves', KUBECTL],
  zone: ["that topology-aware routing keeps to the node's zone", "the node's labels: `kubectl get nodes -o json`"],
  'node name': ["which endpoints are the node's own", 'its name in Kubernetes: give its files as NAME=PATH'],
  'repeated endpoint': ['endpoints that are in two slices in different states', 'a second look once the slices agree'],
  version: ['endpoints that only another version than 1.34 would choose', "kube-proxy's version, which no dump shows"],
  rules: ['some Services', 'whole dumps: `iptables-save`, `ip6tables-save`, `nft list ruleset`, `ipvsadm -Ln`'],
  rival: ['an address and port that another Service has too, and may get', 'one Service for each'],
  copies: ['Services of which the input has differing copies', 'the objects of one moment only'],
  'other proxy': ['Services that a label keeps from kube-proxy', 'a look at the proxy that serves them'],
  endpoints: ['Services whose endpoints the input does not show in full', KUBECTL],
  'no address': ['node ports in a family in which the node has no address', 'such an address'],
  'userspace proxy': ['the endpoints that a userspace proxy picks', 'a capture, for `explain`'],
  services: ['Services against rules', KUBECTL],
  'no proxy': [
    `${family === 6 ? 'IPv6 ' : ''}Services against rules`,
    `\`ip${family === 6 ? '6' : ''}tables-save\`, \`nft list ruleset\` or \`ipvsadm -Ln\` with kube-proxy's rules: none here translates a Service, and what replaces kube-proxy, such as eBPF, is not read`,
  ],
  'all services': ['rules left over from deleted Services', ALL_SERVICES],
  ipsets: ["kube-proxy's ipsets", '`ipset save`'],
  'partial set': [`what ${name} lacks`, 'a whole `ipset save` with no unreadable line'],
  'stale members': ['stale ipset entries', ALL_SERVICES],
  'shared ranges': ['source ranges at an address that two Services have', 'one Service for each'],
  'hidden ranges': ['source ranges', KUBECTL],
  ranges: ['source ranges', 'whole dumps of all tables and ipsets'],
  settings: ['forwarding, bridge netfilter and the conntrack table', '`sysctl net`'],
  'pod MTU': ['the MTU of pods', '`ip -d addr`'],
  pods: ['routes and tunnels between pods', `the pods' addresses: ${KUBECTL}`],
  routes: ['routes and tunnels to other nodes', `\`ip ${family === 6 ? '-6 ' : ''}route show table all\``],
  'tunnel peers': ['the peers of tunnels and their MACs', '`ip neigh` and `bridge fdb`'],
  'way to pods': ['whether pods on other nodes can be reached', 'whole dumps of the routes and tunnels on the way'],
  flows: ['Services against flows', `a local pod whose packets get that far, and whole dumps: ${SWITCH_DUMPS}`],
  plugin: ['endpoints that differ by a hint or traffic policy', 'to know whether the network plugin heeds it'],
  switch: ['Services and all else that Open vSwitch handles', SWITCH_DUMPS],
  'denied pods': [
    'the way to pods that a flow shields, as for a network policy',
    '`hopline trace` from a client that it admits',
  ],
  'lb map': ["Services against Cilium's lb map", `${AGENT_DUMPS.lb[0]}, whole`],
  ipcache: ["Cilium's ipcache", `${AGENT_DUMPS.ipcache[0]}, whole`],
  'cilium endpoints': ["the ipcaches against the node's own pods", '`cilium-dbg endpoint list`'],
  diverted: ['Services that a local redirect or an L7 proxy takes over', 'a look at that policy or proxy'],
  filters: ['rules that drop packets or hide other rules', '`iptables-save` or `nft list ruleset`, whole'],
  'unread rules': [`the IPv${family} rules in ${name}`, 'its tool on the node, since no dump shows them'],
  unmodelled: [
    'what an eBPF program, a switch or another device that is not modelled does',
    'the tools of that data plane',
  ],
  windows: ['anything', 'a tool that reads the state of Windows'],
  'no dumps': ['anything', 'dumps from there'],
});

/** What is wrong in the saved state. Throws UserError if there is none of any node. */
export function auditOf(cluster: Cluster): Audit {
  requireState(cluster);
  const gaps = new Map<string, {words: [string, string]; nodes: Set<string>; services: Set<string>}>();
  const skip: Inspection['skip'] = (kind, node, {service, family, name} = {}) => {
    if ((kind === 'services' || kind === 'pods') && isWithoutKubernetes(cluster)) return;
    const key = `${kind} ${family} ${name}`;
    const gap = gaps.get(key) ?? {words: gapWords({family, name})[kind], nodes: new Set(), services: new Set()};
    gaps.set(key, gap);
    if (node) gap.nodes.add(node.name);
    if (service) gap.services.add(objectName(service));
  };
  return {
    findings: diagnoseState({topology: new Topology(cluster), cluster, skip}).map(findingOf),
    unchecked: [...gaps.values()].map(({words: [what, needs], nodes, services}) => ({
      what: services.size > 0 ? `${what} (${listOf([...services])})` : what,
      needs,
      nodes: [...nodes],
    })),
    nodes: [...cluster.nodes.keys()],
    services: cluster.objects.services.length,
  };
}
