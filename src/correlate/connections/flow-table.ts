import {mix} from '../../base/mix.ts';
import {NONE} from '../join/ring.ts';

const enum Slot {
  A,
  B,
  Ports,
  /** Never 0 in a slot that is in use. */
  Protocol,
  Newest,
  Previous,
  Stride,
}

/**
 * From addresses and ports, in either direction, to the two latest connections that used them: ports are reused, and late
 * packets of the old connection mingle with the new. A value is a connection's id * 2, plus 1 for the server's side.
 */
export class FlowTable {
  /** The results of the last `find`. */
  newest = NONE;
  previous = NONE;
  private slots = new Int32Array(1024 * Slot.Stride);
  private mask = 1023;
  private filled = 0;
  /** Whether the last key was turned round to reach the order in which it is stored. */
  private turned = 0;

  find(src: number, dst: number, ports: number, protocol: number): boolean {
    const at = this.locate(src, dst, ports, protocol, false);
    if (this.slots[at + Slot.Protocol] === 0) return false;
    const previous = this.slots[at + Slot.Previous];
    this.newest = this.slots[at + Slot.Newest] ^ this.turned;
    this.previous = previous === NONE ? NONE : previous ^ this.turned;
    return true;
  }

  set(src: number, dst: number, ports: number, protocol: number, value: number): void {
    if (this.filled * 4 > this.mask * 3) this.rebuild(() => true);
    const at = this.locate(src, dst, ports, protocol, true);
    const {slots} = this;
    if (slots[at + Slot.Newest] >> 1 === value >> 1 || slots[at + Slot.Previous] >> 1 === value >> 1) return;
    slots[at + Slot.Previous] = slots[at + Slot.Newest];
    slots[at + Slot.Newest] = value ^ this.turned;
  }

  /** Forgets the connections that are not wanted, and sizes the table for the rest. */
  rebuild(wanted: (id: number) => boolean): void {
    const old = this.slots;
    const stays = (value: number): boolean => value !== NONE && wanted(value >> 1);
    let staying = 0;
    for (let at = 0; at < old.length; at += Slot.Stride) {
      if (old[at + Slot.Protocol] === 0) continue;
      if (!stays(old[at + Slot.Previous])) old[at + Slot.Previous] = NONE;
      if (!stays(old[at + Slot.Newest])) {
        old[at + Slot.Newest] = old[at + Slot.Previous];
        old[at + Slot.Previous] = NONE;
      }
      if (old[at + Slot.Newest] === NONE) old[at + Slot.Protocol] = 0;
      else staying++;
    }
    this.mask = (1 << Math.max(10, Math.ceil(Math.log2(staying * 2 + 1)))) - 1;
    this.slots = new Int32Array((this.mask + 1) * Slot.Stride);
    this.filled = 0;
    for (let at = 0; at < old.length; at += Slot.Stride) {
      if (old[at + Slot.Protocol] === 0) continue;
      const protocol = old[at + Slot.Protocol] - 1;
      const into = this.locate(old[at + Slot.A], old[at + Slot.B], old[at + Slot.Ports], protocol, true);
      this.slots[into + Slot.Newest] = old[at + Slot.Newest];
      this.slots[into + Slot.Previous] = old[at + Slot.Previous];
    }
  }

  private locate(src: number, dst: number, ports: number, protocol: number, claim: boolean): number {
    const turn = src > dst || (src === dst && ports >>> 16 > (ports & 0xffff));
    const a = turn ? dst : src;
    const b = turn ? src : dst;
    const pair = turn ? (ports << 16) | (ports >>> 16) : ports;
    const {slots, mask} = this;
    this.turned = turn ? 1 : 0;
    for (let index = mix(mix(mix(protocol, a), b), pair) & mask; ; index = (index + 1) & mask) {
      const at = index * Slot.Stride;
      const held = slots[at + Slot.Protocol];
      const hasSameEnds = slots[at + Slot.Ports] === pair && slots[at + Slot.A] === a && slots[at + Slot.B] === b;
      if (held === protocol + 1 && hasSameEnds) return at;
      if (held !== 0) continue;
      if (claim) {
        slots[at + Slot.A] = a;
        slots[at + Slot.B] = b;
        slots[at + Slot.Ports] = pair;
        slots[at + Slot.Protocol] = protocol + 1;
        slots[at + Slot.Newest] = slots[at + Slot.Previous] = NONE;
        this.filled++;
      }
      return at;
    }
  }
}
