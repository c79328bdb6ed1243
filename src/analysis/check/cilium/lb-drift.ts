// Compares a node's lb map with the Services, or with the agent's own list where the input has none.

import {familyOf, formatEndpoint} from '../../../base/address.ts';
import {groupBy} from '../../../base/maps.ts';
import type {Place} from '../../../base/problem.ts';
import {Proto} from '../../../base/protocols.ts';
import {frontendAt} from '../../../model/cilium/lookup.ts';
import {replacesKubeProxy} from '../../../model/cilium/role.ts';
import type {Frontend as Row, Slot, Table} from '../../../model/cilium/state.ts';
import {unmodelledOf} from '../../../model/cilium/unmodelled.ts';
import {
  backendsOf,
  endpointsUsed,
  type Frontend,
  frontendsAt,
  frontendsOf,
  hasRival,
} from '../../../model/frontends.ts';
import type {NodeState} from '../../../model/node.ts';
import {obstacleTo} from '../endpoint-drift.ts';
import type {Inspection} from '../inspection.ts';
import {fits, otherReadings, proxyOn} from '../readings.ts';
import type {End, MapDifference, MapExcuse, Source} from './map-drift.ts';

/** `inactive` may stand in a slot past those that are in use. */
type Wanted = {
  readonly needed: readonly (End & {place: Place})[];
  readonly allowed: readonly End[];
  readonly inactive?: readonly End[];
};

const endOf = ({address, port}: End): string => formatEndpoint(address, port);
const setOf = (ends: readonly End[]): Set<string> => new Set(ends.map(endOf));

const isInUse = ({count}: Row, {slot, state = 'active'}: Slot): boolean =>
  slot <= (count ?? slot) && state === 'active';
const backendsIn = (row: Row) =>
  row.slots.flatMap(slot => (slot.backend && isInUse(row, slot) ? {...slot.backend, place: slot.place} : []));

const has = ({flags}: Row, ...some: string[]): boolean => some.some(flag => flags.includes(flag));
/** A policy or a proxy's configuration gives it other backends than the Service's. */
const isDiverted = (row: Row): boolean => has(row, 'LocalRedirect', 'local-redirect', 'l7-load-balancer');
/** Port 0 stands for all the ports that a Service's address does not have. */
const isOfService = (row: Row): boolean =>
  row.port > 0 && !isDiverted(row) && has(row, 'ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalIPs');

/** A node port stands under each address of the node. */
const placeOf = (row: Row): string => `${has(row, 'NodePort') ? familyOf(row.address) : row.address} ${row.port}`;
const serves = (row: Row, protocol: number): boolean => !row.protocol || !protocol || row.protocol === protocol;

function compare(source: Source, row: Row, {needed, allowed, inactive = []}: Wanted, whole: boolean): MapDifference[] {
  const [have, may, idle] = [row.slots.flatMap(({backend}) => backend ?? []), allowed, inactive].map(setOf);
  const stale = row.slots.flatMap((slot): MapDifference | [] => {
    const {backend} = slot;
    if (!backend || !isInUse(row, slot) || may.has(endOf(backend))) return [];
    const mayBeIdle = row.count === undefined && idle.has(endOf(backend));
    return {kind: 'stale-slot', source, slot, backend, excuses: mayBeIdle ? ['inactive'] : []};
  });
  const lacking = whole ? needed.filter(backend => !have.has(endOf(backend))) : [];
  return [...stale, ...lacking.map((backend): MapDifference => ({kind: 'no-slot', source, row, backend}))];
}

function wantedBy(inspection: Inspection, node: NodeState, frontend: Frontend, row: Row): Wanted {
  const {cluster} = inspection;
  const {service, address, family, number} = frontend;
  // The view from inside the cluster follows the internal policy, as a ClusterIP does.
  const view: Frontend = row.internal ? {...frontend, as: 'ClusterIP'} : frontend;
  const proxy = proxyOn(cluster, node.name);
  const usual = endpointsUsed(view, proxy)?.endpoints ?? [];
  if (fits(setOf(backendsIn(row)), {endpoints: usual})) return {needed: usual, allowed: usual};
  const readings = otherReadings(cluster, view, proxy).filter(
    each => !('habit' in each && each.habit === 'internal policy'),
  );
  const others = readings.map(each => ({...each, ends: setOf(each.endpoints)}));
  const needed = usual.filter(one => others.every(({ends, atLeast}) => atLeast === undefined && ends.has(endOf(one))));
  const open = others.find(
    each => 'unknown' in each && (each.atLeast !== undefined || !fits(each.ends, {endpoints: usual})),
  );
  if (open && 'unknown' in open) inspection.skip(open.unknown, node, {service});
  // Before 1.17 a port has one frontend for all protocols, and so the backends of any one of them.
  const twins = (row.protocol ? [] : [Proto.Tcp, Proto.Udp])
    .flatMap(protocol => frontendsAt(cluster.objects, protocol, address ?? family, number))
    .filter(twin => twin !== frontend)
    .flatMap(backendsOf);
  const [listed, ofTwins] = [backendsOf(frontend), setOf(twins)];
  return {
    needed: twins.length > 0 ? needed.filter(one => ofTwins.has(endOf(one))) : needed,
    allowed: [...usual, ...others.flatMap(({endpoints}) => endpoints), ...twins, ...listed.filter(one => one.draining)],
    inactive: listed.filter(({ready}) => !ready),
  };
}

function* againstServices(inspection: Inspection, node: NodeState, lb: Table<Row>): Generator<MapDifference> {
  const {cluster, topology} = inspection;
  const byPlace = groupBy(lb.all, placeOf);
  const families = new Set(lb.all.map(({address}) => familyOf(address)));
  const rowsOf = ({address, family, number, port}: Frontend): Row[] =>
    (byPlace.get(`${address ?? family} ${number}`) ?? []).filter(row => serves(row, port.protocol));
  const served = new Set(frontendsOf(cluster.objects).flatMap(each => (rowsOf(each).length > 0 ? each.service : [])));
  const isMeshed = unmodelledOf(node).has('cluster-mesh');
  for (const frontend of frontendsOf(cluster.objects)) {
    const {service, as, port, family} = frontend;
    const [rows, source] = [rowsOf(frontend), {frontend}];
    if (obstacleTo(frontend)) continue;
    const gap = hasRival(cluster.objects, frontend) ? 'rival' : rows.some(isDiverted) && 'diverted';
    if (gap) inspection.skip(gap, node, {service});
    if (gap) continue;
    const isOptional = as === 'LoadBalancer' && service.hidden.includes('ipMode');
    const isDue = (as === 'ClusterIP' || replacesKubeProxy(node)) && port.protocol !== Proto.Sctp && !isOptional;
    if (rows.length === 0 && isDue && lb.whole) {
      const excuses: (MapExcuse | false)[] = [
        service.hidden.includes('labels') && 'label',
        families.size > 0 && !families.has(family) ? 'family' : served.has(service) && 'annotation',
      ];
      yield {kind: 'no-frontend', source, map: lb.place, excuses: excuses.filter(each => each !== false)};
    }
    for (const found of rows.flatMap(row =>
      compare(source, row, wantedBy(inspection, node, frontend, row), lb.whole),
    )) {
      if (!isMeshed) yield found;
      else if (found.kind !== 'stale-slot') yield {...found, excuses: ['mesh']};
      else if (topology.podHomeOf(found.backend.address)) yield found;
    }
  }
  const {services} = cluster.objects;
  const unsure = services.filter(({disputed, hidden}) => disputed || hidden.includes('addresses'));
  const isKnown = ({port}: Row): boolean =>
    services.some(({amongAll}) => amongAll) &&
    !unsure.some(({ports}) => ports.some(each => each.port === port || (each.nodePort ?? port) === port));
  for (const row of lb.all.filter(isOfService)) {
    const at = has(row, 'NodePort') ? familyOf(row.address) : row.address;
    const protocols = row.protocol ? [row.protocol] : [Proto.Tcp, Proto.Udp, Proto.Sctp];
    if (protocols.some(protocol => frontendsAt(cluster.objects, protocol, at, row.port).length > 0)) continue;
    if (isKnown(row)) yield {kind: 'left-over', row, by: 'objects'};
    else inspection.skip('all services', node);
  }
}

function* againstAgent(lb: Table<Row>, services: Table<Row>): Generator<MapDifference> {
  for (const listed of services.all.filter(isOfService)) {
    const [row, source] = [frontendAt(lb, listed, listed.internal), {listed}];
    const allowed = listed.slots.flatMap(({backend}) => backend ?? []);
    if (!row && lb.whole) yield {kind: 'no-frontend', source, map: lb.place};
    if (row && !isDiverted(row) && services.whole)
      yield* compare(source, row, {needed: backendsIn(listed), allowed}, lb.whole);
  }
  const byPlace = groupBy(services.all, placeOf);
  for (const row of services.whole ? lb.all.filter(isOfService) : [])
    if (!byPlace.get(placeOf(row))?.some(each => serves(each, row.protocol)))
      yield {kind: 'left-over', row, by: 'agent'};
}

/** The addresses of one Service port share their backends, so a wrong one is one difference. */
function keyOf(difference: MapDifference): unknown {
  if (!('source' in difference)) return 'row' in difference && `${difference.kind} ${placeOf(difference.row)}`;
  const {source, kind} = difference;
  const whose =
    'frontend' in source
      ? [source.frontend.service.namespace, source.frontend.service.name, source.frontend.port.port]
      : [source.listed.service ?? placeOf(source.listed)];
  return [kind, ...whose, 'backend' in difference && endOf(difference.backend)].join(' ');
}

export function lbDrift(inspection: Inspection, node: NodeState): MapDifference[] {
  const {lb, services} = node.cilium ?? {};
  if (!lb?.whole) inspection.skip('lb map', node);
  if (!lb) return [];
  const dangling = lb.all.flatMap(row =>
    row.slots.flatMap((slot): MapDifference | [] =>
      !slot.backend && isInUse(row, slot) && !isDiverted(row) ? {kind: 'no-backend', row, slot} : [],
    ),
  );
  const hasObjects = inspection.cluster.objects.services.some(({backends}) => backends);
  const found = hasObjects ? againstServices(inspection, node, lb) : services ? againstAgent(lb, services) : [];
  return [...groupBy([...found, ...dangling], keyOf).values()].map(([first]) => first);
}
