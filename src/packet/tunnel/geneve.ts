// RFC 8926.
import {type Frame, type HeaderFormat, hex} from '../frame.ts';
import {decodeCarried, EtherType} from '../link/ethernet.ts';
import {Tunnel} from '../row.ts';

const enum At {
  Protocol = 2,
  Vni = 4,
  End = 8,
}

export const GENEVE: HeaderFormat = {
  name: 'Geneve',
  show: ({u8, u16, u24}) => ({
    vni: u24(At.Vni),
    protocol: hex(u16(At.Protocol), 4),
    'option bytes': optionBytes(u8(0)),
  }),
};

const optionBytes = (first: number): number => (first & 0x3f) * 4;

export type GeneveOption = {readonly optionClass: number; readonly type: number; readonly value: bigint};

export function geneveOptions(view: DataView, at: number, captured: number): GeneveOption[] | undefined {
  const end = at + At.End + optionBytes(view.getUint8(at));
  const options: GeneveOption[] = [];
  for (let next = at + At.End; next < end; ) {
    const last = end <= captured ? next + 4 + (view.getUint8(next + 3) & 0x1f) * 4 : Number.POSITIVE_INFINITY;
    if (last > end) return undefined;
    let value = 0n;
    for (let word = next + 4; word < last; word += 4) value = (value << 32n) | BigInt(view.getUint32(word));
    options.push({optionClass: view.getUint16(next), type: view.getUint8(next + 2), value});
    next = last;
  }
  return options;
}

export function decodeGeneve(frame: Frame, at: number): void {
  const {view} = frame;
  if (at + At.End > frame.end || view.getUint8(at) >> 6 !== 0) return;
  const protocol = view.getUint16(at + At.Protocol);
  if (protocol <= EtherType.LongestLength || !frame.enter(Tunnel.Geneve, view.getInt32(at + At.Vni) >>> 8)) return;
  frame.note(GENEVE, at);
  decodeCarried(frame, at + At.End + optionBytes(view.getUint8(at)), protocol);
}
