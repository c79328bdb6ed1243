// What a device has dropped, as `ip -s link` and ifconfig print it.

import type {Place} from '../../base/problem.ts';
import type {Interface} from '../../model/node.ts';
import {type Json, objectOf} from '../json.ts';
import {wordsOf} from '../words.ts';

/** Both begin with the columns bytes, packets, errors and dropped. */
const HEADING = /^([RT]X): +bytes +packets +errors +dropped/;
const IFCONFIG = /^([RT]X) .*\berrors[ :](\d+) +dropped[ :](\d+)/;
const COUNT = /^([\d.]+)(?:([kKMGT])(i?))?$/;
/** With -h, counts are rounded and have a suffix. */
export const COUNTS_ROW = /^(?:[\d.]+(?:[kKMGTP]i?)?(?:\s+|$))+$/;

function countOf(word = ''): number {
  const [, digits, suffix = ' ', binary] = COUNT.exec(word) ?? [];
  return Math.round(Number(digits) * (binary ? 1024 : 1000) ** ' KMGT'.indexOf(suffix.toUpperCase()));
}

function record(device: Interface, side: string, [errors, dropped]: readonly number[], place: Place): void {
  if (Number.isNaN(errors + dropped)) return;
  const before = device.counters ?? {rxErrors: 0, rxDropped: 0, txErrors: 0, txDropped: 0, place};
  const counts = side === 'RX' ? {rxErrors: errors, rxDropped: dropped} : {txErrors: errors, txDropped: dropped};
  const isFirstLoss = errors + dropped > 0 && before.rxErrors + before.rxDropped === 0;
  device.counters = {...before, ...counts, place: side === 'RX' || isFirstLoss ? place : before.place};
}

/** Reads a row of numbers by the line `above` it. */
export function readCountsRow(device: Interface, above: string, row: string, place: Place): void {
  const side = HEADING.exec(above)?.[1];
  if (side)
    record(
      device,
      side,
      [2, 3].map(column => countOf(wordsOf(row)[column])),
      place,
    );
}

export function readIfconfigCounts(device: Interface, line: string, place: Place): void {
  const [, side, ...counts] = IFCONFIG.exec(line) ?? [];
  if (side) record(device, side, counts.map(Number), place);
}

export const printCounts = (item: Json): string[] =>
  Object.entries(objectOf(item.stats64 ?? item.stats)).flatMap(([side, counts]) => {
    const {bytes, packets, errors, dropped} = objectOf(counts);
    const heading = `${side.toUpperCase()}: bytes packets errors dropped`;
    return dropped === undefined ? [] : [heading, `${bytes} ${packets} ${errors} ${dropped}`];
  });
