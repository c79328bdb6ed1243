import type {Connection} from '../analysis/explain/connection.ts';
import {DNS_PORT, Proto} from '../base/protocols.ts';
import {duration} from '../base/words.ts';
import type {StepLine} from './report.ts';

const MOST_EARLIER = 200;
const LONGEST_AGO = 30e6;

/** The DNS answer that gave the client its target. */
export function lookupLine({traffic, summary, original}: Connection): StepLine | undefined {
  for (let id = summary.id - 1; id >= 0 && id >= summary.id - MOST_EARLIER; id--) {
    const earlier = traffic.summaries[id];
    if (earlier.protocol !== Proto.Udp || summary.start - earlier.start > LONGEST_AGO) continue;
    const answer = traffic
      .sightings(earlier.server.first)
      .findLast(hop => hop.dst === original.src && hop.sport === DNS_PORT);
    const dns = answer && traffic.detail(answer).dns;
    if (!dns?.answers.includes(original.dst)) continue;
    const ago = summary.start - earlier.last;
    const text = `${dns.name || 'the name'} is ${original.dst}, said ${answer?.src}${ago >= 0 ? ` ${duration(ago)} earlier` : ''}`;
    return {kind: 'lookup', node: null, label: 'DNS', text};
  }
  return undefined;
}
