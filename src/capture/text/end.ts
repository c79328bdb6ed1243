import {Code, isDigit} from './codes.ts';
import type {Printed} from './printed.ts';

const LONGEST_PORT = 5;

/** A host as tcpdump prints it, perhaps with a dot and a port. It is read where it stands: cutting it out is dear. */
export class End {
  hasColon = false;
  /** How many numbers it starts with, each followed by a dot. */
  numbers = 0;
  private from = 0;
  private to = 0;
  private lastDot = -1;
  /** What stands before the last dot, if it is an IPv4 address. */
  private ipv4: number | undefined;
  /** What stands after it, if it is a port's number. */
  private portNumber: number | undefined;

  constructor(private readonly printed: Printed) {}

  /** Reads a word, but for the colon after the last of two ends. Says whether there was anything. */
  read(isLast: boolean): boolean {
    const {codes, at: from} = this.printed;
    let dots = 0;
    let bytes = 0;
    let address = 0;
    let number = 0;
    let isNumber = true;
    let start = from;
    let at = from;
    this.hasColon = false;
    this.numbers = 0;
    for (let code = codes[at]; code > Code.Space; code = codes[++at]) {
      if (isDigit(code)) number = (Math.imul(number, 10) + code - Code.Zero) | 0;
      else if (code === Code.Dot) {
        const digits = isNumber ? at - start : 0;
        if (digits > 0 && this.numbers === dots) this.numbers++;
        if (isByte(number, digits)) bytes++;
        address = (address << 8) | number;
        dots++;
        number = 0;
        isNumber = true;
        start = at + 1;
      } else if (code === Code.Colon && isLast && codes[at + 1] <= Code.Space) break;
      else {
        isNumber = false;
        this.hasColon ||= code === Code.Colon;
      }
    }
    this.from = from;
    this.to = at;
    this.lastDot = dots > 0 ? start - 1 : -1;
    this.ipv4 = dots === 4 && bytes === 4 ? address : undefined;
    this.portNumber = isNumber && at > start && at - start <= LONGEST_PORT ? number & 0xffff : undefined;
    this.printed.at = at;
    return at > from;
  }

  get whole(): string {
    return this.printed.text.slice(this.from, this.to);
  }

  /** The key of the address, for an end that has a port. */
  get host(): number {
    const {printed, ipv4, lastDot} = this;
    if (ipv4 !== undefined) return printed.names.ipv4(ipv4);
    return printed.address(printed.text.slice(this.from, lastDot < 0 ? this.to : lastDot));
  }

  /** -1 for a name that is not known here. */
  get port(): number {
    const {printed, lastDot} = this;
    return this.portNumber ?? printed.names.port(printed.text.slice(lastDot < 0 ? this.from : lastDot + 1, this.to));
  }
}

/** Without leading zeros. */
const isByte = (number: number, digits: number): boolean =>
  number < 256 && digits === (number > 99 ? 3 : number > 9 ? 2 : 1);
