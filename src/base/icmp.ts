import {Icmp6Type, IcmpType, Proto} from './protocols.ts';

// `kind` is a row's type << 8 | code. RFC 792, RFC 4443, RFC 4861.

export const isEchoRequest = (protocol: number, kind: number): boolean =>
  kind >> 8 === (protocol === Proto.Icmp ? IcmpType.Echo : protocol === Proto.Icmp6 ? Icmp6Type.Echo : -1);

export const isEchoReply = (protocol: number, kind: number): boolean =>
  kind >> 8 === (protocol === Proto.Icmp ? IcmpType.EchoReply : protocol === Proto.Icmp6 ? Icmp6Type.EchoReply : -1);

export type IcmpError =
  `${'port' | 'host' | 'net'}-unreachable` | ('too-big' | 'prohibited' | 'time-exceeded' | 'redirect' | 'other');

const UNREACHABLE_4: Record<number, IcmpError> = {
  0: 'net-unreachable',
  1: 'host-unreachable',
  3: 'port-unreachable',
  4: 'too-big',
  9: 'prohibited',
  10: 'prohibited',
  13: 'prohibited',
};
const UNREACHABLE_6: Record<number, IcmpError> = {
  0: 'net-unreachable',
  1: 'prohibited',
  3: 'host-unreachable',
  4: 'port-unreachable',
  5: 'prohibited',
  6: 'prohibited',
};

/** Undefined for a message that is no error. */
export function icmpError(protocol: number, kind: number): IcmpError | undefined {
  const type = kind >> 8;
  if (protocol === Proto.Icmp) {
    if (type === IcmpType.Unreachable) return UNREACHABLE_4[kind & 255] ?? 'other';
    return ({4: 'other', 5: 'redirect', 11: 'time-exceeded', 12: 'other'} as const)[type];
  }
  if (protocol !== Proto.Icmp6) return undefined;
  if (type === Icmp6Type.Unreachable) return UNREACHABLE_6[kind & 255] ?? 'other';
  return ({2: 'too-big', 3: 'time-exceeded', 4: 'other', 137: 'redirect'} as const)[type];
}
