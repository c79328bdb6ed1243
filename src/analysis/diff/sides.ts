// What is compared with what.

import {FAMILIES} from '../../base/address.ts';
import {UserError} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import {addressOfNode} from '../../dataplane/next-stop.ts';
import {withEndpointsAsPods} from '../../model/cilium/endpoint-pods.ts';
import {type Cluster, type KubeObjects, requireState} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import {Topology} from '../../model/topology/topology.ts';
import {STRANGERS, uplinkOf} from '../check/probes.ts';
import {unknownName} from '../trace/start.ts';
import {type Both, both, other, WHENS} from './both.ts';
import {level, noteFormerSettings, type OneSided} from './level.ts';

export type Sides = {
  /** Of what both sides have dumps of. */
  readonly topologies: Both<Topology>;
  readonly pairs: readonly Both<NodeState>[];
  /** The one pair is of two machines, and not of one at two times. */
  readonly isTwoNodes: boolean;
  readonly oneSided: readonly OneSided[];
  /** The same with all that each node has, if that is more. */
  readonly unlevelled?: Sides;
};

const hasObjects = ({pods, services, nodes}: KubeObjects): boolean => pods.length + services.length + nodes.length > 0;

const hasState = ({interfaces, routes, rules, sysctls, ipvs, cilium, ovs}: NodeState): boolean =>
  interfaces.size + rules.tables.length + rules.completeFamilies.length + sysctls.size > 0 ||
  !!(routes ?? ipvs ?? cilium ?? ovs);

function pairsOf(clusters: Both<Cluster>): Both<NodeState>[] {
  const nodes = both(when => [...clusters[when].nodes.values()].filter(hasState));
  if (nodes.every(({length}) => length === 1)) return [both(when => nodes[when][0])];
  const pairs = nodes[0].flatMap(node =>
    nodes[1].filter(({name}) => name === node.name).map(twin => [node, twin] as const),
  );
  if (pairs.length > 0) return pairs;
  const [before, after] = nodes.map(list => listOf(list.map(({name}) => name)) || 'none');
  throw new UserError(
    `the two have no node in common: the first has ${before}, and the second ${after}; name two with --nodes A,B`,
  );
}

function nodeNamed({nodes}: Cluster, name: string): NodeState {
  const node = nodes.get(name);
  if (!node) throw unknownName('--nodes: there is no dump of', name, [...nodes.keys()]);
  return node;
}

/** The name of a lone node may be only that of its folder, such as `yesterday`. */
function areTwoMachines(clusters: Both<Cluster>, pair: Both<NodeState>): boolean {
  const uplinks = both(when => uplinkOf(clusters[when], pair[when], 4));
  const macs = both(when => pair[when].interfaces.get(uplinks[when].device ?? '')?.mac);
  const addresses = both(when => FAMILIES.map(family => addressOfNode(clusters[when], pair[when], STRANGERS[family])));
  const differIn = ([one, another]: Both<string | undefined>): boolean => !!one && !!another && one !== another;
  const shareMac = !!macs[0] && macs[0] === macs[1];
  return pair[0].name !== pair[1].name && !shareMac && differIn(both(when => addresses[when].find(Boolean)));
}

/** Where no dump shows a node's address, a made-up one lets probes be sent to it. */
function withAddresses(cluster: Cluster): Cluster {
  const [node, second] = cluster.nodes.values();
  const isBare = !second && FAMILIES.every(family => !addressOfNode(cluster, node, STRANGERS[family]));
  if (!isBare || node.allAddressesKnown) return cluster;
  const addresses = FAMILIES.map(family => uplinkOf(cluster, node, family).address);
  const standIn = {name: node.name, addresses, podRanges: [], place: {file: '', line: 0}};
  return {...cluster, objects: {...cluster.objects, nodes: [standIn, ...cluster.objects.nodes]}};
}

/** With `names`, the first node of the first cluster is compared with the second of the second. Throws UserError. */
export function sidesOf(clusters: Both<Cluster>, names?: Both<string>, hasSameDumps = false): Sides {
  for (const cluster of clusters) requireState(cluster);
  const given = names ? [both(when => nodeNamed(clusters[when], names[when]))] : pairsOf(clusters);
  const oneSided: OneSided[] = [];
  const levelled = given.map(pair => (hasSameDumps ? noteFormerSettings : level)(pair, oneSided));
  const isUneven = oneSided.length > 0 && !hasSameDumps;

  for (const when of names ? [] : WHENS) {
    const paired = new Set(given.map(pair => pair[when]));
    for (const node of clusters[when].nodes.values())
      if (!paired.has(node) && hasState(node)) oneSided.push({subject: 'node', when, node: node.name});
  }
  const objects = both(when => {
    const [own, theirs] = [clusters[when].objects, clusters[other(when)].objects];
    if (hasObjects(own) || !hasObjects(theirs)) return own;
    oneSided.push({subject: 'objects', when: other(when)});
    return theirs;
  });
  const isTwoNodes = names ? names[0] !== names[1] : areTwoMachines(clusters, given[0]);
  const sidesWith = (pairs: readonly Both<NodeState>[]): Sides => {
    const topologies = both(when => {
      const own = names && clusters[0] === clusters[1] ? pairs[0] : pairs.map(pair => pair[when]);
      const nodes = new Map([...(names ? clusters[when].nodes : []), ...own.map(node => [node.name, node] as const)]);
      return new Topology(withAddresses(withEndpointsAsPods({nodes, objects: objects[when]})));
    });
    return {topologies, pairs, isTwoNodes, oneSided};
  };
  return {...sidesWith(levelled), unlevelled: isUneven ? sidesWith(given) : undefined};
}
