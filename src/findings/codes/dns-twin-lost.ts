import {isLoss} from '../../analysis/explain/fate.ts';
import {lossesOf} from '../../analysis/stream/loss.ts';
import {DNS_PORT, Proto} from '../../base/protocols.ts';
import {duration} from '../../base/words.ts';
import {NONE} from '../../correlate/traffic.ts';
import {holds} from '../advice/dumps.ts';
import {blameFor} from '../advice/loss.ts';
import {countOf, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

/** Microseconds. A query sent later than this finds the conntrack entry of the first in place. */
const TOGETHER = 10_000;

/** A resolver asks for A and AAAA at once. Each query makes a conntrack entry, and only one of them can be inserted. */
export const dnsTwinLost: Definition = {
  code: 'dns-twin-lost',
  supersedes: ['packet-loss'],

  ofConnection(connection) {
    const {protocol, client, server, start, last: end} = connection.summary;
    const lacksAnAnswer = protocol === Proto.Udp && server.packets > 0 && server.packets < client.packets;
    if (!lacksAnAnswer || connection.outline.original.dport !== DNS_PORT || connection.failure) return undefined;
    const {topology, opening} = connection;
    const lost = connection.hops(client.widest === NONE ? client.odd : client.first);
    const [[sent], [twin]] = [lost, opening.hops];
    const leftTogether =
      sent?.point === twin.point && Math.abs((sent.time ?? Number.NaN) - (twin.time ?? Number.NaN)) <= TOGETHER;
    if (!leftTogether) return undefined;
    const {fate, last} = connection.follow('request', true, lost);
    const {node} = last.point;
    const translates = opening.visits.some(visit => visit.node === node && visit.changes.length > 0);
    if (fate.kind !== 'vanished' || !isLoss(fate) || last.direction === 'out' || !translates) return undefined;
    if (lossesOf(connection).some(loss => blameFor(connection, loss, loss.packets)?.isRule)) return undefined;
    const failed = countOf(topology, node, 'conntrack.insert_failed');
    if (!failed && holds(topology.stateOf(node), 'conntrack counters', last.dst)) return undefined;
    const proof = failed
      ? `insert_failed is ${failed.value} there.`
      : 'If insert_failed in `conntrack -S` does not rise there, look for a rate limit or an eBPF program (`bpftool net`).';
    return {
      node,
      message: `Two DNS queries left one socket together. One went on; the other is seen at ${pointName(last)} and not at ${fate.absent.interface}.${end - start > 1e6 ? ` The lookup took ${duration(end - start)}.` : ''}`,
      restsOn: [
        {unless: `That fits the race to insert a conntrack entry on ${node}. ${proof}`},
        {absence: fate.absent},
      ],
      fix: 'Add "options single-request-reopen" to the dnsConfig of the pod (glibc only; it recreates the pod), or run NodeLocal DNSCache.',
      evidence: [failed?.place],
    };
  },
};
