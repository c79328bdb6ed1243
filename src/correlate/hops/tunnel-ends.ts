import type {Address} from '../../base/address.ts';
import type {Point} from '../../capture/points.ts';
import type {SeenTunnels} from '../../model/topology/topology.ts';
import type {Sighting} from '../sighting.ts';

/** A node that shows a packet bare and then wrapped has the tunnel's source address; the other way round, its destination. */
export function tunnelsSeenIn(packets: Iterable<readonly Sighting[]>): SeenTunnels {
  const ends = new Map<Address, Point>();
  let vxlanPort: number | undefined;
  for (const sightings of packets) {
    for (const {tunnel, point, time} of sightings) {
      if (tunnel?.kind === 'vxlan') vxlanPort ??= tunnel.dport ?? undefined;
      if (!tunnel || time === null || point.placed.capture.facts.approximateTimes) continue;
      const bareTimes = sightings.flatMap(other =>
        !other.tunnel && other.point.node === point.node ? (other.time ?? []) : [],
      );
      const unwrapped = bareTimes.some(bare => bare > time + 1) && bareTimes.every(bare => bare >= time);
      const wrapped = bareTimes.length > 0 && bareTimes.every(bare => bare < time);
      const own = unwrapped ? tunnel.dst : tunnel.src;
      if ((unwrapped || wrapped) && !ends.has(own)) ends.set(own, point);
    }
  }
  return {ends, vxlanPort};
}
