// Services against the flows of Open vSwitch. A switch serves them to its own ports, so the probes start at a pod's.

import {type Address, type Family, familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {Proto, TcpFlag} from '../../base/protocols.ts';
import {passesBalancers} from '../../dataplane/ovs/balancers.ts';
import {isOpaque} from '../../dataplane/premises.ts';
import {dropOf, natOf, stepsOf} from '../../dataplane/steps.ts';
import type {NatStep, Walk} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import {type Cluster, objectName} from '../../model/cluster.ts';
import {
  backendsOf,
  endpointsUsed,
  type Frontend,
  frontendsAt,
  frontendsOf,
  hasRival,
  rangesOf,
} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import {flowsOn, virtualAddressesOn} from '../../model/openflow/services.ts';
import {vipAt} from '../../model/ovn/origin.ts';
import {podsOn} from '../../model/topology/pod-network.ts';
import {entranceFor} from '../trace/start.ts';
import {type Difference, type Drift, differencesOf, endOfStep, excusesAmong} from './drift.ts';
import type {Inspection} from './inspection.ts';
import {clientIn, STRANGERS, uplinkOf} from './probes.ts';
import {fits, otherReadings, proxyOn} from './readings.ts';

const CLIENTS_TRIED = 4;
/** OVN-Kubernetes gives a node only its own pod of this Service, if it has one. */
const PREFERS_OWN_NODE = 'openshift-dns/dns-default';
/** What a gateway router of OVN-Kubernetes calls its own node. */
const HOST_ALIAS = /^(?:169\.254\.|fd69:)/;

/** Whether the switch is what translates Services there. */
export const balancesByFlows = (cluster: Cluster, node: NodeState, family: Family): boolean =>
  virtualAddressesOn(node).some(
    ({protocol, address, port}) =>
      familyOf(address) === family && frontendsAt(cluster.objects, protocol, address, port).length > 0,
  ) ||
  // Its flows may have lost every Service. Kube-OVN may leave them to kube-proxy, and has no such port.
  (node.interfaces.has('ovn-k8s-mp0') && flowsOn(node).length > 0);

const CUT_SHORT = ['some-flows', 'too-many-outcomes'];

/** Whether the walk shows what becomes of the address. What follows the choice of a backend does not matter. */
function isTelling(node: NodeState, walk: Walk): boolean {
  const {assumptions, blind} = walk;
  if (assumptions.some(({premise}) => CUT_SHORT.includes(premise.about))) return false;
  if (natOf(walk, 'dst') || passesBalancers(node, walk)) return true;
  // The flows may leave it to the host's rules, or drop it for a policy's sake.
  const isHostKnown = !blind || node.rules.tables.length > 0;
  const isSure = !assumptions.some(each => isOpaque(each) || each.open);
  return stepsOf(walk, 'lookup').length > 0 && !dropOf(walk) && isHostKnown && isSure;
}

/** The step that chooses each backend, for the first of the clients that gets so far. Undefined if none does. */
function probe(
  node: NodeState,
  clients: readonly Address[],
  protocol: number,
  dst: Address,
  dport: number,
): NatStep[] | undefined {
  for (const src of clients) {
    const header = {
      protocol,
      src,
      sport: null,
      dst,
      dport,
      ttl: 64,
      tcpFlags: protocol === Proto.Tcp ? TcpFlag.Syn : undefined,
    };
    const walks = walkNode(node, {header, interface: entranceFor(node, src)}, {unfiltered: true}).filter(
      ({probability}) => probability > 0,
    );
    if (walks.every(walk => isTelling(node, walk))) return walks.flatMap(walk => natOf(walk, 'dst') ?? []);
  }
  return undefined;
}

const podClients = memo((cluster: Cluster) =>
  memo((node: NodeState) => ({
    4: podsOn(cluster, node, 4).slice(0, CLIENTS_TRIED),
    6: podsOn(cluster, node, 6).slice(0, CLIENTS_TRIED),
  })),
);

function stepsFor({cluster, topology}: Inspection, node: NodeState, frontend: Frontend): NatStep[] | undefined {
  const {as, family, port, number, address = uplinkOf(cluster, node, family).address} = frontend;
  const [range] = rangesOf(frontend);
  const clients =
    as === 'ClusterIP' ? podClients(cluster)(node)[family] : [(range && clientIn(range)) ?? STRANGERS[family]];
  const own = backendsOf(frontend).find(backend => topology.ownerOf(backend.address) === node.name);
  return probe(node, clients, port.protocol, address, number)?.map(step =>
    own && HOST_ALIAS.test(step.after.dst) ? {...step, after: {...step.after, dst: own.address}} : step,
  );
}

function compare(inspection: Inspection, node: NodeState, frontend: Frontend): Difference[] {
  const [{cluster, topology, skip}, {service}] = [inspection, frontend];
  const steps = stepsFor(inspection, node, frontend);
  if (!steps) {
    skip('flows', node, {service});
    return [];
  }
  const proxy = proxyOn(cluster, node.name);
  const [wanted, ends] = [endpointsUsed(frontend, proxy)?.endpoints ?? [], new Set(steps.map(endOfStep))];
  const near = objectName(service) === PREFERS_OWN_NODE ? wanted.filter(each => each.node === node.name) : [];
  if (fits(ends, {endpoints: wanted}) || (near.length > 0 && fits(ends, {endpoints: near}))) return [];
  const readings = otherReadings(cluster, frontend, proxy);
  const fitting = readings.filter(reading => fits(ends, reading));
  const gap = hasRival(cluster.objects, frontend) ? 'rival' : fitting.find(reading => 'unknown' in reading)?.unknown;
  if (gap) skip(gap, node, {service});
  // Plugins differ in which hints and policies they heed, as versions of kube-proxy do.
  else if (fitting.length > 0) skip('plugin', node, {service});
  else return differencesOf({frontend, steps, wanted, readings}, topology);
  return [];
}

/** Unless `takesAll`, something else may serve the addresses by which clients come from outside. */
export function flowDifferences(
  inspection: Inspection,
  node: NodeState,
  frontends: readonly Frontend[],
  takesAll: boolean,
): Difference[] {
  return frontends.flatMap(frontend =>
    takesAll || frontend.as === 'ClusterIP' ? compare(inspection, node, frontend) : [],
  );
}

/** What the flows still balance although no Service has it. */
export function leftInFlows({cluster, skip}: Inspection, node: NodeState): Drift[] {
  const {objects} = cluster;
  const all = virtualAddressesOn(node);
  const unclaimed = all.filter(({protocol, address, port}) =>
    [address, familyOf(address)].every(at => frontendsAt(objects, protocol, at, port).length === 0),
  );
  // Flows with no Service among them are some other load balancer's.
  if (unclaimed.length === all.length || frontendsOf(objects).length === 0) return [];
  const hasAll =
    objects.services.some(({amongAll}) => amongAll) &&
    !objects.services.some(({disputed, hidden}) => disputed || hidden.includes('addresses'));
  return unclaimed.flatMap(({protocol, address, port, place}): Drift | [] => {
    const family = familyOf(address);
    if (!probe(node, podClients(cluster)(node)[family], protocol, address, port)?.length) return [];
    const name = vipAt(node, {protocol, dst: address, dport: port}, place)?.ids?.get('k8s.ovn.org/owner');
    if (hasAll)
      return {
        kind: 'left-over',
        node: node.name,
        byFlows: true,
        offer: {protocol, family, address, port, place, name},
        excuses: excusesAmong({foreign: !name}),
      };
    skip('all services', node);
    return [];
  });
}
