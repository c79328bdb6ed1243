import {type Family, familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {NatStep, RuleStep} from '../../dataplane/walk.ts';
import type {Destinations} from '../../dataplane/walk-node.ts';
import {replacesKubeProxy, runsCilium} from '../../model/cilium/role.ts';
import type {Backend} from '../../model/cluster.ts';
import {endpointsUsed, type Frontend, frontendsOf, hasRival, type KubeProxy, rangesOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import {bridgesWithoutFlows} from '../../model/openflow/services.ts';
import {controllerOf} from '../../model/ovn/owners.ts';
import {type Extent, extentOfNat, valuesOf} from '../../model/rule-parts.ts';
import {type Difference, type Drift, differencesOf, type Excuse, endOfStep, excused, type Mismatch} from './drift.ts';
import {balancesByFlows, flowDifferences} from './flow-drift.ts';
import type {Gap, Inspection} from './inspection.ts';
import {hasAddressIn, nodePortUplinks, probe, tableAndChainOf, type Uplink, uplinkOf} from './probes.ts';
import {absenceOn, hasUserspaceProxy, presenceOn} from './proxy-presence.ts';
import {endOfBackend, fits, type Habit, otherReadings, proxyOn} from './readings.ts';

const AFFINITY = /-m recent |recent: |update @/;

function agree(steps: readonly NatStep[], backends: readonly Backend[]): boolean {
  const leadsTo = ({after}: NatStep, {address, port}: Backend): boolean =>
    after.dport === port && after.dst === address;
  if (steps.length === backends.length && steps.every((step, index) => leadsTo(step, backends[index]))) return true;
  return fits(new Set(steps.map(endOfStep)), {endpoints: backends});
}

/** The comparison of one node with the Services of one family. */
class Comparison {
  private readonly proxy: KubeProxy;
  private readonly userspace: boolean;
  private readonly extent: Extent;
  private readonly found = new Map<string, Drift>();
  private readonly agreed: Frontend[] = [];
  /** Right only in another version of kube-proxy. */
  private readonly habitual: (Mismatch & {readonly habits: readonly Habit[]})[] = [];

  constructor(
    private readonly inspection: Inspection,
    private readonly node: NodeState,
    private readonly family: Family,
  ) {
    this.proxy = proxyOn(inspection.cluster, node.name);
    this.extent = extentOfNat(node, family);
    this.userspace = hasUserspaceProxy(inspection, node, family);
  }

  run(frontends: readonly Frontend[]): Drift[] {
    const {inspection, node, family} = this;
    const usual = uplinkOf(inspection.cluster, node, family);
    const uplinks = nodePortUplinks(inspection.cluster, node, family);
    const hasNoAddress = node.allAddressesKnown && !hasAddressIn(node, family);
    if (this.userspace) inspection.skip('userspace proxy', node);
    for (const frontend of frontends) {
      if (frontend.as !== 'NodePort') this.compare(frontend, usual);
      else if (uplinks.length > 0) for (const uplink of uplinks) this.compare(frontend, uplink);
      else if (hasNoAddress) this.skip('no address', frontend);
      else this.compare(frontend, usual, 'addresses');
    }
    this.judgeHabits();
    return [...this.found.values()];
  }

  private compare(frontend: Frontend, uplink: Uplink, excuse?: Excuse): void {
    const wanted = endpointsUsed(frontend, this.proxy)?.endpoints ?? [];
    const found = probe(this.node, uplink, frontend);
    const {steps} = found;
    const blind = found.blind || this.extent === 'lines';
    if (this.userspace && steps.length > 0) return;
    if (agree(steps, wanted)) {
      this.agreed.push(frontend);
      if (!blind && steps.length > 0 && frontend.as === 'ClusterIP') this.compareAffinity(frontend, steps[0]);
      return;
    }
    if (this.isOwnWay(frontend, steps, wanted)) return;
    const mismatch = {frontend, steps, wanted, readings: otherReadings(this.inspection.cluster, frontend, this.proxy)};
    const ends = new Set(steps.map(endOfStep));
    const fitting = mismatch.readings.filter(reading => fits(ends, reading));
    const gap = this.gapIn(frontend, {steps, blind}) ?? fitting.find(reading => 'unknown' in reading)?.unknown;
    const habits = fitting.flatMap(reading => ('habit' in reading ? reading.habit : []));
    if (gap) this.skip(gap, frontend);
    if (gap === 'rules' && fitting.length === 0) this.reportStaleInFragment(mismatch);
    if (gap) return;
    if (habits.length > 0) this.habitual.push({...mismatch, habits});
    else this.report(differencesOf(mismatch, this.inspection.topology), excuse);
  }

  /** Under a Local policy, IPVS mode falls back on all endpoints, and rules give them to clients in the pods' range. */
  private isOwnWay(frontend: Frontend, steps: readonly NatStep[], wanted: readonly Backend[]): boolean {
    if (steps.length === 0) return false;
    const [{by, via}] = steps;
    // In iptables mode one rule on the way tests the source ranges, unless one of them holds everyone.
    const ranges = rangesOf(frontend);
    const isFenced = ranges.length > 0 && ranges.every(({length}) => length > 0);
    const firewalls = isFenced && via[0]?.table === 'nat' ? 1 : 0;
    const takenForPod = via.filter(({rule}) => valuesOf(rule, 'saddr')).length > firewalls;
    const usesAll = by === 'ipvs' ? wanted.length === 0 : takenForPod;
    return usesAll && agree(steps, endpointsUsed(frontend, {...this.proxy, policy: 'Cluster'})?.endpoints ?? []);
  }

  private gapIn(frontend: Frontend, {steps, blind}: Destinations): Gap | undefined {
    const {service, as} = frontend;
    const drains = ({after}: NatStep): boolean => this.inspection.topology.podAt(after.dst)?.terminating === true;
    const hidesMode = steps.length === 0 && as === 'LoadBalancer' && service.hidden.includes('ipMode');
    const hidesRanges = steps.length === 0 && as === 'LoadBalancer' && service.hidden.includes('sourceRanges');
    const hidesDraining = steps.length > 0 && service.hidden.includes('draining') && steps.every(drains);
    if (hasRival(this.inspection.cluster.objects, frontend)) return 'rival';
    if (hidesMode || hidesRanges || hidesDraining) return 'fields';
    return blind ? 'rules' : undefined;
  }

  /** Of quoted rules, one that leads from the Service's port to no endpoint of it still tells something. */
  private reportStaleInFragment(mismatch: Mismatch): void {
    const {address, number} = mismatch.frontend;
    const singlesOut = ({rule}: RuleStep): boolean =>
      !!valuesOf(rule, 'dport')?.includes(number) && valuesOf(rule, 'daddr')?.[0] === address;
    const isForPort = ({service, via}: NatStep): boolean => service !== undefined || via.some(singlesOut);
    const differences = differencesOf(mismatch, this.inspection.topology);
    const allowed = new Set(mismatch.readings.flatMap(({endpoints}) => endpoints.map(endOfBackend)));
    this.report(
      differences.filter(each => each.kind === 'stale' && isForPort(each.step) && !allowed.has(endOfStep(each.step))),
      'fragment',
    );
  }

  private compareAffinity(frontend: Frontend, step: NatStep): void {
    const {affinitySeconds, hidden} = frontend.service;
    const last = step.via.at(-1);
    const rules = last && tableAndChainOf(this.node, last)?.chain.rules;
    const keeps = step.service ? !!step.service.persistentSeconds : rules?.some(({text}) => AFFINITY.test(text));
    if (keeps !== undefined && keeps !== !!affinitySeconds && !hidden.includes('affinity'))
      this.report([{kind: 'affinity', frontend, step}]);
  }

  /** A way of another version is no excuse on a node that does otherwise for some Service. */
  private judgeHabits(): void {
    if (this.habitual.length === 0) return;
    const disproved = new Set(
      this.agreed.flatMap(frontend => {
        const ends = new Set(endpointsUsed(frontend, this.proxy)?.endpoints.map(endOfBackend));
        const readings = otherReadings(this.inspection.cluster, frontend, this.proxy);
        if (readings.some(reading => 'unknown' in reading && reading.atLeast !== undefined)) return [];
        return readings.flatMap(reading => ('habit' in reading && !fits(ends, reading) ? reading.habit : []));
      }),
    );
    for (const mismatch of this.habitual) {
      if (mismatch.habits.every(habit => disproved.has(habit)))
        this.report(differencesOf({...mismatch, readings: []}, this.inspection.topology), 'version');
      else this.skip('version', mismatch.frontend);
    }
  }

  private report(differences: readonly Difference[], excuse?: Excuse): void {
    const excuses = new Set([excuse ?? [], this.extent === 'whole' ? [] : ('fragment' as const)].flat());
    for (const difference of excused(differences, [...excuses])) {
      const key = keyOf(difference);
      if (!this.found.has(key)) this.found.set(key, {...difference, node: this.node.name});
    }
  }

  private skip(gap: Gap, {service}: Frontend): void {
    this.inspection.skip(gap, this.node, {service});
  }
}

/** The addresses of one Service port share their endpoints, so a wrong one is one difference. */
function keyOf(difference: Difference): string {
  const {service, port, address, family} = difference.frontend;
  const about = [service.namespace, service.name, port.protocol, port.port].join(' ');
  if (difference.kind === 'unused') return `${about} ${endOfBackend(difference.backend)}`;
  return `${about} ${difference.kind === 'stale' ? endOfStep(difference.step) : (address ?? family)}`;
}

export function obstacleTo({service, family}: Frontend): Gap | undefined {
  if (service.ignoredFor) return 'other proxy';
  if (service.disputed) return 'copies';
  return service.backendFamilies.includes(family) && service.clusterIps.some(each => familyOf(each) === family)
    ? undefined
    : 'endpoints';
}

/** Beside Antrea or Kube-OVN, kube-proxy may serve the node's own clients and those from outside. */
function compareFlows(
  inspection: Inspection,
  node: NodeState,
  family: Family,
  frontends: readonly Frontend[],
): Drift[] {
  const hasProxy = !!presenceOn(inspection.cluster, node, family);
  const takesAll = !hasProxy && controllerOf(node) !== 'Antrea';
  if (!hasProxy && !takesAll && frontends.some(({as}) => as !== 'ClusterIP')) inspection.skip('rules', node);
  const byKey = groupBy(flowDifferences(inspection, node, frontends, takesAll), keyOf);
  return [
    ...[...byKey.values()].map(([first]) => ({...first, node: node.name, byFlows: true})),
    ...(hasProxy ? new Comparison(inspection, node, family).run(frontends) : []),
  ];
}

function compareOn(inspection: Inspection, node: NodeState, family: Family, frontends: readonly Frontend[]): Drift[] {
  if (replacesKubeProxy(node)) return [];
  if (balancesByFlows(inspection.cluster, node, family)) return compareFlows(inspection, node, family, frontends);
  if (presenceOn(inspection.cluster, node, family)) return new Comparison(inspection, node, family).run(frontends);
  // `check` says that these flows are missing, and not that kube-proxy is.
  if (bridgesWithoutFlows(node)) return [];
  return runsCilium(node) && !node.cilium?.lb ? [] : absenceOn(inspection, node, family);
}

export function endpointDriftOn(inspection: Inspection, node: NodeState, frontend: Frontend): Drift[] {
  const {family} = frontend;
  return obstacleTo(frontend) ? [] : compareOn(inspection, node, family, [frontend]);
}

/** Walks a packet to each address of each Service, and compares where it is sent with the endpoints. */
export function* endpointDrift(inspection: Inspection): Generator<Drift> {
  const {cluster} = inspection;
  if (!cluster.objects.services.some(({backends, clusterIps}) => backends && clusterIps.length > 0)) {
    inspection.skip('services');
    return;
  }
  const comparable = frontendsOf(cluster.objects).filter(frontend => {
    const gap = obstacleTo(frontend);
    if (gap) inspection.skip(gap, undefined, {service: frontend.service});
    return !gap;
  });
  const byFamily = groupBy(comparable, ({family}) => family);
  for (const node of cluster.nodes.values()) {
    for (const [family, frontends] of byFamily) yield* compareOn(inspection, node, family, frontends);
  }
}
