import {familyOf, formatEndpoint} from '../base/address.ts';
import {listOf} from '../base/words.ts';
import {hasAddress} from '../kernel/addresses.ts';
import {type Destinations, destinationsOf} from '../kernel/destinations.ts';
import type {NatStep} from '../kernel/walk.ts';
import type {Backend} from '../state/cluster.ts';
import type {NodeState} from '../state/node.ts';
import {type Check, type Context, doorOf, knock} from './check.ts';
import {
  admittedClient,
  backendsOf,
  describeFrontend,
  type Frontend,
  frontendsOf,
  inService,
  KUBECTL,
  resync,
} from './frontends.ts';
import {hintedChoices} from './topology.ts';

const SAMPLE = 32;

const leadsTo = ({after}: NatStep, {address, port}: Backend): boolean => after.dport === port && after.dst === address;
const endOfStep = ({after}: NatStep): string => formatEndpoint(after.dst, after.dport);
const endOfBackend = ({address, port}: Backend): string => formatEndpoint(address, port);

function probe({cluster}: Context, node: NodeState, frontend: Frontend): Destinations {
  const door = doorOf(cluster, node, frontend.family);
  const {port, address = door.address, number} = frontend;
  return destinationsOf(node, knock(door, port.protocol, address, number, admittedClient(frontend)), door.own);
}

/** The sets of endpoints that kube-proxy may rightly use, the usual one first. */
function choicesFor(
  {cluster}: Context,
  node: NodeState,
  frontend: Frontend,
  backends: readonly Backend[],
): Backend[][] {
  const {service, as} = frontend;
  const all = inService(backends);
  const policy = as === 'ClusterIP' ? service.internalPolicy : service.externalPolicy;
  // An older kube-proxy ignores hints.
  const anywhere = [...hintedChoices(cluster, node.name, all), all];
  if (policy === 'Cluster' && !service.abridged) return anywhere;
  const local = inService(backends.filter(backend => backend.node === node.name));
  if (service.abridged || backends.some(backend => backend.node === undefined)) return [...anywhere, local];
  // IPVS mode may fall back on all endpoints. An admitted client may be a pod, and old versions exempt external IPs.
  const lenient = (local.length === 0 && node.ipvs?.length) || as === 'external IP' || admittedClient(frontend);
  return lenient ? [local, ...anywhere] : [local];
}

function agree(steps: readonly NatStep[], backends: readonly Backend[]): boolean {
  if (steps.length === backends.length && steps.every((step, index) => leadsTo(step, backends[index]))) return true;
  const [have, want] = [new Set(steps.map(endOfStep)), new Set(backends.map(endOfBackend))];
  return have.size === want.size && [...have].every(end => want.has(end));
}

function reportDifferences(
  context: Context,
  node: NodeState,
  frontend: Frontend,
  steps: readonly NatStep[],
  wanted: Backend[],
  said: Set<string>,
): void {
  const have = new Map(steps.map(step => [endOfStep(step), step]));
  const want = new Map(wanted.map(backend => [endOfBackend(backend), backend]));
  const common = {code: 'drift', node: node.name, fix: resync(node.name)};
  const name = describeFrontend(frontend);
  // The addresses of one Service port share their endpoints, so a wrong one is one difference.
  const isNew = (end: string): boolean => {
    const key = `${frontend.service.namespace}/${frontend.service.name}:${frontend.port.name} ${end}`;
    return !said.has(key) && !!said.add(key);
  };
  if (have.size === 0) {
    const message = `Nothing on ${node.name} translates ${name}, which should lead to ${listOf([...want.keys()])}.`;
    context.report({...common, message, evidence: [frontend.service.place, wanted[0]?.place]});
    return;
  }
  const stale = [...have].filter(([end]) => !want.has(end));
  for (const [end, {place}] of stale) {
    const message = `${node.name} sends ${name} to ${end}, which is not an endpoint that it should use.`;
    if (isNew(end)) context.report({...common, message, evidence: [place, frontend.service.place]});
  }
  if (frontend.service.prefersNear && !wanted.some(({hints}) => hints)) {
    context.skip('that Services with topology-aware routing use all the endpoints they should', KUBECTL, node);
    return;
  }
  for (const [end, {place}] of want) {
    if (have.has(end) || !isNew(end)) continue;
    const open =
      stale.length === 0 && frontend.service.abridged
        ? ' That is right only if topology-aware routing keeps it out.'
        : '';
    const message = `${node.name} never sends ${name} to its endpoint ${end}.${open}`;
    context.report({
      ...common,
      certainty: open ? 'likely' : 'shown',
      message,
      evidence: [place, steps[0].service?.place ?? steps[0].via.at(-2)?.rule.place],
    });
  }
}

/** A userspace proxy has every Service sent to a port of its own, and picks the endpoint itself. */
function hasUserspaceProxy(context: Context, node: NodeState, frontends: readonly Frontend[]): boolean {
  const sample = frontends.filter(({as}) => as === 'ClusterIP').slice(0, SAMPLE);
  const relayed = sample.filter(frontend => {
    const [step, ...others] = probe(context, node, frontend).steps;
    if (!step || others.length > 0 || backendsOf(frontend)?.some(backend => leadsTo(step, backend))) return false;
    return (
      step.type === 'REDIRECT' || hasAddress(node, step.after.dst) || context.names.nodeAt(step.after.dst) === node.name
    );
  });
  return relayed.length * 2 > sample.length;
}

function anyTranslation(context: Context, node: NodeState, frontends: readonly Frontend[]): NatStep | undefined {
  for (const frontend of frontends) {
    const [step] = probe(context, node, frontend).steps;
    if (step) return step;
  }
  return undefined;
}

/** A node that translates no Service is at fault only if it has the kind of dump in which another node does. */
function reportIdle(context: Context, node: NodeState, elsewhere: NatStep | undefined): void {
  const inIptables =
    elsewhere?.via[0]?.table === 'nat' && node.rules.completeFamilies.includes(familyOf(elsewhere.after.dst));
  const inIpvs = elsewhere?.by === 'ipvs' && node.ipvs && !node.ipvsPartial;
  if (!elsewhere || !(inIptables || inIpvs)) {
    const dumps = "`iptables-save`, `nft list ruleset` or `ipvsadm -Ln` with kube-proxy's rules";
    context.skip('Services against rules', `${dumps}: none here translates a Service`, node);
    return;
  }
  context.report({
    code: 'drift',
    certainty: 'likely',
    node: node.name,
    message: `${node.name} translates no Service at all, although other nodes do.`,
    fix: `See that kube-proxy runs on ${node.name}, and that the dump is of the back end that it writes to.`,
    evidence: [node.rules.tables[0]?.place, elsewhere.place],
  });
}

function compareNode(context: Context, node: NodeState, frontends: readonly Frontend[]): void {
  const userspace = hasUserspaceProxy(context, node, frontends);
  const said = new Set<string>();
  for (const frontend of frontends) {
    const backends = backendsOf(frontend);
    if (!backends) continue;
    const {steps, blind} = probe(context, node, frontend);
    const choices = choicesFor(context, node, frontend, backends);
    if ((userspace && steps.length > 0) || choices.some(choice => agree(steps, choice))) continue;
    if (blind)
      context.skip(
        'some Services',
        `whole dumps: \`ip${frontend.family === 6 ? '6' : ''}tables-save\`, \`nft list ruleset\`, \`ipvsadm -Ln\``,
        node,
      );
    else reportDifferences(context, node, frontend, steps, choices[0], said);
  }
}

/** Walks a packet to each address of each Service, and compares where it is sent with the endpoints. */
export const endpointDrift: Check = context => {
  const {cluster} = context;
  const frontends = frontendsOf(cluster);
  if (frontends.every(({service}) => !service.backends)) {
    context.skip('Services against rules', KUBECTL);
    return;
  }
  const examples = new Map([...cluster.nodes.values()].map(node => [node, anyTranslation(context, node, frontends)]));
  for (const [node, example] of examples) {
    if (example) compareNode(context, node, frontends);
    else reportIdle(context, node, [...examples.values()].find(Boolean));
  }
};
