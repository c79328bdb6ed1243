import {familyOf} from '../../../base/address.ts';
import {hasPorts, protocolName} from '../../../base/protocols.ts';
import {listOf} from '../../../base/words.ts';
import {objectName, type Pod} from '../../../model/cluster.ts';
import {
  admits,
  NAMESPACE_NAME,
  type NetworkPolicy,
  type PolicyDirection,
  type PolicyFlow,
  policiesSelecting,
} from '../../../model/network-policy.ts';
import type {Dropped} from '../../definition.ts';
import {quoted, sh} from '../command.ts';
import {type ByRules, IF_WANTED, jumpOf, matchedBefore, type Terms} from './terms.ts';

/** They change with each rollout or run. */
const PASSING_LABEL = /(?:^|\/)(?:pod-template-hash|pod-template-generation|controller-revision-hash|controller-uid)$/;

export function selectorOf(pod: Pod | undefined): {matchLabels: object} | undefined {
  const lasting = Object.entries(pod?.labels ?? {}).filter(([key]) => !PASSING_LABEL.test(key));
  return lasting.length > 0 ? {matchLabels: Object.fromEntries(lasting)} : undefined;
}

/** Undefined where the objects do not tell how to select either end. */
export function policyFor(
  {protocol, port, client, server}: PolicyFlow,
  direction: PolicyDirection,
): object | undefined {
  const isIngress = direction === 'ingress';
  const [{pod}, other] = isIngress ? [server, client] : [client, server];
  const [podSelector, theirs] = [selectorOf(pod), selectorOf(other.pod)];
  if (!pod?.namespace || !podSelector || !hasPorts(protocol) || port === null || !other.address) return undefined;
  if (other.pod && !(theirs && other.pod.namespace)) return undefined;
  const peer = other.pod
    ? {namespaceSelector: {matchLabels: {[NAMESPACE_NAME]: other.pod.namespace}}, podSelector: theirs}
    : {ipBlock: {cidr: `${other.address}/${familyOf(other.address) === 4 ? 32 : 128}`}};
  const ports = [{protocol: protocolName(protocol).toUpperCase(), port}];
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: {generateName: `allow-${direction}-${port}-`, namespace: pod.namespace},
    spec: {
      podSelector,
      policyTypes: [isIngress ? 'Ingress' : 'Egress'],
      [direction]: [{[isIngress ? 'from' : 'to']: [peer], ports}],
    },
  };
}

/** A pod is isolated, and nothing admits the packet. `enforced` are the policies that the rules name. */
export function isolated(
  {topology, walk: {header, node}, isAnswer, drop}: Dropped,
  direction: PolicyDirection,
  enforced: readonly string[],
  podName?: string,
): (Terms & {readonly admitting?: NetworkPolicy}) | undefined {
  if (isAnswer || drop.outer) return undefined;
  const {objects} = topology.cluster;
  const [client, server] = [header.src, header.dst].map(address => ({address, pod: topology.podAt(address)}));
  const flow = {protocol: header.protocol, port: header.dport, client, server};
  const {pod, address} = direction === 'ingress' ? server : client;
  const policies = (pod && policiesSelecting(objects, pod, direction)) ?? [];
  const names = enforced.length > 0 ? [...new Set(enforced)] : policies.map(objectName);
  const who = pod || podName ? `pod ${pod ? objectName(pod) : podName}` : `the pod at ${address}`;
  const evidence = policies.map(({place}) => place);
  const admitting = policies.find(policy => admits(objects, policy, direction, flow));
  if (admitting)
    return {
      told: `NetworkPolicy ${objectName(admitting)} admits this ${direction} of ${who}, but the saved rules do not.`,
      evidence: [admitting.place],
      admitting,
      fix: () =>
        `See whether the objects and the dumps are of one moment. If so, read the log of the network plugin's agent on ${quoted(node)}.`,
    };
  const told =
    names.length === 0
      ? `A network policy isolates ${who} for ${direction}, and none admits this.`
      : `${names.length > 1 ? `The policies ${listOf(names)} isolate` : `The policy ${names[0]} isolates`} ${who} for ${direction}, and ${names.length > 1 ? 'none admits' : 'does not admit'} this.`;
  const fix = (): string => {
    // A policy for a pod that none of Kubernetes isolates yet would shut out what Calico's own admit by default.
    const policy = policies.length > 0 && policyFor(flow, direction);
    return policy
      ? `${IF_WANTED} add a NetworkPolicy: ${sh`printf %s ${JSON.stringify(policy)} | kubectl create -f -`}. That opens this port for all pods with the same labels. The other end may have a policy too.`
      : `${IF_WANTED} add an ${direction} rule for this ${direction === 'ingress' ? 'client' : 'server'} and port to a NetworkPolicy that selects the pod. The other end may have a policy too.`;
  };
  return {told, fix, evidence};
}

const CALICO_POLICY = /\bcali-p[io]-(.+)/;

/** A long name is hashed in the chain's, and then stands in the comment of its first rule. */
function calicoPolicyIn({drop: {table}}: ByRules, chain: string): string | undefined {
  const suffix = CALICO_POLICY.exec(chain)?.[1];
  const comment = suffix && table.chains.get(chain)?.rules[0]?.comment;
  const name = /Policy (\S+) (?:in|e)gress/.exec(comment ?? '')?.[1] ?? (suffix?.startsWith('_') ? undefined : suffix);
  return name?.replace('knp.default.', '');
}

export function inCalicoTerms(dropped: ByRules): Terms | undefined {
  const {walk, drop} = dropped;
  if (CALICO_POLICY.test(drop.chain))
    return {
      told: `A Deny rule of ${['Calico policy', calicoPolicyIn(dropped, drop.chain) ?? 'whose name is hashed'].join(' ')} stops it.`,
      fix: () =>
        `${IF_WANTED} put an Allow rule for this client and port above that one, with calicoctl. No Kubernetes NetworkPolicy overrides a Deny that comes first.`,
    };
  const side = /\bcali-([tf])w-/.exec(drop.chain)?.[1];
  const comment = drop.via.at(-1)?.rule.comment ?? '';
  if (!side || !comment.includes('if no policies passed packet')) return undefined;
  const steps = matchedBefore(walk, drop).filter(({chains}) => chains.includes(drop.chain));
  const start = steps.findLastIndex(({rule}) => /Start of (?:tier|policies)/.test(rule.comment ?? ''));
  const names = steps.slice(Math.max(start, 0)).flatMap(step => calicoPolicyIn(dropped, jumpOf(step) ?? '') ?? []);
  const tier = /Start of tier (\S+)/.exec(steps[start]?.rule.comment ?? '')?.[1] ?? 'default';
  if (tier === 'default') return isolated(dropped, side === 't' ? 'ingress' : 'egress', names);
  return {
    told: `No policy of Calico's tier ${tier} allows or passes it${names.length > 0 ? ` (${listOf(names)})` : ''}.`,
    fix: () =>
      `${IF_WANTED} add an Allow or Pass rule for this client and port to a policy of that tier, with calicoctl. A Kubernetes NetworkPolicy is in the tier default, which it does not reach.`,
  };
}

/** A pod has one chain for both directions, and the last rule's comment says "destined for" in either. */
export function inKubeRouterTerms(dropped: ByRules): Terms | undefined {
  const {walk, drop} = dropped;
  const [, pod, namespace] = /POD name:(\S+) namespace: (\S+)/.exec(drop.via.at(-1)?.rule.comment ?? '') ?? [];
  const way = /traffic (from|destined to) POD/.exec(drop.via.at(-2)?.rule.comment ?? '')?.[1];
  if (!pod || !way) return undefined;
  const names = matchedBefore(walk, drop).flatMap(({chains, rule}) => {
    const name = chains.at(-1) === drop.chain && /run through nw policy (\S+)/.exec(rule.comment ?? '')?.[1];
    return name ? `${namespace}/${name}` : [];
  });
  return isolated(dropped, way === 'from' ? 'egress' : 'ingress', names, `${namespace}/${pod}`);
}
