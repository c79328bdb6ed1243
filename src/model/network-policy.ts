// Kubernetes NetworkPolicy objects, whoever enforces them. Undefined is an answer that the objects do not give.

import {type Address, inRange, type Prefix} from '../base/address.ts';
import {groupBy, memo} from '../base/maps.ts';
import type {Place} from '../base/problem.ts';
import type {KubeObjects, Pod} from './cluster.ts';

export type Labels = Readonly<Record<string, unknown>>;

/** All must hold, so an empty one selects everything. `operator` is `In`, `NotIn`, `Exists` or `DoesNotExist`. */
export type Selector = readonly {readonly key: string; readonly operator: string; readonly values: readonly string[]}[];

export type PolicyDirection = 'ingress' | 'egress';

/** Without `namespaces`, the pods are those of the policy's own. */
export type PolicyPeer =
  | {readonly pods: Selector; readonly namespaces?: Selector}
  | {readonly block: Prefix; readonly except: readonly Prefix[]};

/** No `port` is every port, and a name is that of a port of the server's pod. */
export type PolicyPort = {readonly protocol: number; readonly port?: number | string; readonly lastPort?: number};

/** An empty list admits all. */
export type PolicyRule = {readonly peers: readonly PolicyPeer[]; readonly ports: readonly PolicyPort[]};

/** It isolates its pods in each direction that it has a list for, even an empty one. */
export type NetworkPolicy = {
  readonly namespace: string;
  readonly name: string;
  readonly pods: Selector;
  readonly place: Place;
} & {readonly [Direction in PolicyDirection]?: readonly PolicyRule[]};

export type KubeNamespace = {readonly name: string; readonly labels?: Labels};

/** The first packet of a connection, after the NAT of any Service. */
export type PolicyFlow = {
  readonly protocol: number;
  readonly port: number | null;
  readonly client: {readonly address: Address; readonly pod?: Pod};
  readonly server: {readonly address: Address; readonly pod?: Pod};
};

export type Answer = boolean | undefined;

/** The API server gives every namespace this label. */
export const NAMESPACE_NAME = 'kubernetes.io/metadata.name';

export const every = (answers: readonly Answer[]): Answer =>
  answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
export const some = (answers: readonly Answer[]): Answer =>
  answers.includes(true) ? true : answers.includes(undefined) ? undefined : false;

export function selects(selector: Selector, labels: Labels | undefined): Answer {
  return every(
    selector.map(({key, operator, values}) => {
      if (!labels) return undefined;
      const has = Object.hasOwn(labels, key);
      if (operator === 'Exists' || operator === 'DoesNotExist') return has === (operator === 'Exists');
      return (has && values.includes(`${labels[key]}`)) === (operator === 'In');
    }),
  );
}

const policiesByNamespace = memo(({policies = []}: KubeObjects) => groupBy(policies, ({namespace}) => namespace));

/** Those that isolate the pod in that direction. */
export function policiesSelecting(
  objects: KubeObjects,
  pod: Pod,
  direction: PolicyDirection,
): NetworkPolicy[] | undefined {
  if (!objects.policies || pod.namespace === undefined) return undefined;
  const near = (policiesByNamespace(objects).get(pod.namespace) ?? []).filter(policy => policy[direction]);
  const answers = near.map(policy => selects(policy.pods, pod.labels));
  return answers.includes(undefined) ? undefined : near.filter((_, index) => answers[index]);
}

function selectsNamespace({namespaces}: KubeObjects, selector: Selector, name: string): Answer {
  const labels = namespaces?.find(each => each.name === name)?.labels;
  const named = {...labels, [NAMESPACE_NAME]: name};
  return every(selector.map(part => selects([part], labels || part.key === NAMESPACE_NAME ? named : undefined)));
}

function isPeer(objects: KubeObjects, home: string, peer: PolicyPeer, {address, pod}: PolicyFlow['client']): Answer {
  if ('block' in peer) {
    const isInside = inRange(peer.block, address) && !peer.except.some(range => inRange(range, address));
    // Plugins differ in whether a block stands for pods as well.
    return isInside && (pod ? undefined : true);
  }
  if (!pod) return false;
  if (pod.namespace === undefined) return undefined;
  const isThere = peer.namespaces ? selectsNamespace(objects, peer.namespaces, pod.namespace) : pod.namespace === home;
  return every([isThere, selects(peer.pods, pod.labels)]);
}

export function isPort({protocol, port, lastPort}: PolicyPort, flow: PolicyFlow): Answer {
  if (protocol !== flow.protocol) return false;
  if (port === undefined) return true;
  if (flow.port === null) return undefined;
  if (typeof port === 'number') return flow.port >= port && flow.port <= (lastPort ?? port);
  return flow.server.pod?.namedPorts?.some(
    each => each.name === port && each.protocol === protocol && each.port === flow.port,
  );
}

export function admits(
  objects: KubeObjects,
  policy: NetworkPolicy,
  direction: PolicyDirection,
  flow: PolicyFlow,
): Answer {
  const other = direction === 'ingress' ? flow.client : flow.server;
  return some(
    (policy[direction] ?? []).map(({peers, ports}) =>
      every([
        peers.length === 0 || some(peers.map(peer => isPeer(objects, policy.namespace, peer, other))),
        ports.length === 0 || some(ports.map(port => isPort(port, flow))),
      ]),
    ),
  );
}
