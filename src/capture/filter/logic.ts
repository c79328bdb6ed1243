import type {Ends} from '../../base/address.ts';

/** What is known of a frame's outermost IP packet, the only one that a filter sees. An address may be empty or a name. */
export type FilteredPacket = Ends & {
  readonly protocol: number;
  readonly tcpFlags?: number;
  readonly icmpType?: number;
  readonly icmpCode?: number;
  readonly ttl?: number;
  readonly length?: number;
  /** Text may hide the bit, so only `true` is believed. */
  readonly dontFragment?: boolean;
  /** Absent for a packet that is whole. */
  readonly fragment?: 'first' | 'later';
};

/** A test gives the set of these that it may come to. */
export const enum May {
  Hold = 1,
  Fail = 2,
  Either = 3,
  /** A read past the frame's end, or a division by 0, rejects the frame at once, even under a `not`. */
  Abort = 4,
  Anything = 7,
}

export type Test = (packet: FilteredPacket) => May;

export const may = (holds: boolean | undefined): May =>
  holds === undefined ? May.Either : holds ? May.Hold : May.Fail;

export const unknown: Test = () => May.Either;
export const never: Test = () => May.Fail;

export const not =
  (test: Test): Test =>
  packet => {
    const result = test(packet);
    return (result & May.Abort) | (result & May.Hold ? May.Fail : 0) | (result & May.Fail ? May.Hold : 0);
  };

/** `result` so far, and then `next` wherever that may be `goesOn`. */
export const goOn = (result: May, goesOn: May, next: Test, packet: FilteredPacket): May =>
  result & goesOn ? (result & ~goesOn) | next(packet) : result;

export const all =
  (...tests: Test[]): Test =>
  packet =>
    tests.reduce<May>((result, test) => goOn(result, May.Hold, test, packet), May.Hold);

export const any =
  (...tests: Test[]): Test =>
  packet =>
    tests.reduce<May>((result, test) => goOn(result, May.Fail, test, packet), May.Fail);
