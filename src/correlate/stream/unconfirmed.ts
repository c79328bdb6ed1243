// Datagrams, replies and bare ACKs, of which no later packet says whether they arrived.

import {Proto} from '../../base/protocols.ts';
import {Col} from '../../packet/row.ts';
import type {Kept} from '../connections/kept.ts';
import type {Settled} from '../connections/settled.ts';
import {bestSeen, type Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {tallyFor} from './delivery.ts';
import {entriesBefore} from './ledger.ts';
import {passesOrigin} from './origin.ts';

/** A packet that nothing will acknowledge. Only its being seen less often than others can tell that it was lost. */
export function followUnconfirmed(sender: Sender, packet: Settled): void {
  const {kept, way, sightings} = packet;
  const isCounting = !!sender.delivery?.tallies.length || way !== sender.firstWay;
  const isAcknowledgement = packet.protocol === Proto.Tcp;
  if (!isCounting || completesShortOne(sender, packet)) return;
  if (!isAcknowledgement && !sender.delivery?.tallies.length && sender.packets > 1) {
    const first = tallyFor(sender, kept, {way: sender.firstWay, sightings: sender.firstSightings});
    first.packet = kept.copy(kept, sender.first);
    first.trailing = sender.packets - 1;
    for (const entry of entriesBefore(packet, true, Number.POSITIVE_INFINITY)) entry.isOpen = true;
  }
  outdo(sender, packet);
  const isShort = sightings < sender.mostSightings;
  if (isAcknowledgement && (!isShort || endsLikeFirst(sender, packet))) return;
  const tally = tallyFor(sender, kept, packet);
  if (tally.packet === NONE) tally.packet = packet.keep();
  if (isShort) tally.latest.packet = packet.keep(tally.latest.packet);
  tally.wasOutdone ||= isShort;
  tally.trailing++;
  if (packet.entry) packet.entry.isOpen = true;
}

/** In a long queue of alike packets, a capture of several interfaces may show one as two: up to the queue, and from it on. */
function completesShortOne({delivery, mostSightings}: Sender, packet: Settled): boolean {
  for (const tally of delivery?.tallies ?? []) {
    const start = tally.latest.packet;
    if (start === NONE || tally.sightings + packet.sightings !== mostSightings) continue;
    if (!(packet.kept.pointsOf(start) & packet.points) || !isFurtherOn(start, packet)) continue;
    const count = (['trailing', 'between', 'leading'] as const).find(key => tally[key] > 0);
    if (!count) continue;
    tally[count]--;
    for (const entry of entriesBefore(packet, true)) {
      if (!entry.isOpen || entry.way !== tally.way) continue;
      entry.isOpen = false;
      break;
    }
    return true;
  }
  return false;
}

const isFurtherOn = (start: Kept, packet: Settled): boolean =>
  !passesOrigin(start, packet) && packet.ring.column(packet.slot, Col.Ttl) <= packet.kept.column(start, Col.Ttl);

/** Spares the many connections whose later packets bypass a point that the SYN passed, as on a bridge. */
function endsLikeFirst({first, widest}: Sender, packet: Settled): boolean {
  const {kept} = packet;
  let last = bestSeen({first, widest});
  for (let row = last; row !== NONE; row = kept.next(row))
    if (kept.column(row, Col.Ttl) <= kept.column(last, Col.Ttl)) last = row;
  return packet.passes(last);
}

/** The packet shows that the captures were still running, further on than the latest of some other ways got. */
export function outdo({delivery}: Sender, {sightings}: Settled): void {
  if (!delivery) return;
  for (const tally of delivery.tallies) {
    if (tally.sightings >= sightings) continue;
    tally[tally.wasOutdone ? 'between' : 'leading'] += tally.trailing;
    if (tally.wasOutdone) tally.longestRun = Math.max(tally.longestRun, tally.trailing);
    tally.trailing = 0;
    tally.wasOutdone = true;
  }
}
