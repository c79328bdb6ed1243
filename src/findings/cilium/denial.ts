// A packet that Cilium's policy denies, and what the policy objects say of it.

import {familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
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
import {IF_WANTED, type Terms} from '../advice/terms/terms.ts';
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

const SHOW_POLICIES = sh`kubectl get netpol,cnp,ccnp -A -o json`;

const oneOfEach = (rules: readonly CiliumRule[]): CiliumRule[] =>
  [...groupBy(rules, policyKey).values()].map(([first]) => first);

const nameOf = ({policy: {kind = 'policy', namespace, name}}: CiliumRule): string =>
  name ? `${kind} ${objectName({namespace, name})}` : "an unnamed policy of the agent's";

const named = (rules: readonly CiliumRule[]): string =>
  listOf(oneOfEach(rules).map(nameOf)).replace(/^[ap]/, first => first.toUpperCase());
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

function ofDenyRule(rules: readonly CiliumRule[] | undefined, call: Call): Terms {
  const denies = rules?.filter(rule => rule.denies) ?? [];
  const sure = denies.filter(rule => covers(rule, call));
  const found = sure.length > 0 ? sure : denies.filter(rule => covers(rule, call) !== false);
  const list = found[0] ? `${found[0].direction}Deny` : 'deny';
  const names = listOf(oneOfEach(found).map(rule => quoted(rule.policy.name ?? 'that policy')));
  return {
    told:
      found.length === 0
        ? ''
        : `${named(found)} ${sure.length > 0 ? verb(found, 'forbid') : 'may forbid'} it, by an ${list} rule.`,
    evidence: placesOf(found),
    fix: () =>
      found.length > 0
        ? `${IF_WANTED} narrow the ${list} rule of ${names}. No allow rule overrides a Deny. Other rules must then admit it.`
        : `No allow rule overrides a Deny. Add the output of ${SHOW_POLICIES} to see whose it is.`,
  };
}

/** What comes closest to admitting it. */
function nearMiss(rules: readonly CiliumRule[], call: Call, peer: Party): string {
  const allows = rules.filter(rule => !rule.denies);
  const onPort = allows.filter(rule => namesPort(rule, call) !== false);
  const isInside = peer.labels && !isWorld(peer.labels);
  if (isInside && onPort.some(({peers}) => peers.some(each => blockHolds(each, peer.address))))
    return ` A range there holds ${peer.address}, but in Cilium a range never matches a pod, and by default no node.`;
  const unread = new Set(onPort.flatMap(({peers}) => peers.flatMap(each => ('unread' in each ? each.unread : []))));
  if (unread.has('toFQDNs') && !isInside)
    return " A toFQDNs rule admits only the addresses that Cilium's DNS proxy has seen this pod look up.";
  return allows.some(rule => namesPeer(rule, peer) && namesPort(rule, call) === false)
    ? ' That peer is admitted on other ports.'
    : '';
}

export function inPolicyTerms(denial: Denial): Terms {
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
      told: `${named(admitting)} ${verb(admitting, 'admit')} it all the same.`,
      evidence: placesOf(admitting),
      fix: () =>
        `See whether the policies and the maps are of one moment. If so, Cilium has not applied it: look at its status, and at ${sh`cilium-dbg endpoint list`} and the log ${inAgent(node)}.`,
    };
  const fix = (): string => admitByPolicy(denial, own, peer, rules ?? []);
  if (rules?.length) {
    const lack = oneOfEach(rules).length > 1 ? 'none admits' : 'does not admit';
    const told = `${named(rules)} ${verb(rules, 'select')} the pod, and ${lack} this.${nearMiss(rules, call, peer)}`;
    return {told, fix, evidence: placesOf(rules)};
  }
  const {cilium} = topology.stateOf(node);
  const always = cilium && modeOf(cilium).enforcement;
  if (always?.value === 'always')
    return {
      told: 'Cilium enforces policy on all pods, whether or not one selects them.',
      fix,
      evidence: [always.place],
    };
  return {
    told: own.labels
      ? `No policy in the input selects the pod; ${SHOW_POLICIES} would show which does.`
      : `${sh`cilium-dbg identity list`} would show the labels, and with them which policies select the pod.`,
    fix,
  };
}
