import {type Address, formatEndpoint} from './address.ts';

/** The addresses and ports of a packet. A port is null where the protocol has none, or nothing shows it. */
export type Ends = {
  readonly src: Address;
  readonly sport: number | null;
  readonly dst: Address;
  readonly dport: number | null;
};

export type Side = 'src' | 'dst';

/** In the order in which a node translates them. */
export const SIDES: readonly Side[] = ['dst', 'src'];
export const PORT_OF = {src: 'sport', dst: 'dport'} as const;

export const endsOf = ({src, sport, dst, dport}: Ends): Ends => ({src, sport, dst, dport});
export const reversed = ({src, sport, dst, dport}: Ends): Ends => ({src: dst, sport: dport, dst: src, dport: sport});

/** A port that nothing shows may be any. */
const samePort = (a: number | null, b: number | null): boolean => a === b || a === null || b === null;

export const sameEnd = (side: Side, a: Ends, b: Ends): boolean =>
  side === 'src' ? a.src === b.src && samePort(a.sport, b.sport) : a.dst === b.dst && samePort(a.dport, b.dport);
export const sameEnds = (a: Ends, b: Ends): boolean => sameEnd('src', a, b) && sameEnd('dst', a, b);

/** `ends` with that side taken from `other`. */
export const withEnd = (ends: Ends, side: Side, other: Ends): Ends =>
  side === 'src'
    ? {src: other.src, sport: other.sport, dst: ends.dst, dport: ends.dport}
    : {src: ends.src, sport: ends.sport, dst: other.dst, dport: other.dport};

export const formatEnd = (ends: Ends, side: Side): string => formatEndpoint(ends[side] || '?', ends[PORT_OF[side]]);
export const formatEnds = (ends: Ends): string => `${formatEnd(ends, 'src')} → ${formatEnd(ends, 'dst')}`;
