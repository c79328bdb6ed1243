// tcpdump prints a conversation's first packet with an ACK, and every SYN, as they are. It notes that packet's sequence
// number and its acknowledgement less one, and subtracts them from all later packets with an ACK. This undoes that.
import {mix} from '../../base/mix.ts';
import {TcpFlag} from '../../base/protocols.ts';
import {endpointHash} from '../../packet/address-book.ts';
import {Col, Flag} from '../../packet/row.ts';
import type {RowWriter} from '../../packet/row-writer.ts';

type Conversation = {
  /** The hashes of its ends. */
  readonly low: number;
  readonly high: number;
  /** An earlier one under the same key. */
  readonly other: Conversation | undefined;
  /** What is subtracted from the numbers of each side, where it was printed. */
  readonly bases: [number | undefined, number | undefined];
  /** `opening`: only a SYN so far. `noted`: the next packet will show whether anything is subtracted. */
  state: 'opening' | 'noted' | 'relative' | 'absolute';
};

/** A random number is this close to another once in 2,000 times. */
const NEAR = 2 ** 20;
const isNear = (a: number, b: number): boolean => Math.abs((a - b) | 0) < NEAR;

export class Sequences {
  private readonly conversations = new Map<number, Conversation>();
  /** Whether -S is on, as far as is known. Conversations that show it correct it. */
  absolute = false;

  /** Gives a TCP row the printed numbers, made absolute where that can be done, and flags what they are. */
  restore(row: RowWriter, seq: number | undefined, ack: number): void {
    const kind = row.get(Col.Kind);
    const from = endpointHash(row.get(Col.Src), row.get(Col.Ports) >>> 16);
    const to = endpointHash(row.get(Col.Dst), row.get(Col.Ports) & 0xffff);
    const own = from < to ? 0 : 1;
    const peer = 1 - own;
    const conversation = own === 0 ? this.between(from | 0, to | 0) : this.between(to | 0, from | 0);
    const {bases, state} = conversation;

    let relative = false;
    if (!(kind & TcpFlag.Ack)) {
      if (kind & TcpFlag.Syn && state === 'opening') bases[own] = seq;
    } else if (kind & TcpFlag.Syn || (state === 'opening' && this.looksAbsolute(kind, seq, ack, bases[peer]))) {
      bases[own] = seq;
      bases[peer] = (ack - 1) | 0;
      conversation.state = 'noted';
    } else {
      if (state === 'opening') conversation.state = 'relative';
      if (state === 'noted') conversation.state = this.judge(seq, ack, bases[own], bases[peer]);
      relative = conversation.state === 'relative';
    }

    const ownBase = relative ? bases[own] : 0;
    const peerBase = relative ? bases[peer] : 0;
    if (seq !== undefined)
      row.know(Col.Seq, seq + (ownBase ?? 0), ownBase === undefined ? Flag.RelativeSeq : Flag.HasSeq);
    if (kind & TcpFlag.Ack)
      row.know(Col.Ack, ack + (peerBase ?? 0), peerBase === undefined ? Flag.RelativeSeq : Flag.HasAck);
    if (row.get(Col.Flags) & Flag.HasSack) {
      const sack = row.get(Col.Sack);
      // The noted packet's own blocks are already counted from its acknowledgement.
      const isAloneRelative = !relative && isNear(sack, 0) && !isNear(ack, 0);
      row.set(Col.Sack, sack + ((isAloneRelative ? bases[peer] : peerBase) ?? 0));
    }
  }

  private between(low: number, high: number): Conversation {
    // A key of 32 bits is far quicker to look up than one that tells all conversations apart.
    const key = mix(mix(0, low), high);
    const other = this.conversations.get(key);
    for (let known = other; known; known = known.other) if (known.low === low && known.high === high) return known;
    const conversation: Conversation = {low, high, other, bases: [undefined, undefined], state: 'opening'};
    this.conversations.set(key, conversation);
    return conversation;
  }

  /** A paste may begin after the packet that tcpdump noted, and then its numbers are small. */
  private looksAbsolute(kind: number, seq: number | undefined, ack: number, peerSyn: number | undefined): boolean {
    if (this.absolute || (peerSyn !== undefined && ack === ((peerSyn + 1) | 0))) return true;
    return !isNear(ack, 0) && (seq === undefined || !isNear(seq, 0) || (kind & TcpFlag.Rst) !== 0);
  }

  private judge(seq: number | undefined, ack: number, own?: number, peer?: number): 'absolute' | 'relative' {
    const [printed, base] = peer !== undefined && !isNear(peer, 0) ? [ack, peer] : [seq, own];
    if (printed !== undefined && base !== undefined && !isNear(base, 0)) {
      this.absolute = Math.abs((printed - base) | 0) < Math.abs(printed);
    }
    return this.absolute ? 'absolute' : 'relative';
  }
}
