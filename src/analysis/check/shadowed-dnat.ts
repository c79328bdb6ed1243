import {formatEndpoint} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NatStep, PlacedRule} from '../../dataplane/walk.ts';
import {destinationsOf} from '../../dataplane/walk-node.ts';
import type {Cluster} from '../../model/cluster.ts';
import {frontendsAt} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain, Match, Rule, Table} from '../../model/rule.ts';
import {lastAction, valuesOf} from '../../model/rule-parts.ts';
import {type Entrance, entrancesOf, translationBy} from './entrances.ts';
import {arrivalBy, uplinkOf} from './probes.ts';

/** A rule would send the port to `wanted`, but the `winner` comes first and sends it to `taken`. */
export type Shadow = {
  readonly node: string;
  readonly port: number;
  readonly winner: PlacedRule | undefined;
  readonly taken: string;
  readonly wanted: string;
  readonly evidence: readonly Place[];
  /** Undefined where the two were compared in a quoted chain, to which no walk may lead. */
  readonly entrance?: Entrance;
};

function shadowOver(cluster: Cluster, node: NodeState, entrance: Entrance): Shadow | undefined {
  const {table, family, protocol, address, ports, rule, action, place} = entrance;
  const meant = translationBy(table, action);
  const uplink = uplinkOf(cluster, node, family);
  // A rule for certain senders or interfaces is not meant for the stranger that is walked here.
  const forOthers = valuesOf(rule, 'saddr') || valuesOf(rule, 'iif')?.every(name => name !== uplink.device);
  if (!meant || forOthers) return undefined;
  const outcomes = ports.map(
    port => destinationsOf(node, arrivalBy(uplink, protocol, address ?? uplink.address, port), uplink.own).steps,
  );
  const isByRule = ({by, via}: NatStep): boolean => by === 'ipvs' || via.some(step => step.rule === rule);
  if (outcomes.some(steps => steps.length === 0 || steps.some(isByRule))) return undefined;
  const [[winner]] = outcomes;
  const taken = formatEndpoint(winner.after.dst, winner.after.dport);
  const wanted = formatEndpoint(meant.to.address ?? winner.before.dst, meant.to.port ?? ports[0]);
  const sibling = winner.via.find(({chains}) => table.chains.get(chains[chains.length - 1])?.rules.includes(rule));
  const rules = sibling && table.chains.get(sibling.chains[sibling.chains.length - 1])?.rules;
  const comesLater = sibling && rules && rules.indexOf(sibling.rule) > rules.indexOf(rule);
  if (taken === wanted || comesLater) return undefined;
  const evidence = [winner.place, place, ...winner.via.map(step => step.rule.place)];
  return {node: node.name, port: ports[0], winner: winner.via.at(-1), taken, wanted, evidence, entrance};
}

const isDrawn = (match: Match): boolean => match.kind === 'chance' || ('of' in match && match.of.some(isDrawn));

/** The rules of a chain that translate a port, each with all that it asks of a packet. */
function forwardsIn(table: Table, {rules}: Chain) {
  return rules.flatMap(rule => {
    const action = lastAction(rule);
    const to = action && translationBy(table, action)?.to;
    const matches = rule.steps.flatMap(step => ('match' in step ? step.match : []));
    const [port] = valuesOf(rule, 'dport') ?? [];
    if (!to?.address || typeof port !== 'number' || matches.some(isDrawn)) return [];
    const asks = matches.map(({text}) => text).join(' ');
    return {rule, port, asks, target: formatEndpoint(to.address, to.port ?? port)};
  });
}

/** Of two rules that ask the same, the first wins. */
function* shadowsInQuote(
  node: string,
  table: Table,
  chain: Chain,
  passedOver: ReadonlySet<Rule | undefined>,
): Generator<Shadow> {
  for (const [first, ...others] of groupBy(forwardsIn(table, chain), ({asks}) => asks).values()) {
    const last = others.findLast(({target}) => target !== first.target);
    if (!last || last.rule.packets || passedOver.has(last.rule)) continue;
    const winner = {table: table.name, chains: [chain.name], rule: first.rule};
    const evidence = [first.rule.place, last.rule.place];
    yield {node, port: last.port, winner, taken: first.target, wanted: last.target, evidence};
  }
}

/** Of published ports and host ports. A Service whose rules are shadowed shows as drift. */
export const shadowsIn = memo((cluster: Cluster): Shadow[] =>
  [...cluster.nodes.values()].flatMap(node => {
    const isService = ({protocol, address, family, ports}: Entrance): boolean =>
      frontendsAt(cluster.objects, protocol, address ?? family, ports[0]).length > 0;
    const entrances = entrancesOf(node).flat();
    const walked = entrances.flatMap(entrance => (!isService(entrance) && shadowOver(cluster, node, entrance)) || []);
    const settled = new Set(
      [...entrances.filter(isService), ...walked.map(({entrance}) => entrance)].map(each => each?.rule),
    );
    const quoted = node.rules.tables.flatMap(table =>
      [...table.chains.values()].flatMap(chain =>
        chain.partial ? [...shadowsInQuote(node.name, table, chain, settled)] : [],
      ),
    );
    return [...walked, ...quoted];
  }),
);
