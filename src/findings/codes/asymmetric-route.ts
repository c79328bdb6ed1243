import {headerOf} from '../../analysis/explain/arrival.ts';
import type {Connection, Failure} from '../../analysis/explain/connection.ts';
import {whatIf} from '../../analysis/explain/scene.ts';
import {reversed} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {dropOf, routingOf} from '../../dataplane/steps.ts';
import type {RuleStep} from '../../dataplane/walk.ts';
import {devicesWith} from '../../model/addresses.ts';
import {quoted} from '../advice/command.ts';
import {lacking} from '../advice/dumps.ts';
import {changeRule, KUBE_PROXY, ownerOfRule} from '../advice/owners.ts';
import {countOf, dropClaim, droppedIn, packetName} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

const testsState = ({reasons}: RuleStep): boolean =>
  reasons.some(reason => reason.kind === 'value' && reason.field === 'ctState');

/** A reply that left by the way its request came passes for an answer, though a later node may drop it. */
function failureIn(connection: Connection): Failure | undefined {
  const {opened, proceeded, client, server} = connection.summary;
  const isUnfinished = opened && !proceeded && client.repeats && server.packets > 0 && connection.reply.length > 0;
  return connection.failure ?? (isUnfinished ? connection.follow('reply', false, connection.reply) : undefined);
}

/** With two uplinks, the reply takes the default route though it bears the other one's address. */
function byOtherUplink({what, fate, last}: Failure, {topology, request}: Connection): Claim | undefined {
  const {node, walk} = fate.visit;
  if (what !== 'reply' || fate.kind !== 'left' || last.direction !== 'out' || last.tunnel) return undefined;
  const entrance = request.find(hop => hop.point.node === node && hop.direction === 'in')?.point.interface;
  const {device, via, route} = routingOf(walk) ?? {};
  const holders = devicesWith(topology.stateOf(node), last.src);
  if (!entrance || !via || device !== last.point.interface || !holders.includes(entrance) || holders.includes(device))
    return undefined;
  return {
    node,
    tells: 'guess',
    message: `The request came into ${node} by ${entrance}, but the reply leaves by ${device}, with ${entrance}'s address ${last.src}, and is never acknowledged. Providers and firewalls drop such packets.`,
    restsOn: [{unless: `No capture shows what ${via} does with it.`}],
    fix: `Have ${quoted(node)} answer by the way that it was asked: mark the connections that come in by ${quoted(entrance)}, and route that mark by a table of its own.`,
    evidence: [route?.place],
  };
}

/** Conntrack follows TCP through its handshake, so on a node that sees half of it, all but the SYN is INVALID. */
export const asymmetricRoute: Definition = {
  code: 'asymmetric-route',
  supersedes: ['wrong-tunnel-endpoint', 'lost-in-node'],
  ofFailure: byOtherUplink,

  ofConnection(connection) {
    const failure = connection.summary.protocol === Proto.Tcp && failureIn(connection);
    if (!failure || failure.what === 'request') return undefined;
    const {byClient, fate, last} = failure;
    const {visit} = fate;
    const {node} = visit;
    const other = byClient ? connection.reply : connection.opening.hops;
    const diedThere = (fate.kind === 'dropped' || fate.kind === 'vanished') && last.point.node === node;
    const wentElsewhere = other.length > 0 && !other.some(hop => hop.point.node === node);
    const absence =
      diedThere &&
      wentElsewhere &&
      connection.traffic.coverage.watch(last.point, other[0], headerOf(last, reversed(last)));
    if (!absence) return undefined;
    const flow = {state: 'invalid', direction: byClient ? 'original' : 'reply', opening: visit.walk} as const;
    const walk = whatIf(connection.scene, visit, visit.before, flow).find(one => dropOf(one)?.via.some(testsState));
    if (!walk) return undefined;
    const dropped = droppedIn(connection.topology, walk, !byClient);
    const rule = dropped.drop.via.at(-1);
    const spare =
      rule && ownerOfRule(rule) === KUBE_PROXY
        ? 'start kube-proxy with --conntrack-tcp-be-liberal (1.29 or later), so that it leaves the rule out and conntrack checks no TCP windows'
        : changeRule(rule, 'exempt this traffic from the rule');
    const claim = dropClaim(
      dropped,
      `The two directions take different ways. The ${packetName(failure)} comes through ${node}, but the ${byClient ? 'reply' : 'request'} is seen only on ${[...new Set(other.map(hop => hop.point.node))].join(' and ')}. Conntrack on ${node} missed half of the handshake and calls the packet INVALID, which a rule drops.`,
      `Route both directions through the same nodes, or masquerade the request where it enters, which hides the client's address. Failing that, on ${node}, ${spare}.`,
    );
    const {topology} = connection;
    const [command] = lacking(topology.stateOf(node), walk.header.dst, 'conntrack counters');
    const invalid = countOf(topology, node, 'conntrack.invalid')?.value ?? 'no';
    const unless = command
      ? `${command} on ${node} would show whether it counts them as invalid.`
      : `${node} has counted ${invalid} invalid packets, of whatever connections.`;
    return {...claim, restsOn: [{drop: walk}, {assumed: fate.opaque}, fate.kind === 'vanished' && {unless}]};
  },
};
