import {isIPv4} from 'node:net';
import type {Address} from '../base/address.ts';
import {ipv6At} from './frame.ts';

/** Keys whose top five bits are these are indexes. They take the place of 240.0.0.0/5, which is reserved. */
const enum Key {
  Listed = 0b11110,
  FirstListed = Listed << 27,
  IndexMask = (1 << 27) - 1,
}

const RECENT_BITS = 12;

/** Gives every address one 32-bit key: an IPv4 address is its own, and all others are numbered as they come. */
export class AddressBook {
  private readonly listed: Address[] = [];
  private readonly keys = new Map<Address, number>();
  /** Open addressing, five words a slot: an IPv6 address and its key. */
  private slots = new Int32Array(5 * 256);
  private filled = 0;
  /** The IPv4 addresses that were asked for last, by a hash of their keys. */
  private readonly recentKeys = new Int32Array(2 ** RECENT_BITS);
  private readonly recent = new Array<Address>(2 ** RECENT_BITS).fill(dotted(0));

  /** How many are numbered. */
  get size(): number {
    return this.listed.length;
  }

  ipv4(value: number): number {
    return value >>> 27 === Key.Listed ? this.list(dotted(value)) : value | 0;
  }

  ipv6(view: DataView, at: number): number {
    const a = view.getInt32(at);
    const b = view.getInt32(at + 4);
    const c = view.getInt32(at + 8);
    const d = view.getInt32(at + 12);
    const slot = this.find(a, b, c, d);
    if (this.slots[slot + 4] !== 0) return this.slots[slot + 4];
    const key = this.list(ipv6At(view, at));
    this.slots.set([a, b, c, d, key], slot);
    if (++this.filled * 10 > this.slots.length) this.grow();
    return key;
  }

  /** The key of a canonical address or of a host name. */
  key(address: Address): number {
    if (!isIPv4(address)) return this.list(address);
    return this.ipv4(address.split('.').reduce((value, byte) => (value << 8) | Number(byte), 0));
  }

  address(key: number): Address {
    if (key >>> 27 === Key.Listed) return this.listed[key & Key.IndexMask];
    const at = Math.imul(key, 0x9e3779b1) >>> (32 - RECENT_BITS);
    if (this.recentKeys[at] !== key) {
      this.recentKeys[at] = key;
      this.recent[at] = dotted(key);
    }
    return this.recent[at];
  }

  private list(address: Address): number {
    let key = this.keys.get(address);
    if (key === undefined) {
      key = Key.FirstListed | (this.listed.push(address) - 1);
      this.keys.set(address, key);
    }
    return key;
  }

  private find(a: number, b: number, c: number, d: number): number {
    const {slots} = this;
    const mask = slots.length / 5 - 1;
    const hash = Math.imul(Math.imul(Math.imul(Math.imul(a, 31) + b, 0x85ebca6b) + c, 0xc2b2ae35) + d, 0x9e3779b1);
    for (let index = (hash ^ (hash >>> 15)) & mask; ; index = (index + 1) & mask) {
      const at = index * 5;
      if (slots[at + 4] === 0) return at;
      if (slots[at + 3] === d && slots[at + 2] === c && slots[at + 1] === b && slots[at] === a) return at;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Int32Array(old.length * 4);
    for (let at = 0; at < old.length; at += 5) {
      if (old[at + 4] === 0) continue;
      this.slots.set(old.subarray(at, at + 5), this.find(old[at], old[at + 1], old[at + 2], old[at + 3]));
    }
  }
}

const dotted = (value: number): Address =>
  `${value >>> 24}.${(value >>> 16) & 255}.${(value >>> 8) & 255}.${value & 255}`;

/** Of an address's key and a port. It differs for any two ports of one address. */
export function endpointHash(address: number, port: number): number {
  const mixed = Math.imul(address, 0x9e3779b1);
  return Math.imul((mixed ^ (mixed >>> 15)) + port, 0x85ebca6b) >>> 0;
}
