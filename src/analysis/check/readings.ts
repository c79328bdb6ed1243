// What kube-proxy may rightly do besides what `endpointsUsed` says, since no dump shows its version and not every form all fields.
import {formatEndpoint} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Backend, Cluster, Hidden} from '../../model/cluster.ts';
import {backendsOf, endpointsUsed, type Frontend, type KubeProxy, policyFieldOf} from '../../model/frontends.ts';

/** Ways of other versions. A node that is seen not to have one for some Service has it for none. */
const HABITS = {
  'node hints': {ignores: 'node hints'},
  hints: {ignores: 'hints'},
  draining: {ignores: 'draining'},
  'labelled slices': {ignores: 'proxy-name'},
  'internal policy': {policy: 'Cluster'},
  'external IP policy': {policy: 'Cluster'},
} as const satisfies Record<string, Partial<KubeProxy>>;

export type Habit = keyof typeof HABITS;

/** What the input leaves open. */
export type Unknown = 'fields' | 'zone' | 'node name' | 'repeated endpoint';

export type Reading = {
  readonly endpoints: readonly Backend[];
  /** Any part of them with at least this many is as right. */
  readonly atLeast?: number;
} & ({readonly habit: Habit} | {readonly unknown: Unknown});

export const endOfBackend = ({address, port}: Backend): string => formatEndpoint(address, port);

/** The names by which the objects know nodes. */
export const kubeNodeNames = memo(({objects: {nodes, pods, services}}: Cluster): Set<string> => {
  const placed = nodes.length > 0 ? pods : [...pods, ...services.flatMap(({backends}) => backends ?? [])];
  return new Set([...nodes.map(({name}) => name), ...placed.flatMap(({node}) => node ?? [])]);
});

export const proxyOn = ({objects}: Cluster, node: string): KubeProxy => ({
  node,
  zone: objects.nodes.find(({name}) => name === node)?.zone,
});

function byHabit(frontend: Frontend, proxy: KubeProxy): Reading[] {
  const applies = (habit: Habit): boolean =>
    (habit !== 'internal policy' || frontend.as === 'ClusterIP') &&
    (habit !== 'external IP policy' || frontend.as === 'external IP');
  return (Object.keys(HABITS) as Habit[])
    .filter(applies)
    .map(habit => ({habit, endpoints: endpointsUsed(frontend, {...proxy, ...HABITS[habit]})?.endpoints ?? []}));
}

/** Of copies in several slices kube-proxy takes one, and which depends on its version and on chance. */
function hasCopiesThatDiffer(listed: readonly Backend[]): boolean {
  const stateOf = ({ready, draining, node, hints}: Backend): string => JSON.stringify([ready, draining, node, hints]);
  return [...groupBy(listed, endOfBackend).values()].some(copies => new Set(copies.map(stateOf)).size > 1);
}

function byUnknown(cluster: Cluster, frontend: Frontend, proxy: KubeProxy): Reading[] {
  const {service} = frontend;
  const hides = (field: Hidden): boolean => service.hidden.includes(field);
  const used = (unknown: Unknown, change: Partial<KubeProxy>, atLeast?: number): Reading => ({
    unknown,
    atLeast,
    endpoints: endpointsUsed(frontend, {...proxy, ...change})?.endpoints ?? [],
  });
  const anyOfAll = (atLeast: number): Reading => used('fields', {policy: 'Cluster', ignores: 'hints'}, atLeast);
  const listed = backendsOf(frontend);
  const policy = policyFieldOf(frontend);
  const isLocal = service[policy] === 'Local';
  // A Local internal policy is too rare to excuse every missing endpoint; the finding names it instead.
  const mayBeLocal = isLocal || (hides(policy) && (policy === 'externalPolicy' || !hides('nodes')));
  const zones = proxy.zone === undefined ? new Set(listed.flatMap(({hints}) => hints?.zones ?? [])) : [];
  const names = kubeNodeNames(cluster).has(proxy.node) ? [] : new Set(listed.flatMap(({node}) => node ?? []));
  return [
    mayBeLocal && (hides('nodes') ? anyOfAll(0) : used('fields', {policy: 'Local'})),
    hides('readiness') && anyOfAll(0),
    hides('hints') && service.prefersNear && anyOfAll(1),
    hasCopiesThatDiffer(listed) && ({unknown: 'repeated endpoint', endpoints: listed, atLeast: 0} as const),
    ...[...zones].map(zone => used('zone', {zone})),
    ...[...names].map(node => used('node name', mayBeLocal ? {node, policy: 'Local'} : {node})),
  ].filter(reading => reading !== false);
}

export const otherReadings = (cluster: Cluster, frontend: Frontend, proxy: KubeProxy): Reading[] => [
  ...byUnknown(cluster, frontend, proxy),
  ...byHabit(frontend, proxy),
];

export function fits(ends: ReadonlySet<string>, {endpoints, atLeast}: Pick<Reading, 'endpoints' | 'atLeast'>): boolean {
  const allowed = new Set(endpoints.map(endOfBackend));
  return ends.size >= (atLeast ?? allowed.size) && [...ends].every(end => allowed.has(end));
}
