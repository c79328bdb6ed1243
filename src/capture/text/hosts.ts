import {isIPv4} from 'node:net';
import {type Address, parseAddress} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import type {ReadContext} from '../capture.ts';
import {word} from './cursor.ts';

/** ip-10-0-1-5.ec2.internal, ec2-3-4-5-6.compute.amazonaws.com, 10-0-1-5.web.demo.svc.cluster.local. */
const EMBEDDED = /^(?:(?:ip|ec2)-(\d+-\d+-\d+-\d+)(?:\.|$)|(\d+-\d+-\d+-\d+)\..*\b(?:svc|pod)\b)/;
const LOOPBACK: Readonly<Record<string, Address>> = {'ip6-localhost': '::1', localhost6: '::1', localhost: '127.0.0.1'};

/** Turns what tcpdump printed for hosts and ports into what rows hold. */
export class Hosts {
  readonly unknownPorts = new Set<string>();
  private readonly keys = new Map<string, number>();

  constructor(private readonly context: Pick<ReadContext, 'addresses' | 'resolveHost'>) {}

  key(host: string): number {
    let key = this.keys.get(host);
    if (key === undefined) {
      // A slice of a line would keep the whole chunk of the file in memory.
      const name = Buffer.from(host).toString();
      key = this.context.addresses.key(this.resolve(name));
      this.keys.set(name, key);
    }
    return key;
  }

  /** -1 for a name that is not known here. */
  port(text: string): number {
    if (/^\d{1,5}$/.test(text)) return word(text) & 0xffff;
    const port = portNumber(text);
    if (port === undefined && this.unknownPorts.size < 5) this.unknownPorts.add(text);
    return port ?? -1;
  }

  private resolve(name: string): Address {
    const [, aws, pod] = EMBEDDED.exec(name) ?? [];
    const embedded = (aws ?? pod ?? '').replaceAll('-', '.');
    const loopback = Object.hasOwn(LOOPBACK, name) ? LOOPBACK[name] : undefined;
    return parseAddress(name) ?? this.context.resolveHost(name) ?? loopback ?? (isIPv4(embedded) ? embedded : name);
  }
}
