import type {Sighting} from '../../correlate/sighting.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import {readsFrames} from '../../dataplane/planes.ts';
import type {Arrival, Envelope, Link} from '../../dataplane/walk.ts';
import {tunnelOf} from '../../model/devices.ts';
import {envelopeOf} from './arrival.ts';

/** A cooked header has only one MAC. */
const linkOf = (src?: string, dst?: string, vlan?: number): Link | undefined => (dst ? {src, dst, vlan} : undefined);

/** What a capture shows of a tunnel packet, and for the rest what the sender's dumps `predict`. */
function seenEnvelope(traffic: Traffic, hop: Sighting, predicted: Envelope | undefined): Envelope | undefined {
  const envelope = envelopeOf(hop);
  const {srcMac, dstMac, tunnelOptions, bytes} = traffic.detail(hop);
  const agreed = predicted?.vni === envelope?.vni ? predicted : undefined;
  // Text does not tell the MACs inside from those outside.
  const link = (bytes && linkOf(srcMac, dstMac)) ?? agreed?.link;
  return envelope && {...envelope, link, options: tunnelOptions ?? agreed?.options};
}

/**
 * Adds the link and tunnel headers to an arrival, for a node whose switch steers by them. `first` is the packet's first
 * hop there, and `previous` its last one before that.
 */
export function withFraming(
  traffic: Traffic,
  node: string,
  arrival: Arrival,
  {first, previous, led}: {readonly first?: Sighting; readonly previous?: Sighting; readonly led?: Arrival},
): Arrival {
  const state = traffic.topology.stateOf(node);
  if (!readsFrames(state) || arrival.interface === null) return arrival;
  const isAtEntrance = first?.point.interface === arrival.interface || (first?.point.mixed && !!first.tunnel);
  const entering = isAtEntrance && first?.direction !== 'out' ? first : undefined;
  const wrapped = previous?.tunnel && traffic.topology.ownerOf(previous.tunnel.dst) === node ? previous : undefined;
  const isUnwrapped = entering && !entering.tunnel && !tunnelOf(state, entering.point.interface);
  const carrier = entering?.tunnel ? entering : wrapped;
  const envelope = isUnwrapped ? undefined : carrier ? seenEnvelope(traffic, carrier, led?.envelope) : led?.envelope;
  const detail = entering && traffic.detail(entering);
  const shown = detail?.outerLink ?? (entering?.tunnel ? undefined : {src: detail?.srcMac, dst: detail?.dstMac});
  const link = linkOf(shown?.src, shown?.dst, shown?.vlan);
  // Where only the sender's capture shows the tunnel, the way in that was inferred for the packet inside does not hold.
  const isMisled = envelope && !entering && !led?.envelope;
  return {
    ...arrival,
    ...(link && {link}),
    envelope: envelope ?? arrival.envelope,
    ...(isMisled && {interface: undefined}),
  };
}
