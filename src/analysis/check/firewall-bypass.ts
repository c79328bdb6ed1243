// A published port is translated before routing and then forwarded, so the rules for the host's own ports never see it.

import {isByRules} from '../../dataplane/drops.ts';
import {dropOf, natOf, stepsOf} from '../../dataplane/steps.ts';
import type {Arrival, NatStep, RuleStep, Walk} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import {hasAddress} from '../../model/addresses.ts';
import type {Cluster} from '../../model/cluster.ts';
import {frontendsAt} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain, Table} from '../../model/rule.ts';
import {isOnOwnLink} from '../../model/topology/owners.ts';
import {type Entrance, entrancesOf, translationBy} from './entrances.ts';
import {arrivalBy, hasAddressIn, uplinkOf} from './probes.ts';

/** A stranger's packet takes the walk `passed`. Without its translation, it would take `stopped`. */
export type Bypass = {readonly device?: string; readonly nat: NatStep; readonly passed: Walk; readonly stopped: Walk};

/** The same node with other chains. It inherits the rest, of which some is read only on first use. */
function withChains(node: NodeState, change: (chain: Chain) => Chain): NodeState {
  const tables = node.rules.tables.map((table): Table => {
    const chains = new Map([...table.chains].map(([name, chain]) => [name, change(chain)]));
    return {...table, chains, baseChains: table.baseChains.map(chain => chains.get(chain.name) ?? chain)};
  });
  return Object.create(node, {rules: {value: {...node.rules, tables}}});
}

const acceptsPort = ({hook, verdict, reasons}: RuleStep): boolean =>
  hook === 'FORWARD' &&
  verdict?.kind === 'accept' &&
  reasons.some(each => each.kind === 'value' && /dport$/i.test(each.field));

/** An engine admits its own port once at most. A second rule for it is the operator's. */
function isAdmittedTwice(node: NodeState, arrival: Arrival, passed: Walk): boolean {
  const [first, second] = stepsOf(passed, 'rule').filter(acceptsPort);
  if (!first || second) return !!second;
  const without = withChains(node, chain =>
    chain.name === first.chains.at(-1) ? {...chain, rules: chain.rules.filter(rule => rule !== first.rule)} : chain,
  );
  return stepsOf(walkNode(without, arrival)[0], 'rule').some(acceptsPort);
}

export function bypassesOf(cluster: Cluster, node: NodeState): Bypass[] {
  const isPublished = ({table, action, family, protocol, address, ports}: Entrance): boolean =>
    hasAddressIn(node, family) &&
    (address === undefined || hasAddress(node, address)) &&
    frontendsAt(cluster.objects, protocol, address ?? family, ports[0]).length === 0 &&
    translationBy(table, action)?.kind === 'DNAT';
  const entrances = entrancesOf(node).flat().filter(isPublished);
  if (entrances.length === 0) return [];
  const untranslating = withChains(node, chain => (chain.base?.type === 'nat' ? {...chain, rules: []} : chain));
  const found = new Map<string, Bypass>();
  for (const {table, family, protocol, address, ports} of entrances) {
    const uplink = uplinkOf(cluster, node, family);
    const arrival = arrivalBy(uplink, protocol, address ?? uplink.address, ports[0]);
    const [stopped] = walkNode(untranslating, arrival);
    const drop = dropOf(stopped);
    // A firewall that translates the port in its own table means to.
    if (!drop || !isByRules(drop) || drop.hook !== 'INPUT' || drop.table.place === table.place) continue;
    const [passed] = walkNode(node, arrival);
    const nat = natOf(passed, 'dst');
    if (
      nat &&
      passed.ending.kind === 'sent' &&
      isOnOwnLink(node, nat.after.dst) &&
      !isAdmittedTwice(node, arrival, passed)
    )
      found.set(`${protocol} ${arrival.header.dst} ${ports[0]}`, {device: uplink.device, nat, passed, stopped});
  }
  return [...found.values()];
}
