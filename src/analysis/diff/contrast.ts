// Whether two behaviours differ in a way that a client or a server would notice.

import {groupBy} from '../../base/maps.ts';
import {isPrivate} from '../../base/private-ranges.ts';
import {dropOf, natOf, stepsOf} from '../../dataplane/steps.ts';
import {hasAddress} from '../../model/addresses.ts';
import {endpointAt} from '../../model/cilium/lookup.ts';
import {Facing, facingOf, type Topology} from '../../model/topology/topology.ts';
import {type Both, both, other, type When} from './both.ts';
import {type Counterparts, servicesByAddress} from './counterparts.ts';
import {FIRST_EPHEMERAL, listens} from './lines/sockets.ts';
import {SOURCES} from './lines/sources.ts';
import {type Behaviour, type Lack, lastOf, shareOf, type Way} from './ways.ts';

/** Most harmful first. */
export const KINDS = ['broken', 'may-break', 'opened', 'server', 'source', 'path', 'failure'] as const;
export type Kind = (typeof KINDS)[number];

/** `telling` are the ways that show the difference. */
export type Contrast = {readonly kind: Kind; readonly sides: Both<Behaviour>; readonly telling: Both<readonly Way[]>};

/** Rules give a third as 0.33333333349. */
const NEGLIGIBLE = 1e-4;

const translates = ({request}: Way, side: 'src' | 'dst'): boolean => request.visits.some(({walk}) => natOf(walk, side));

function callsClusterIp({cluster}: Topology, {start: {node, arrival}}: Behaviour): boolean {
  const {dst} = arrival.header;
  return servicesByAddress(cluster).has(dst) || SOURCES.some(source => source.isClusterIp?.(node, dst));
}

/** What a way that ends in no drop lacks, going by what the other side does. */
function lackOf(counterparts: Counterparts, sides: Both<Behaviour>, when: When, way: Way): Lack | undefined {
  const {topologies} = counterparts.sides;
  const [topology, {header}, last] = [topologies[when], way, lastOf(way)];
  const theirs = sides[other(when)].ways.filter(({failure}) => !failure);
  const called = sides[other(when)].start.arrival.header.dst;
  const isDelivered = last.ending.kind === 'delivered';
  const isVirtual = (side: When): boolean => callsClusterIp(topologies[side], sides[side]);
  if (translates(way, 'dst')) {
    const isNew = !theirs.some(each => each.header.dst === header.dst);
    if (counterparts.isAbandoned(when, header.dst, isNew)) return 'pod';
  } else if (theirs.some(each => translates(each, 'dst'))) {
    // A port that is translated only now may have been served by the node itself.
    const isUnserved = when === 1 && isDelivered && !listens(topology.stateOf(last.node), header);
    if (isVirtual(other(when)) || isUnserved) return 'translation';
  } else if (theirs.length === 0 && !isDelivered && isVirtual(other(when)) && !isVirtual(when)) {
    // Until its Service exists, a ClusterIP takes the default route to nobody.
    return 'translation';
  } else if (!isDelivered && !topology.homeOf(header.dst) && hasAddress(sides[other(when)].start.node, called)) {
    return 'address';
  }
  const isUnroutable = topology.podHomeOf(header.src) || (isPrivate(header.src) && !isPrivate(header.dst));
  const leavesBare = last.ending.kind === 'sent' && !last.ending.envelope && !translates(way, 'src');
  const isOutside = !topology.homeOf(header.dst) && !topologies[other(when)].homeOf(header.dst);
  const wasHidden = theirs.some(each => each.header.dst === header.dst && translates(each, 'src'));
  return isUnroutable && leavesBare && isOutside && wasHidden && !topology.ownerOf(header.src)
    ? 'masquerade'
    : undefined;
}

const sameSets = (lists: Both<readonly unknown[]>): boolean =>
  lists.every((list, when) => list.every(each => lists[1 - when].includes(each)));

/** Compares the ways that work, in terms that outlast a pod. */
class Routes {
  constructor(
    private readonly counterparts: Counterparts,
    private readonly sides: Both<Behaviour>,
    private readonly ways: Both<readonly Way[]>,
  ) {}

  contrast(): Omit<Contrast, 'sides'> | undefined {
    const servers = both(when => groupBy(this.ways[when], way => this.serverOf(when, way)));
    const shares = both(when => (name: string) => shareOf(servers[when].get(name) ?? []) / shareOf(this.ways[when]));
    const counts = both(when => (name: string) => new Set(servers[when].get(name)?.map(({header}) => header.dst)).size);
    const differs = (name: string): boolean =>
      Math.abs(shares[0](name) - shares[1](name)) > NEGLIGIBLE || counts[0](name) !== counts[1](name);
    if (servers.some(each => [...each.keys()].some(differs))) return {kind: 'server', telling: this.ways};

    // The way to a server depends on where it runs, which is no more a change than its name.
    const placed = both(when =>
      groupBy(this.ways[when], way => `${this.serverOf(when, way)} ${this.homeOf(when, way)}`),
    );
    for (const kind of ['source', 'path'] as const) {
      for (const [name, before] of placed[0]) {
        const telling = [before, placed[1].get(name) ?? []] as const;
        if (telling[1].length > 0 && !sameSets(both(when => telling[when].map(way => this[kind](when, way)))))
          return {kind, telling};
      }
    }
    return undefined;
  }

  /** As the first side has it. */
  private addressOf(when: When, address: string): string {
    return when === 0 ? address : this.counterparts.mirror(address);
  }

  private serverOf(when: When, {header: {dst, dport}}: Way): string {
    const {topologies} = this.counterparts.sides;
    const {node, arrival} = this.sides[when].start;
    const isOwn = topologies[when].ownerOf(dst) === node.name;
    const isShared = this.ways[other(when)].some(({header}) => header.dst === dst);
    const isGuest = !topologies[when].podAt(dst) && topologies[when].podHomeOf(dst);
    const address = !isShared && (isOwn || isGuest) ? this.addressOf(when, dst) : dst;
    // A proxy on the node takes any port that is free.
    const port = isOwn && dport !== arrival.header.dport && (dport ?? 0) >= FIRST_EPHEMERAL ? 'any' : dport;
    return `${dst === arrival.header.dst ? 'as called' : this.counterparts.lastingName(when, address)} ${port}`;
  }

  /** Of two nodes, each is near to its own pods and far from the other's. */
  private homeOf(when: When, {header}: Way): string | undefined {
    const home = this.counterparts.sides.topologies[when].homeOf(header.dst);
    return home === this.sides[when].start.node.name ? '' : home;
  }

  private source(when: When, way: Way): string {
    const {header} = this.sides[when].start.arrival;
    const {src, sport} = way.header;
    const isKept = src === header.src || (header.src === '' && src === header.dst);
    // A port that is drawn at random is as good as the client's own.
    return `${isKept ? 'kept' : this.addressOf(when, src)} ${sport ?? header.sport}`;
  }

  private path(when: When, {request}: Way): string {
    const {topologies, isTwoNodes} = this.counterparts.sides;
    const legs = request.visits.map(({walk}, at) => {
      const {ending, header, node} = walk;
      if (ending.kind !== 'sent') return ending.kind;
      const state = topologies[when].stateOf(node);
      const device = state.interfaces.get(ending.interface ?? '')?.master ?? ending.interface;
      if (topologies[when].podHomeOf(header.dst) === node && facingOf(state, ending.interface ?? '') !== Facing.Network)
        return 'pod';
      const tunnel = ending.envelope?.kind;
      const hop = ending.envelope?.outer.dst ?? (ending.nextHop === header.dst ? '' : ending.nextHop);
      // Two machines name their devices as they like, and reach each other by opposite addresses.
      if (isTwoNodes)
        return `${tunnel} ${at < request.visits.length - 1 || topologies[when].homeOf(header.dst) ? '' : hop && this.addressOf(when, hop)}`;
      return `${device} ${tunnel} ${hop} ${stepsOf(walk, 'dispatch').map(({server}) => server.address)}`;
    });
    return legs.join();
  }
}

/** Cilium's policies follow a client's identity, so what they do to two unlike clients says nothing of the nodes. */
function differByIdentity(walked: Both<Behaviour>): boolean {
  const [one, another] = walked.map(({start: {node, arrival}}) =>
    node.cilium && arrival.header.src ? endpointAt(node.cilium, arrival.header.src)?.identity : undefined,
  );
  const isDenied = walked.some(({ways}) => ways.some(way => dropOf(lastOf(way))?.cause === 'cilium-policy'));
  return isDenied && (one === undefined || one !== another);
}

export function contrastOf(counterparts: Counterparts, walked: Both<Behaviour>): Contrast | undefined {
  // A pod that is its Service's backend has no like on another node.
  const callsItself = ({start, ways}: Behaviour): boolean =>
    ways.some(({header}) => header.dst === start.arrival.header.src);
  if (counterparts.sides.isTwoNodes && (walked.some(callsItself) || differByIdentity(walked))) return undefined;
  const sides = both(when => ({
    ...walked[when],
    ways: walked[when].ways.map(way =>
      way.failure ? way : {...way, failure: lackOf(counterparts, walked, when, way)},
    ),
  }));
  const [failing, working] = [true, false].map(fails =>
    both(when => sides[when].ways.filter(({failure}) => !!failure === fails)),
  );
  const growth = shareOf(failing[1]) - shareOf(failing[0]);
  // One bad backend is a larger share of fewer.
  const isRescaled =
    failing[0].length === failing[1].length &&
    working.every(({length}) => length > 0) &&
    working[0].length !== working[1].length;
  if (!isRescaled && growth > NEGLIGIBLE) return {kind: 'broken', sides, telling: [working[0], failing[1]]};
  if (!isRescaled && growth < -NEGLIGIBLE) return {kind: 'opened', sides, telling: [failing[0], working[1]]};
  if (working.some(({length}) => length === 0)) {
    const isTold = (way: Way): boolean =>
      way.failure === 'listener' || (way.failure === 'request' && !!dropOf(lastOf(way))?.answer);
    const isPlain = failing.flat().every(way => way.failure === 'listener' || dropOf(lastOf(way)));
    return isPlain && !sameSets(both(when => failing[when].map(isTold)))
      ? {kind: 'failure', sides, telling: failing}
      : undefined;
  }
  const found = new Routes(counterparts, sides, working).contrast();
  if (found) return {...found, sides};
  const risks = both(when => sides[when].doubtful.filter(way => dropOf(lastOf(way))));
  return risks[1].length > 0 ? {kind: 'may-break', sides, telling: [risks[0], risks[1]]} : undefined;
}
