import {isIcmp, Proto, TcpFlag} from '../../../base/protocols.ts';
import {Flag} from '../../../packet/row.ts';
import {isIcmpError} from '../../../packet/transport/icmp.ts';
import {type Fields, sameFlow} from './listed.ts';

const MOST_WAITING = 64;
/** Microseconds. "Host unreachable" comes after three tries of ARP, a second apart. */
const LONGEST_WAIT = 4e6;

type Sent = {readonly fields: Fields; readonly time?: number};

/** Finds the packet that an ICMP error is about, for forms that do not print it: one that has had no answer yet. */
export class UnquotedErrors {
  private waiting: Sent[] = [];

  /** Takes every packet in order. False for an error that may be about any of several calls, or about none. */
  add(fields: Fields, time: number | undefined): boolean {
    const {protocol, kind, src, dst, sport, dport} = fields;
    if (isIcmp(protocol) && isIcmpError(protocol, kind ?? 0))
      return fields.quote !== undefined || this.attach(fields, time);
    if (protocol === Proto.Arp || sport === undefined) return true;
    const asked = {...fields, src: dst, dst: src, sport: dport, dport: sport};
    this.waiting = this.waiting.filter(sent => !sameFlow(sent.fields, asked) && !sameFlow(sent.fields, fields));
    if (this.waiting.push({fields, time}) > MOST_WAITING) this.waiting.shift();
    return true;
  }

  private attach(error: Fields, time: number | undefined): boolean {
    const isRecent = (sent: Sent): boolean => !((time ?? 0) - (sent.time ?? 0) > LONGEST_WAIT);
    const candidates = this.waiting.filter(
      sent => sent.fields.src === error.dst && isRecent(sent) && isCall(sent.fields),
    );
    const toSender = candidates.filter(sent => sent.fields.dst === error.src);
    const [first, ...others] = toSender.length > 0 ? toSender : candidates;
    if (!first || others.some(({fields}) => fields.dst !== first.fields.dst || fields.dport !== first.fields.dport))
      return false;
    const {src, dst, protocol, sport, dport, flags} = first.fields;
    error.quote = {src, dst, protocol, sport, dport, flags: flags & (Flag.NoSrcPort | Flag.NoDstPort)};
    this.waiting.splice(this.waiting.indexOf(first), 1);
    return true;
  }
}

/** A bare ACK, a FIN or a reset waits for no answer. */
const isCall = ({protocol, kind = 0, payload, likelyPayload}: Fields): boolean =>
  protocol !== Proto.Tcp || (kind & TcpFlag.Syn) !== 0 || (payload ?? likelyPayload ?? 0) > 0;
