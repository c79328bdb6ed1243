import type {Connection} from '../../analysis/explain/connection.ts';
import {
  allClaimantsOf,
  areOnOneVlan,
  type Claimant,
  type Contest,
  contestsIn,
  linkOf,
  macOf,
  overlap,
  serversOf,
} from '../../analysis/explain/rivals.ts';
import {memo} from '../../base/maps.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import type {Claim, Definition} from '../definition.ts';

/** What is seen where packets go to another host than they should. No dump explains these. */
const SYMPTOMS = [
  'port-closed',
  'unanswered',
  'lost-between-nodes',
  'wrong-mac',
  'reset-by-peer',
  'reset-in-path',
  'packet-loss',
  'syn-lost',
  'missing-route',
];
/** Microseconds. A host may first speak up when a packet has reached it. */
const SPEAKS_WITHIN = 6e6;
/** A neighbour entry does not outlast this without being confirmed. */
const REMEMBERED = 300e6;

/** Those about its ends and next hops, on links that it crossed. */
function contestsOf(connection: Connection): Contest[] {
  const {traffic, topology, request, reply, opening} = connection;
  const hops = [...request, ...reply].filter(hop => !hop.tunnel);
  const nextHops = opening.visits.flatMap(({walk: {ending}}) => (ending.kind === 'sent' && ending.nextHop) || []);
  const links = new Set(hops.map(({point}) => linkOf(topology, point)));
  return [...new Set([...hops.flatMap(({src, dst}) => [dst, src]), ...nextHops])]
    .flatMap(address => contestsIn(traffic).get(address) ?? [])
    .filter(({link}) => links.has(link));
}

const isTextual = (traffic: Traffic, {frame}: Claimant): boolean => traffic.detail(frame).text !== undefined;

function claimOf(
  traffic: Traffic,
  {address, link}: Contest,
  claimants: readonly Claimant[],
  effect: string,
  unless?: string,
): Claim | false {
  const [{point}] = claimants.map(({frame}) => frame);
  const told = claimants.map(claimant => {
    const {
      frame,
      position,
      point: {
        placed: {capture},
      },
    } = claimant.frame;
    const file = capture.fileAt?.(position) ?? capture.file;
    const place = {file, line: isTextual(traffic, claimant) ? position : frame};
    return {place, text: `${macOf(traffic, claimant)} (frame ${frame})`};
  });
  return (
    areOnOneVlan(traffic, claimants) && {
      node: point.node,
      message: `${claimants.length === 2 ? 'Two' : claimants.length} MACs claim ${address} at ${link}: ${told.map(({text}) => text).join(', then ')}.${effect}`,
      restsOn: [
        !!unless && {unless},
        point.mixed && {
          unless: 'The capture does not tell its interfaces apart, so the two may be on different links.',
        },
      ],
      fix: `Find the host of each MAC, as in the forwarding table of the bridge or switch, and take ${address} from the one that should not have it.`,
      evidence: told.map(({place}) => place),
    }
  );
}

/** The server's address, where one MAC has answered on this port and the connection met another. */
function metAnother(
  connection: Connection,
  contest: Contest,
  claimants: readonly Claimant[],
): Claim | false | undefined {
  const {traffic, topology, summary, final, request, reply} = connection;
  const isOnLink = ({point}: Sighting): boolean => linkOf(topology, point) === contest.link;
  const endings = [connection.refusal ?? [], summary.reset ? connection.hops(summary.reset.packet) : [], reply].flat();
  const answeredBy = endings.find(
    hop => isOnLink(hop) && hop.src === contest.address && claimants.some(({mac}) => mac === hop.srcMac),
  )?.srcMac;
  const sentTo = (connection.failure?.replay.hops ?? request).find(
    hop => isOnLink(hop) && claimants.some(({mac}) => mac === hop.dstMac),
  )?.dstMac;
  const latest = claimants.findLast(({first}) => !(first > summary.last))?.mac;
  const met =
    claimants.find(({mac}) => mac === (connection.refusal || summary.reset ? answeredBy : sentTo)) ??
    claimants.find(({mac}) => mac === latest);
  const serving = serversOf(traffic, contest).filter(({ports}) => ports.has(final.dport));
  const rightful = serving.find(({mac}) => mac !== met?.mac);
  const isSharedNow = overlap(claimants);
  if (!met || (!rightful && (serving.length > 0 || !isSharedNow))) return undefined;
  // A pod's address goes to a new pod, which owes nobody the old one's ports.
  if (!isSharedNow && topology.podAt(contest.address)) return undefined;
  const served = rightful ? `, while ${macOf(traffic, rightful)} answers on that port` : '';
  const doubt = !isSharedNow
    ? 'The first is not heard from again, so the address may have moved on purpose, as in a failover.'
    : rightful
      ? undefined
      : 'No capture shows that the other would have answered.';
  return claimOf(traffic, contest, claimants, ` This connection met ${macOf(traffic, met)}${served}.`, doubt);
}

function asCause(connection: Connection, contest: Contest): Claim | false | undefined {
  const {traffic, summary, final} = connection;
  const isServers = contest.address === final.dst;
  const claimants = isServers ? allClaimantsOf(traffic, contest) : contest.claimants;
  if (claimants.length < 2 || claimants[1].first > summary.last + SPEAKS_WITHIN) return undefined;
  if (isServers) return metAnother(connection, contest, claimants);
  // A refusal shows that packets found the server and the client.
  const isRecent = !(claimants[1].last < summary.start - REMEMBERED);
  const isSuspect = overlap(claimants) && isRecent && connection.refusal?.[0].src !== final.dst;
  return (
    isSuspect &&
    claimOf(
      traffic,
      contest,
      claimants,
      ' Packets of this connection may have gone to either.',
      'No capture shows where they ended.',
    )
  );
}

export const duplicateAddress: Definition = {
  code: 'duplicate-address',

  behindFault: (connection, {code}) =>
    SYMPTOMS.includes(code) &&
    connection.failure?.fate.kind !== 'dropped' &&
    contestsIn(connection.traffic).size > 0 &&
    contestsOf(connection)
      .map(contest => asCause(connection, contest))
      .find(Boolean),

  ofConnection(connection) {
    const {traffic, summary} = connection;
    const shared = sharedIn(traffic);
    if (shared.size === 0 || !traffic.hasEnd(summary.client.first, address => shared.has(address))) return undefined;
    const contest = contestsOf(connection).find(({claimants}) => overlap(claimants));
    const claim =
      contest &&
      claimOf(
        traffic,
        contest,
        contest.claimants,
        ' Each connection goes to the one that spoke last.',
        'One host does that too, if its bond balances or it has two devices on the link.',
      );
    return claim && {...claim, isNote: true};
  },
};

const sharedIn = memo(
  (traffic: Traffic) =>
    new Set(
      [...contestsIn(traffic).values()].flat().flatMap(({address, claimants}) => (overlap(claimants) ? address : [])),
    ),
);
