// A line of HTTP, TLS or the like hides its TCP header. The lines before it tell whose it is, if only one connection is open.
import {Proto, TcpFlag} from '../../../base/protocols.ts';
import type {Fields} from '../listed/listed.ts';
import {PADDED, type SummaryLine} from './line.ts';

/** `next` is the number after all that it has sent. */
type End = {readonly address: string; readonly port: number; next?: number; finished?: boolean};

/** `headers` are the bytes of a frame that are not payload. */
type Stream = {readonly ends: readonly End[]; headers?: number};

const OVER_TCP =
  /^(?:TCP|HTTP.*|TLS.*|SSL.*|SSH.*|GRPC.*|WebSocket|MySQL|PGSQL|RESP|MONGO|TDS|AMQP|MQTT|Kafka|BGP|FTP.*|SMTP|IMAP|POP|LDAP|SMB2?|TELNET|OCSP|Socks)$/;
/** Such a segment does not go on from the one before it. */
const OUT_OF_TURN = /^\[TCP (?!Window|ACKed)/;

export const hidesTcp = ({protocol, info}: SummaryLine): boolean => OVER_TCP.test(protocol) && !info.includes('] Seq=');

const endAt = (address: string, port: number): End => ({address, port});
const sorted = (...names: string[]): string => names.sort().join(' ');

export class Streams {
  /** Those that may still carry data: by their two addresses, then by their two ends. */
  private readonly open = new Map<string, Map<string, Stream>>();
  private readonly closed = new Set<string>();

  /** Takes a segment whose header is shown. */
  note({src, dst, sport = 0, dport = 0, kind = 0, seq = 0, payload = 0}: Fields, {length, info}: SummaryLine): void {
    const streams = this.open.get(sorted(src, dst)) ?? new Map<string, Stream>();
    this.open.set(sorted(src, dst), streams);
    const key = sorted(`${src} ${sport}`, `${dst} ${dport}`);
    const opens = (kind & TcpFlag.Syn) !== 0;
    if (opens) this.closed.delete(key);
    if (this.closed.has(key)) return;
    const stream = streams.get(key) ?? {ends: [endAt(src, sport), endAt(dst, dport)]};
    streams.set(key, stream);
    const [sender] = fromSender(stream, src, sport);
    sender.next = Math.max(opens ? 0 : (sender.next ?? 0), seq + payload + Number(opens));
    sender.finished ||= (kind & TcpFlag.Fin) !== 0;
    const hasUsualHeaders = !opens && !info.includes(' SLE=');
    if (length && hasUsualHeaders && length !== PADDED) stream.headers = length - payload;
    if (kind & TcpFlag.Rst || stream.ends.every(end => end.finished)) {
      streams.delete(key);
      this.closed.add(key);
    }
  }

  /** The segment of a line that shows only its payload; undefined unless just one connection can have sent it. */
  place({src, dst, length, info}: SummaryLine): Fields | undefined {
    const streams = this.open.get(sorted(src, dst));
    // Between two ports of one address, nothing tells which way it went.
    if (streams?.size !== 1 || src === dst) return undefined;
    const [stream] = streams.values();
    const [sender, receiver] = fromSender(stream, src);
    const size = length && stream.headers && length > stream.headers ? length - stream.headers : undefined;
    const seq = size && !OUT_OF_TURN.test(info) ? sender.next : undefined;
    sender.next = seq === undefined ? undefined : seq + (size ?? 0);
    const [sport, dport] = [sender.port, receiver.port];
    return {src, dst, protocol: Proto.Tcp, flags: 0, sport, dport, seq, likelyPayload: size};
  }
}

/** The sender's end first. */
function fromSender({ends: [a, b]}: Stream, address: string, port = a.port): [End, End] {
  return a.address === address && a.port === port ? [a, b] : [b, a];
}
