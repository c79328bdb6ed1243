import {Connection} from '../analysis/explain/connection.ts';
import {lengthOf, lookupsOf, namesOf} from '../analysis/stream/lookups.ts';
import {addressesOf, asksOf, questionOf} from '../analysis/stream/said.ts';
import {memo} from '../base/maps.ts';
import {countBefore} from '../base/sorted.ts';
import {counted, duration} from '../base/words.ts';
import type {Traffic} from '../correlate/traffic.ts';
import {hasRecords} from '../packet/application/message.ts';
import type {StepLine} from './section.ts';

/** Of the answers before a connection: so many are looked at, and so many of the client's own are read. */
const MOST = {earlier: 5000, read: 200};
const LONGEST_AGO = 30e6;

const answersIn = memo((traffic: Traffic) => {
  const answers = [];
  for (const summary of traffic.summaries)
    for (const ask of asksOf(summary)) if (hasRecords(ask.answer)) answers.push({ask, summary});
  return answers.sort((a, b) => a.ask.end - b.ask.end || 0);
});

/** The DNS answer that gave the client its target. */
export function lookupLine({scene, traffic, summary, original}: Connection): StepLine | undefined {
  if (summary.messages?.kind === 'dns') return undefined;
  const answers = answersIn(traffic);
  // Without times, the order of the connections is all there is.
  const before = countBefore(answers, one =>
    Number.isNaN(summary.start) ? one.summary.id < summary.id : one.ask.end <= summary.start,
  );
  let read = 0;
  for (let index = before - 1; index >= Math.max(0, before - MOST.earlier) && read < MOST.read; index--) {
    const {ask, summary: socket} = answers[index];
    const ago = summary.start - ask.end;
    if (ago > LONGEST_AGO) break;
    if (!traffic.hasEnd(socket.server.first, address => address === original.src)) continue;
    read++;
    if (!addressesOf(traffic, ask).includes(original.dst)) continue;
    const asking = new Connection(scene, socket);
    const {src, dst} = asking.outline.original;
    if (src !== original.src) continue;
    const lookup = lookupsOf(asking).find(queries => queries.some(query => query.ask === ask)) ?? [];
    const isDetour = lookup.length > 0 && lengthOf(lookup) >= 0;
    const names = namesOf(lookup).length;
    const detour = isDetour
      ? `; the lookup took ${duration(lengthOf(lookup))}${names > 1 ? ` and tried ${counted(names, 'name')}` : ''}`
      : '';
    const text = `${questionOf(traffic, ask).name || 'the name'} is ${original.dst}, said ${dst}${ago >= 0 ? ` ${duration(ago)} earlier` : ''}${detour}`;
    return {kind: 'lookup', node: null, label: 'DNS', text};
  }
  return undefined;
}
