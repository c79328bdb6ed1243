import {type Address, addressValue, familyOf} from '../base/address.ts';
import type {Finding} from '../base/finding.ts';
import {Proto} from '../base/protocols.ts';
import {listOf} from '../base/words.ts';
import {podAddressesOf} from '../kernel/pod-routes.ts';
import {hasTable} from '../kernel/route-table.ts';
import type {Walk} from '../kernel/walk.ts';
import type {NodeState} from '../state/node.ts';
import {lossOf} from '../trace/findings.ts';
import {journeysFrom, lastOf} from '../trace/journeys.ts';
import type {Check, Context} from './check.ts';

/** Calico routes blocks of 64 addresses, the smallest in common use. */
const BLOCK_BITS = 6n;
const ANY_PORT = 8080;

/** For a peer with no dump, flannel's annotation on its Node tells its MAC. */
function wrongAnnotatedMac({cluster}: Context, {node, ending, header}: Walk, owner: string): Finding | undefined {
  const object = cluster.objects.nodes.find(({name}) => name === owner);
  const {innerMac, innerMacFrom} = (ending.kind === 'sent' && ending.envelope) || {};
  if (!object?.vtepMac || !innerMacFrom || innerMac === object.vtepMac || familyOf(header.dst) === 6) return undefined;
  return {
    code: 'wrong-mac',
    severity: 'fault',
    certainty: 'likely',
    node,
    message: `${node} addresses packets for pods on ${owner} to the MAC ${innerMac}, but that Node's annotation says ${object.vtepMac}.`,
    fix: `Restart the network plugin on ${node}.`,
    evidence: [innerMacFrom, object.place],
  };
}

function obstacle(context: Context, node: NodeState, src: Address, dst: Address, owner: string): Finding | undefined {
  const {cluster, names} = context;
  const arrival = {
    header: {protocol: Proto.Tcp, src, sport: null, dst, dport: ANY_PORT},
    interface: src ? undefined : null,
  };
  for (const unfiltered of [false, true]) {
    const world = {cluster, names, options: {unfiltered}};
    const [journey] = journeysFrom(world, {node, arrival});
    const walk = lastOf(journey);
    const loss = lossOf(world, journey);
    const {ending} = walk;
    // A rule that drops the pod's own packet may be a network policy at work, so look past it.
    const filtered =
      ending.kind === 'dropped' &&
      (ending.contested || (ending.cause === 'rule' && !ending.outer) || (ending.cause === 'policy' && walk.blind));
    if (filtered) continue;
    // Forwarding has a check of its own, and a pod that has only just gone leaves a blackhole on its node.
    if (
      ending.kind === 'dropped' &&
      (ending.cause === 'forwarding-off' || (ending.cause === 'blackhole' && walk.node === owner))
    )
      return undefined;
    if (loss && ending.kind === 'dropped' && ending.cause === 'policy' && !ending.outer)
      return {...loss, certainty: 'likely'};
    return loss ?? wrongAnnotatedMac(context, walk, owner);
  }
  return undefined;
}

/** Walks a packet from each node to the pods of each other: routes, tunnel peers, MACs, and filters on the tunnel. */
export const podNetwork: Check = context => {
  const {cluster} = context;
  const pods = podAddressesOf(cluster);
  const found = new Map<string, {finding: Finding; pairs: Set<string>}>();
  for (const node of cluster.nodes.values()) {
    for (const [owner, addresses] of pods) {
      if (owner === node.name) continue;
      for (const dst of new Map(
        addresses.toReversed().map(address => [addressValue(address) >> BLOCK_BITS, address]),
      ).values()) {
        const family = familyOf(dst);
        if (!hasTable(node, 'main', family) || node.routesKnown === 'some') {
          context.skip(
            'routes and tunnels to other nodes',
            `\`ip ${family === 6 ? '-6 ' : ''}route show table all\``,
            node,
          );
          continue;
        }
        const src = pods.get(node.name)?.find(address => familyOf(address) === family) ?? '';
        const finding = obstacle(context, node, src, dst, owner);
        if (!finding) continue;
        const key = `${finding.code} ${finding.node} ${JSON.stringify(finding.evidence[0])}`;
        found.set(key, {
          finding: found.get(key)?.finding ?? finding,
          pairs: (found.get(key)?.pairs ?? new Set<string>()).add(`${node.name} → ${owner}`),
        });
      }
    }
  }
  for (const {finding, pairs} of found.values())
    context.report({
      ...finding,
      message: `Pods cannot be reached across nodes (${listOf([...pairs])}). ${finding.message}`,
    });
};
