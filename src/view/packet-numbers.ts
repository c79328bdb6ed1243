import {isEchoReply, isEchoRequest} from '../base/icmp.ts';
import {Proto, TcpFlag} from '../base/protocols.ts';
import type {Sighting} from '../correlate/sighting.ts';
import type {Packet} from '../correlate/traffic.ts';

export type Numbers = {
  /** TCP's sequence number, counted from the sender's SYN or first packet as Wireshark does; an echo's; SCTP's first TSN. */
  seq?: number;
  /** TCP: the number after its payload, if it has any. */
  seqEnd?: number;
  ack?: number;
  /** TCP's, as they are on the wire. */
  rawSeq?: number;
  rawAck?: number;
};

/** A capture that begins in mid-connection may see data again that was first sent before it. */
const EARLIER = 2 ** 26;

const hasFlag = ({protocol, kind}: Sighting, flag: number): boolean =>
  protocol === Proto.Tcp && ((kind ?? 0) & flag) !== 0;

/** Of a segment that offload cut up, the piece that this packet is. */
const pieceOf = ({hops}: Packet): Sighting =>
  hops.reduce((best, hop) => {
    const isBetter =
      hop.seq === null || best.seq === null ? best.seq === null && hop.seq !== null : hop.payload < best.payload;
    return isBetter ? hop : best;
  });

/** What one end's numbers count from. */
function baseOf(packets: readonly Packet[], byClient: boolean): number | undefined {
  const own = packets.filter(packet => packet.byClient === byClient).map(pieceOf);
  const opening = own.find(hop => hasFlag(hop, TcpFlag.Syn))?.seq;
  const first =
    own.find(({protocol, seq}) => protocol === Proto.Tcp && seq !== null)?.seq ??
    packets.find(packet => packet.byClient !== byClient && hasFlag(packet.hops[0], TcpFlag.Ack))?.hops[0].ack;
  return opening ?? (typeof first === 'number' ? first - 1 : undefined);
}

const since = (base: number | undefined, number: number | undefined): number | undefined =>
  base === undefined || number === undefined ? undefined : ((number - base + EARLIER) >>> 0) - EARLIER;

/** For each of one connection's packets. */
export function numbersOf(packets: readonly Packet[]): Numbers[] {
  const bases = [baseOf(packets, false), baseOf(packets, true)];
  return packets.map(packet => {
    const [hop, {byClient, entry}] = [pieceOf(packet), packet];
    const {protocol, payload} = hop;
    const kind = hop.kind ?? -1;
    const data = entry && entry.from !== entry.to ? entry.from >>> 0 : undefined;
    if (isEchoRequest(protocol, kind) || isEchoReply(protocol, kind)) return {seq: hop.seq ?? undefined};
    if (protocol !== Proto.Tcp) return {seq: data};
    const [rawSeq, rawAck] = [hop.seq ?? undefined, hasFlag(hop, TcpFlag.Ack) ? (hop.ack ?? undefined) : undefined];
    // Text may have only numbers that are relative already.
    const seq = since(bases[Number(byClient)], rawSeq) ?? data;
    const seqEnd = seq !== undefined && payload > 0 ? seq + payload : undefined;
    return {seq, seqEnd, ack: since(bases[Number(!byClient)], rawAck), rawSeq, rawAck};
  });
}

/** "seq 1:94, ack 1" */
export const numbersText = ({seq, seqEnd, ack}: Numbers): string[] => [
  ...(seq === undefined ? [] : [`seq ${seq}${seqEnd === undefined ? '' : `:${seqEnd}`}`]),
  ...(ack === undefined ? [] : [`ack ${ack}`]),
];
