// A packet that Cilium's policy denies, and what the policy objects say of it.

import {familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import type {Drop} from '../../dataplane/drops.ts';
import type {Header} from '../../dataplane/walk.ts';
import {labelsOf} from '../../model/cilium/identities.ts';
import {modeOf} from '../../model/cilium/mode.ts';
import {policyKey, rulesSelecting} from '../../model/cilium/selecting.ts';
import {
  blockHolds,
  type Call,
  type CiliumRule,
  covers,
  isWorld,
  labelsOfIdentity,
  namesPeer,
  namesPort,
  type Party,
} from '../../model/cilium-policy.ts';
import {objectName} from '../../model/cluster.ts';
import type {PolicyDirection} from '../../model/network-policy.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {quoted, sh} from '../advice/command.ts';
import {IF_WANTED} from '../advice/terms/terms.ts';
import {admitByPolicy} from './admit.ts';
import {inAgent} from './agent.ts';

export type Denial = {
  readonly topology: Topology;
  readonly node: string;
  readonly header: Pick<Header, 'protocol' | 'src' | 'dst' | 'dport' | 'icmpType'>;
  readonly direction: PolicyDirection;
  /** The identities of the pod whose policy it is, and of the other end. */
  readonly own?: number;
  readonly peer?: number;
  readonly ownLabels?: readonly string[];
  /** The peer's identity came in the tunnel's header, and so says nothing of its address. */
  readonly byVni?: boolean;
  readonly isExplicit: boolean;
};

export type PolicyTerms = {
  /** Completes "Cilium drops the packet: …". */
  readonly because: string;
  readonly more?: string;
  readonly fix: () => string;
  readonly evidence?: readonly Place[];
};

const SHOW_POLICIES = sh`kubectl get netpol,cnp,ccnp -A -o json`;

const oneOfEach = (rules: readonly CiliumRule[]): CiliumRule[] =>
  [...groupBy(rules, policyKey).values()].map(([first]) => first);

const nameOf = ({policy: {kind = 'policy', namespace, name}}: CiliumRule): string =>
  name ? `${kind} ${objectName({namespace, name})}` : "an unnamed policy of the agent's";

const named = (rules: readonly CiliumRule[]): string => listOf(oneOfEach(rules).map(nameOf));
const verb = (rules: readonly CiliumRule[], plain: string): string =>
  oneOfEach(rules).length > 1 ? plain : `${plain}s`;
const placesOf = (rules: readonly CiliumRule[]): Place[] => oneOfEach(rules).map(({place}) => place);

function partiesOf({topology, node, header, direction, own, peer, ownLabels}: Denial): {own: Party; peer: Party} {
  const party = (address: string, id?: number, given?: readonly string[]): Party => {
    const labels = (id === undefined ? undefined : labelsOf(topology.cluster, node, id)) ?? given;
    return {address, pod: topology.podAt(address), labels: labels && labelsOfIdentity(labels)};
  };
  const [near, far] = direction === 'ingress' ? [header.dst, header.src] : [header.src, header.dst];
  return {own: party(near, own, ownLabels), peer: party(far, peer)};
}

function ofDenyRule(rules: readonly CiliumRule[] | undefined, call: Call): PolicyTerms {
  const denies = rules?.filter(rule => rule.denies) ?? [];
  const sure = denies.filter(rule => covers(rule, call));
  const found = sure.length > 0 ? sure : denies.filter(rule => covers(rule, call) !== false);
  if (found.length === 0)
    return {
      because: 'a deny rule forbids it',
      fix: () => `No allow rule overrides a Deny. Add the output of ${SHOW_POLICIES} to see whose it is.`,
    };
  const list = `${found[0].direction}Deny`;
  const names = listOf(oneOfEach(found).map(rule => quoted(rule.policy.name ?? 'unnamed')));
  return {
    because: `an ${list} rule of ${named(found)} ${sure.length > 0 ? 'forbids' : 'may be what forbids'} it`,
    evidence: placesOf(found),
    fix: () =>
      `${IF_WANTED} narrow the ${list} rule of ${names}. No allow rule overrides a Deny, and one must still admit it afterwards.`,
  };
}

/** What comes closest to admitting it. */
function nearMiss(rules: readonly CiliumRule[], call: Call, peer: Party): string {
  const allows = rules.filter(rule => !rule.denies);
  const onPort = allows.filter(rule => namesPort(rule, call) !== false);
  const isInside = peer.labels && !isWorld(peer.labels);
  if (isInside && onPort.some(({peers}) => peers.some(each => blockHolds(each, peer.address))))
    return `A range there holds ${peer.address}, but an ipBlock or CIDR never matches a pod, nor by default a node.`;
  const unread = new Set(onPort.flatMap(({peers}) => peers.flatMap(each => ('unread' in each ? each.unread : []))));
  if (unread.has('toFQDNs') && !isInside)
    return "A toFQDNs rule admits only the addresses that Cilium's DNS proxy has seen this pod look up.";
  return allows.some(rule => namesPeer(rule, peer) && namesPort(rule, call) === false)
    ? 'That peer is admitted on other ports.'
    : '';
}

export function inPolicyTerms(denial: Denial): PolicyTerms {
  const {topology, node, header, direction, isExplicit} = denial;
  const {own, peer} = partiesOf(denial);
  const [client, server] = direction === 'ingress' ? [peer, own] : [own, peer];
  // Where the tunnel says only "world", no range but that of all addresses selects the client.
  const anywhere = familyOf(header.dst) === 4 ? '0.0.0.0' : '::';
  const blind = denial.byVni && peer.labels && isWorld(peer.labels) ? {...peer, address: anywhere} : peer;
  const call = {protocol: header.protocol, port: header.dport, client: client === peer ? blind : client, server};
  const rules = own.labels && rulesSelecting(topology.cluster, node, own.labels, direction);
  if (isExplicit) return ofDenyRule(rules, call);

  const admitting = rules?.filter(rule => !rule.denies && covers(rule, call)) ?? [];
  if (admitting.length > 0)
    return {
      because: `${named(admitting)} ${verb(admitting, 'admit')} it, but not in the data plane`,
      evidence: placesOf(admitting),
      fix: () =>
        `See whether the policies and the drop are of one moment. If so, Cilium has not applied it: look at its status, and at ${sh`cilium-dbg endpoint list`} and the log ${inAgent(node)}.`,
    };
  const fix = (): string => admitByPolicy(denial, own, peer, rules ?? []);
  if (rules?.length) {
    const lack = oneOfEach(rules).length > 1 ? 'none admits' : 'does not admit';
    const because = `${named(rules)} ${verb(rules, 'select')} the pod, and ${lack} this`;
    return {because, more: nearMiss(rules, call, peer), fix, evidence: placesOf(rules)};
  }
  const {cilium} = topology.stateOf(node);
  const always = cilium && modeOf(cilium).enforcement;
  const because = 'no policy admits this';
  if (always?.value === 'always')
    return {
      because,
      more: 'Policy is enforced on all pods, whether or not one selects them.',
      fix,
      evidence: [always.place],
    };
  const more = own.labels
    ? `No policy in the input selects the pod; ${SHOW_POLICIES} would show which does.`
    : `${sh`cilium-dbg identity list`} would show the labels, and with them which policies select the pod.`;
  return {because, more, fix};
}

/** A policy would have let an outside client in, had the packet still come from its address. */
export function admitsByRange(topology: Topology, node: string, drop: Drop<'cilium-policy'>, address: string): boolean {
  const {direction, endpoint, row, packet} = drop;
  const labels = labelsOf(topology.cluster, node, endpoint.identity ?? 0) ?? endpoint.labels;
  if (direction !== 'ingress' || row || !labels || topology.homeOf(address)) return false;
  const server = {address: packet.dst, pod: topology.podAt(packet.dst)};
  const call = {protocol: packet.protocol, port: packet.dport, client: {address}, server};
  return !!rulesSelecting(topology.cluster, node, labelsOfIdentity(labels), direction)?.some(
    rule => !rule.denies && namesPort(rule, call) && rule.peers.some(peer => blockHolds(peer, address)),
  );
}
