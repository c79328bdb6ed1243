import {headerOf} from '../../analysis/explain/arrival.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import {formatEnd, reversed, sameEnd, sameEnds} from '../../base/address.ts';
import {TcpFlag} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {Facing} from '../../model/topology/topology.ts';
import {on, sh} from '../advice/command.ts';
import {UNTIL_REBOOT} from '../advice/settings.ts';
import {countOf, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

const SETTING = 'net.netfilter.nf_conntrack_tcp_be_liberal';

/** The client's own reset, addressed to the server behind the address that it called. */
const bypassesDnat = ({topology, request: [first], outline}: Connection, reset: Sighting): boolean =>
  reset.point === first.point &&
  topology.facing(first.point) !== Facing.Bridge &&
  sameEnd('src', reset, first) &&
  !sameEnd('dst', reset, first) &&
  sameEnd('dst', reset, outline.final);

/** A reset in the client's name that starts, with a fresh TTL, at the node that masquerades it. */
function comesFromNode(connection: Connection, reset: Sighting): boolean {
  const {topology, traffic, request} = connection;
  if (reset.src === request[0].src || topology.ownerOf(reset.src) !== reset.point.node) return false;
  const {hops} = connection.opening;
  const forwarded = hops.find(hop => hop.point === reset.point && sameEnds(hop, reset));
  return (
    (reset.ttl ?? 0) > (forwarded?.ttl ?? 255) &&
    traffic.coverage.watch(hops[0].point, reset, headerOf(reset, hops[0])) !== undefined
  );
}

/** NAT passes over what conntrack calls INVALID, and whoever then gets the segment knows no such connection. */
export const invalidReset: Definition = {
  code: 'invalid-reset',
  supersedes: ['ipvs-idle-timeout'],

  ofConnection(connection) {
    const {reset, client, server, proceeded, closing} = connection.summary;
    if (!reset?.byClient || reset.atOpening || client.finished || !proceeded) return undefined;
    const {topology, request} = connection;
    const [sent] = connection.hops(reset.packet);
    // A host that knows no such connection acknowledges nothing.
    if ((sent.kind ?? 0) & TcpFlag.Ack) return undefined;
    const side = bypassesDnat(connection, sent) ? 'dst' : comesFromNode(connection, sent) ? 'src' : undefined;
    const node =
      side && connection.opening.visits.find(({changes}) => changes.some(change => change.side === side))?.node;
    if (!node || !connection.reply.some(hop => sameEnds(hop, reversed(request[0])))) return undefined;

    const stray = connection
      .hops(server.odd)
      .findLast(hop => hop.point === sent.point && sameEnds(hop, reversed(sent)));
    const effect =
      side === 'dst'
        ? `reached the client from ${formatEnd(sent, 'dst')} instead of ${formatEnd(request[0], 'dst')}, and the client answered it with a reset`
        : `was not passed on to the client, and ${node} itself answered it with a reset that the client never sent`;
    const [liberal, invalid] = [
      topology.stateOf(node).sysctls.get(SETTING),
      countOf(topology, node, 'conntrack.invalid'),
    ];
    const forgotten = `its entry was flushed or had expired${closing.silence ? ` in ${duration(closing.silence.length)} of silence` : ''}`;
    const isLiberal = liberal?.value === '1';
    const unless = isLiberal
      ? `${SETTING} is already 1, so most likely ${forgotten} (\`conntrack -E -e DESTROY\` on ${node} would show it).`
      : `Conntrack on ${node} does that to a segment that it calls INVALID, usually one outside the TCP window (${invalid ? `it has counted ${invalid.value}` : '`conntrack -S` there counts them'}), or if ${forgotten}.`;
    return {
      node,
      message: `The connection worked until one segment from the server${stray ? ` (frame ${stray.frame} at ${pointName(stray)})` : ''} was left untranslated. It ${effect}.`,
      restsOn: [{unless}],
      fix: isLiberal
        ? `Send keepalives more often than conntrack on ${node} forgets a connection, and look for what flushes its table.`
        : `${on(node, sh`sysctl -w ${SETTING}=1`)} Conntrack then checks the window of no TCP connection there, and leaves that to their ends. ${UNTIL_REBOOT} Or drop this server's packets in state INVALID in ${side === 'dst' ? 'FORWARD' : 'INPUT'}.`,
      evidence: [liberal?.place, invalid?.place],
    };
  },
};
