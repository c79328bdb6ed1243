import type {Connection} from '../../analysis/explain/connection.ts';
import {PATIENCE} from '../../analysis/explain/outcome.ts';
import {
  type Lookup,
  lookupsIn,
  lookupsOf,
  type Query,
  successOf,
  unsettledIn,
  wantsAddress,
} from '../../analysis/stream/lookups.ts';
import {resultOf} from '../../analysis/stream/said.ts';
import {failedUpstreamOf, type Upstream} from '../../analysis/stream/upstream.ts';
import {formatEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {counted, listOf} from '../../base/words.ts';
import {isFailure} from '../../correlate/stream/messages-dns.ts';
import type {Claim, Definition} from '../definition.ts';

const MOST_UPSTREAMS = 3;

const serverOf = ({final}: Query): string => formatEnd(final, 'dst');

const deedOf = ({ask}: Query): string => (ask.answer === 0 ? 'is not seen to answer' : `answered ${resultOf(ask)}`);

function upstreamText({queries}: Upstream): string {
  const deeds = new Set(queries.map(query => `${formatEnd(query.original, 'dst')}, which ${deedOf(query)}`));
  return `It had passed the question on to ${[...deeds].slice(0, MOST_UPSTREAMS).join(', and to ')}.`;
}

function fixFor(query: Query, upstream: Upstream | undefined): string {
  const [onward] = upstream?.queries ?? [];
  const server = onward && formatEnd(onward.original, 'dst');
  if (onward?.ask.answer === 0)
    return `See that ${server} is up and can be reached from ${onward.original.src}, or give the forwarder another upstream (in CoreDNS, the \`forward\` line).`;
  if (onward) return `Look at ${server} and its log: ${serverOf(query)} only passes its failure on.`;
  return resultOf(query.ask) === 'REFUSED'
    ? `See whether ${serverOf(query)} serves this zone, and allows queries and recursion for ${query.final.src}.`
    : `Read the log of ${serverOf(query)}. If it forwards, capture there to see what its upstream says.`;
}

function claimOf(connection: Connection, lookup: Lookup): Claim | undefined {
  const {scene, summary, traffic} = connection;
  if (successOf(lookup)) return undefined;
  const own = unsettledIn(lookup).filter(query => query.summary === summary);
  const failed = own.filter(({ask}) => isFailure(ask.answer));
  const query = failed.find(wantsAddress) ?? failed[0] ?? own.find(({ask}) => ask.answer === 0);
  if (!query) return undefined;
  const upstream = failedUpstreamOf(scene, query);
  if (failed.length === 0) {
    // Silence alone has causes on the way, which other findings name.
    const [sent] = connection.request;
    const wait = PATIENCE + (query.ask.start - summary.start || 0);
    if (!upstream || !sent || !traffic.coverage.waited(sent, wait)) return undefined;
  }

  const isAboutAddress = lookup.some(wantsAddress);
  const others = new Set(lookup.filter(one => serverOf(one) !== serverOf(query)).map(serverOf));
  const isPartlyForgotten = lookupsIn(scene)
    .crowded.get(query.original.src)
    ?.some(busy => busy !== summary && !(busy.start > query.ask.end + PATIENCE || busy.last < query.ask.start));
  const isPrintedStream =
    summary.protocol === Proto.Tcp && connection.reply.some(({point}) => !point.placed.capture.frame);
  const sentences = [
    `The lookup of ${query.name || 'a name'} got no ${isAboutAddress ? 'address' : `${query.type} record`}: ${serverOf(query)} ${deedOf(query)}.`,
    upstream && upstreamText(upstream),
    others.size > 0 && `The client also asked ${counted(others.size, 'other server')}: ${listOf([...others])}.`,
  ];
  return {
    node: null,
    isNote: !isAboutAddress || isPartlyForgotten,
    message: sentences.filter(Boolean).join(' '),
    restsOn: [
      isPartlyForgotten && {unless: 'Another socket of this client asked too much to follow, and may have got one.'},
      isPrintedStream && {
        unless: 'Text shows only the first response of a segment, and a later one may have an address.',
      },
      upstream?.isOwn === false && {unless: 'Only the name, the node and the time tie the two queries together.'},
    ],
    fix: fixFor(query, upstream),
  };
}

/** Judged by the whole lookup: a failure that another query or server made good is none. */
export const dnsFailed: Definition = {
  code: 'dns-failed',
  isAboutTarget: true,
  supersedes: ['unanswered'],

  ofConnection(connection) {
    let note: Claim | undefined;
    for (const lookup of lookupsOf(connection)) {
      const claim = claimOf(connection, lookup);
      if (claim && !claim.isNote) return claim;
      note ??= claim;
    }
    // A note must not take the place of the fault that the silence is.
    return connection.summary.server.packets > 0 && note;
  },
};
