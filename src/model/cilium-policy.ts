// Policies as Cilium reads them: by the labels of identities. Undefined is an answer that they do not give.

import {type Address, inRange, type Prefix} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import {listOf} from '../base/words.ts';
import type {Pod} from './cluster.ts';
import {
  type Answer,
  every,
  isPort,
  type Labels,
  type NetworkPolicy,
  type PolicyDirection,
  type PolicyPeer,
  type PolicyPort,
  type Selector,
  selects,
  some,
} from './network-policy.ts';

export const POD_NAMESPACE = 'io.kubernetes.pod.namespace';
export const OF_NAMESPACE = 'io.cilium.k8s.namespace.labels.';

export type CiliumPeer =
  | {readonly labels: Selector}
  | {readonly block: Prefix; readonly except: readonly Prefix[]}
  /** A field such as `toFQDNs`, which only the agent can resolve. */
  | {readonly unread: string};

/** One rule of a policy object. */
export type CiliumRule = {
  /** `kind` is that of the object. A policy that was given to the agent itself has none, and may have no name. */
  readonly policy: {readonly kind?: string; readonly namespace?: string; readonly name?: string};
  readonly subject: Selector;
  readonly direction: PolicyDirection;
  readonly denies: boolean;
  /** It makes its subjects drop what no rule admits. */
  readonly isolates: boolean;
  /** None matches nobody. */
  readonly peers: readonly CiliumPeer[];
  /** None is every port, and undefined is some types of ICMP. */
  readonly ports: readonly PolicyPort[] | undefined;
  readonly place: Place;
};

/** Selectors match a key of any source, so only `reserved:` is kept. */
export const withoutSource = (key: string): string => key.replace(/^(?:k8s|any|container|unspec):/, '');

/** From `k8s:app=web` and `reserved:host`. */
export const labelsOfIdentity = (labels: readonly string[]): Labels =>
  Object.fromEntries(labels.map(label => /^([^=]*)=?(.*)/s.exec(withoutSource(label))?.slice(1) ?? []));

/** Cilium adds these to a pod's own. */
export const isDerived = (key: string): boolean => /^io\.(?:cilium\.k8s|kubernetes\.pod)\./.test(key);

/** `app=web, tier=front, namespace shop`, `remote-node`, `cidr:10.0.0.0/8` */
export function labelWords(labels: readonly string[], most = 4): string {
  const plain = labels.map(withoutSource);
  const namespace = plain.find(label => label.startsWith(`${POD_NAMESPACE}=`))?.split('=')[1];
  const ranges = plain.filter(label => label.startsWith('cidr:'));
  // Before 1.15 a range has a label for each range around it too.
  const narrowest = ranges.toSorted((a, b) => Number(a.split('/')[1]) - Number(b.split('/')[1])).at(-1);
  if (narrowest) return narrowest;
  const own = plain.filter(label => !isDerived(label)).map(label => label.replace(/^reserved:/, ''));
  return [listOf(own, most), namespace && `namespace ${namespace}`].filter(Boolean).join(', ');
}

export const inNamespace = (name: string): Selector => [{key: POD_NAMESPACE, operator: 'In', values: [name]}];
export const having = (key: string): Selector => [{key, operator: 'Exists', values: []}];

function peerOfKubernetes(peer: PolicyPeer, home: string): CiliumPeer {
  if ('block' in peer) return peer;
  const there = peer.namespaces?.map(part => ({...part, key: OF_NAMESPACE + part.key}));
  return {labels: [...peer.pods, ...(there ? [...there, ...having(POD_NAMESPACE)] : inNamespace(home))]};
}

export function rulesOfKubernetes(object: NetworkPolicy): CiliumRule[] {
  const {namespace, name, pods, place} = object;
  const policy = {kind: 'NetworkPolicy', namespace, name};
  const common = {policy, subject: [...pods, ...inNamespace(namespace)], denies: false, isolates: true, place};
  return (['ingress', 'egress'] as const).flatMap(direction =>
    object[direction]?.length === 0
      ? {...common, direction, peers: [], ports: []}
      : (object[direction] ?? []).map(({peers, ports}) => ({
          ...common,
          direction,
          peers: peers.length > 0 ? peers.map(peer => peerOfKubernetes(peer, namespace)) : [{labels: []}],
          ports,
        })),
  );
}

export type Party = {readonly address: Address; readonly labels?: Labels; readonly pod?: Pod};

/** Neither a pod nor a node, and so the only kind that a range of addresses selects. */
export const isWorld = (labels: Labels): boolean =>
  Object.keys(labels).some(key => /^(?:reserved:world|cidr:|fqdn:)/.test(key));

export const blockHolds = (peer: CiliumPeer, address: Address): boolean =>
  'block' in peer && inRange(peer.block, address) && !peer.except.some(range => inRange(range, address));

export const namesPeer = ({peers}: CiliumRule, {address, labels}: Party): Answer =>
  some(
    peers.map(peer => {
      if ('labels' in peer) return selects(peer.labels, labels);
      return 'unread' in peer ? undefined : blockHolds(peer, address) && labels && isWorld(labels);
    }),
  );

export type Call = {
  readonly protocol: number;
  readonly port: number | null;
  readonly client: Party;
  readonly server: Party;
};

export const namesPort = ({ports}: CiliumRule, call: Call): Answer =>
  ports ? ports.length === 0 || some(ports.map(port => isPort(port, call))) : call.port === null && undefined;

export const covers = (rule: CiliumRule, call: Call): Answer =>
  every([namesPeer(rule, rule.direction === 'ingress' ? call.client : call.server), namesPort(rule, call)]);
