import {familyOf} from '../../base/address.ts';
import {memo, memoIfLarge} from '../../base/maps.ts';
import {hasPorts, isIcmp} from '../../base/protocols.ts';
import type {Field, Ipset, Operand, SetEntry, Value, ValueSet} from '../../model/rule.ts';
import {draw, type Run, testsClientPort} from '../engine/run.ts';
import {FIELDS, holdsClientPort, isPort, type Scalar} from './fields.ts';

/** A port that is not known is taken to be one of these, which a client's kernel picks from unless told otherwise. */
export const EPHEMERAL = {first: 32768, count: 28232};

/** The numbers at which membership of the values changes. */
export function boundsOf(values: readonly Value[]): number[] {
  const bounds: number[] = [];
  for (const value of values)
    if (typeof value === 'number') bounds.push(value, value + 1);
    else if (typeof value === 'object' && 'from' in value) bounds.push(value.from, value.to + 1);
  return bounds;
}

type Span = {readonly first: number; readonly count: number};

/** Cuts the outcomes of `numgen` or `jhash` into stretches that the bounds treat alike. */
export function spansOf(modulus: number, offset: number, bounds: readonly number[]): Span[] {
  const end = offset + modulus;
  const spans: Span[] = [];
  let first = offset;
  for (const cut of [...bounds, end].sort((a, b) => a - b)) {
    if (cut <= first || cut > end) continue;
    spans.push({first, count: cut - first});
    first = cut;
  }
  return spans;
}

const boundsByPosition = memoIfLarge(
  (set: ValueSet) => set.entries.length,
  (): number[][] => [],
);

function boundsAt(set: ValueSet, position: number): number[] {
  const bounds = boundsByPosition(set);
  bounds[position] ??= boundsOf(set.entries.map(entry => entry.key[position])).sort((a, b) => a - b);
  return bounds[position];
}

export const masked = (value: Scalar, mask: number | undefined): Scalar =>
  mask === undefined || typeof value !== 'number' ? value : (value & mask) >>> 0;

function readPart(run: Run, operand: Operand, set: ValueSet, position: number): Scalar | null | undefined {
  if ('modulus' in operand) {
    const spans = spansOf(operand.modulus, operand.offset, boundsAt(set, position));
    return draw(run, spans, span => span.count / operand.modulus).first;
  }
  if (holdsClientPort(run, operand.field)) testsClientPort(run, boundsAt(set, position));
  const reading = FIELDS[operand.field](run);
  const value = typeof reading === 'function' ? reading() : reading;
  if (value === undefined && isPort(operand.field) && (boundsAt(set, position).at(-1) ?? 0) <= EPHEMERAL.first)
    return null;
  return value === null || value === undefined ? value : masked(value, operand.mask);
}

const firstOfSequence = memoIfLarge(
  (set: ValueSet) => set.entries.length,
  ({entries}) =>
    entries.every(({key}, index) => key[0] === Number(entries[0].key[0]) + index) ? entries[0]?.key[0] : undefined,
);

const hasEachNumber = (set: ValueSet, {modulus, offset}: {modulus: number; offset: number}): boolean =>
  set.entries.length === modulus && firstOfSequence(set) === offset;

export type Search<Data> = {
  readonly entry?: SetEntry<Data>;
  readonly key: readonly (Scalar | null | undefined)[];
  /** A part of the key is unknown. */
  readonly blind: boolean;
};

export function search<Data>(run: Run, operands: readonly Operand[], set: ValueSet<Data>): Search<Data> {
  const [first] = operands;
  // A table for load balancing, with one entry for each number, needs no search: the draw picks the entry.
  if (operands.length === 1 && 'modulus' in first && hasEachNumber(set, first)) {
    const entry = draw(run, set.entries, () => 1 / first.modulus);
    return {key: entry.key as Scalar[], blind: false, entry};
  }
  const key = operands.map((operand, position) => readPart(run, operand, set, position));
  if (key.includes(null) || set.entries.length === 0) return {key, blind: false};
  return key.includes(undefined) ? {key, blind: true} : {key, blind: false, entry: set.find(key as Scalar[])};
}

const protocolsIn = memo((set: Ipset) => new Set(set.entries.map(({key}) => key[set.dimensions.indexOf('port')])));

/** What `--match-set NAME src,dst` reads. Null if the packet cannot be in the set, undefined if nothing tells. */
export function ipsetKey(run: Run, set: Ipset, sides: readonly ('src' | 'dst')[]): Operand[] | null | undefined {
  const {protocol, dst} = run.header;
  if (sides.length < set.dimensions.length || (set.family ?? familyOf(dst)) !== familyOf(dst)) return null;
  if (set.dimensions.includes('mac')) return undefined;
  if (set.dimensions.includes('port') && !hasPorts(protocol) && !isIcmp(protocol))
    return protocolsIn(set).has(protocol) ? undefined : null;
  return set.dimensions.flatMap((dimension, index) => {
    const [address, port, device]: Field[] =
      sides[index] === 'src' ? ['saddr', 'sport', 'iif'] : ['daddr', 'dport', 'oif'];
    const fields: Record<string, Field[]> = {
      address: [address],
      port: ['protocol', isIcmp(protocol) ? 'icmpTypeAndCode' : port],
      barePort: [port],
      interface: [device],
      mark: ['mark'],
    };
    return fields[dimension].map(field => ({field}));
  });
}
