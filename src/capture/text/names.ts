import {type Address, type Family, familyOf, parseAddress} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import type {ReadContext} from '../capture.ts';

/** ip-10-0-1-5.ec2.internal, ec2-3-4-5-6.compute.amazonaws.com, 10-0-1-5.web.demo.svc.cluster.local. */
const EMBEDDED = /^(?:(?:ip|ec2)-(\d+-\d+-\d+-\d+)(?:\.|$)|(\d+-\d+-\d+-\d+)\..*\b(?:svc|pod)\b)/;
const MAC = /^[\da-f:]{17}$/;
const LOOPBACK = /^(?:ip6-)?localhost6?(?:\.localdomain6?)?$/;

/** Decimal digits as a 32-bit word. Number() is several times slower on a fresh string. */
export function int32(digits: string): number {
  let value = 0;
  for (let at = 0; at < digits.length; at++) value = (Math.imul(value, 10) + digits.charCodeAt(at) - 48) | 0;
  return value;
}

/** By its number or its name. */
export const portOf = (text = ''): number | undefined =>
  /^\d{1,5}$/.test(text) ? int32(text) & 0xffff : portNumber(text);

type Mac = {readonly text: string; readonly word: number; readonly firstByte: number};

/** A slice of a line would keep the whole chunk of the file in memory. */
const copyOf = (slice: string): string => Buffer.from(slice).toString();

/** Turns what a tool printed for addresses and ports into what rows hold. */
export class Names {
  readonly unknownPorts = new Set<string>();
  private readonly keys4 = new Map<string, number>();
  private readonly keys6 = new Map<string, number>();
  private readonly macs = new Map<string, Mac>();

  constructor(private readonly context: Pick<ReadContext, 'addresses' | 'resolveHost'>) {}

  /** The key of an IPv4 address. */
  ipv4(value: number): number {
    return this.context.addresses.ipv4(value);
  }

  key(printed: string, family: Family): number {
    const keys = family === 4 ? this.keys4 : this.keys6;
    let key = keys.get(printed);
    if (key === undefined) {
      const name = copyOf(printed);
      key = this.context.addresses.key(this.resolve(name, family));
      keys.set(name, key);
    }
    return key;
  }

  /** Undefined for a name. */
  mac(printed: string): Mac | undefined {
    let mac = this.macs.get(printed);
    if (mac === undefined && MAC.test(printed)) {
      const text = copyOf(printed);
      mac = {text, word: lastFourBytes(text), firstByte: Number.parseInt(text, 16)};
      this.macs.set(text, mac);
    }
    return mac;
  }

  /** -1 for a name that is not known here. */
  port(text: string): number {
    const port = portOf(text);
    if (port === undefined && this.unknownPorts.size < 5) this.unknownPorts.add(text);
    return port ?? -1;
  }

  private resolve(name: string, family: Family): Address {
    const [, aws, pod] = EMBEDDED.exec(name) ?? [];
    const embedded = (aws ?? pod ?? '').replaceAll('-', '.');
    if (LOOPBACK.test(name)) return family === 4 ? '127.0.0.1' : '::1';
    // A name may stand for an address of each family.
    const known = [this.context.resolveHost(name), parseAddress(embedded)].find(
      each => each && familyOf(each) === family,
    );
    return parseAddress(name) ?? known ?? name;
  }
}

/** Of a MAC, as the columns hold it. */
export const lastFourBytes = (mac = ''): number => Number.parseInt(mac.slice(6).replaceAll(':', ''), 16) | 0;
