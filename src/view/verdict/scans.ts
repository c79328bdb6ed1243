import type {Address} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {counted, grouped, listOf} from '../../base/words.ts';
import type {Report, Story} from '../report.ts';
import {membersIn} from '../stories.ts';
import {timeOfDay} from '../time-of-day.ts';
import {clientsOf, hostName, someOf, storiesByTarget, targetKey} from './parties.ts';
import {spanOver} from './span.ts';

/** Connections that get one line for all. */
export type Fold = {readonly label: 'scan' | 'chatter'; readonly text: string; readonly stories: readonly Story[]};

/** Ports of one host. The cluster's own programs get more benefit of the doubt than strangers. */
const LEAST_PORTS = {stranger: 6, known: 20};
const FIRST_UNPRIVILEGED = 1024;
/** FTP and RTP open many high ports in a row, but not this many. */
const LEAST_HIGH_PORTS = 500;

/** It is for a Service, or for something that others do reach. Its failure is never taken for noise. */
export function isWanted(report: Report, story: Story): boolean {
  if (report.traffic.topology.serviceAt(story.protocolNumber, story.target)) return true;
  const alike = storiesByTarget(report.whole ?? report).get(targetKey(story)) ?? [];
  return alike.some(({outcome}) => outcome === 'answered');
}

/** Each is one client's vain tries at many ports of a host. */
export function scansIn(report: Report): Fold[] {
  const tries = report.stories.filter(
    story =>
      story.target.dport !== null && ['refused', 'lost', 'unknown'].includes(story.outcome) && !isWanted(report, story),
  );
  const probes = tries.flatMap(story => clientsOf(story).map(client => ({client, story})));
  const scanned = new Map<string, Address>();
  for (const [pair, own] of groupBy(probes, ({client, story}) => `${client} ${story.target.dst}`)) {
    const ports = [...new Set(own.map(({story}) => story.target.dport as number))];
    const least = report.traffic.topology.homeOf(own[0].client) ? LEAST_PORTS.known : LEAST_PORTS.stranger;
    const isScan = ports.length >= (ports.some(port => port < FIRST_UNPRIVILEGED) ? least : LEAST_HIGH_PORTS);
    if (isScan && own.some(({story}) => story.hasFault)) scanned.set(pair, own[0].client);
  }
  const stories = tries.filter(story => clientsOf(story).every(client => scanned.has(`${client} ${story.target.dst}`)));
  return stories.length > 0 ? [{label: 'scan', text: scanText(report, stories), stories}] : [];
}

function scanText(report: Report, stories: readonly Story[]): string {
  const distinct = <Item>(of: (story: Story) => readonly Item[]): Item[] => [...new Set(stories.flatMap(of))];
  const named = (addresses: readonly Address[], noun: string): string =>
    someOf(addresses, address => hostName(report, address), noun);
  const outcomes = [...groupBy(stories, ({outcome}) => (outcome === 'unknown' ? 'unanswered' : outcome))].map(
    ([outcome, own]) => `${grouped(membersIn(own))} ${outcome}`,
  );
  const clock = timeOfDay(report.traffic);
  const span = spanOver(
    stories.flatMap(({figures}) => figures.map(({start}) => start)),
    clock,
  );
  const ports = counted(distinct(({target}) => [target.dport]).length, 'port');
  const hosts = named(
    distinct(({target}) => [target.dst]),
    'host',
  );
  const codes = distinct(({findings}) => findings.slice(0, 1).map(({definition}) => definition.code));
  const when = span ? `, ${clock.span(span.from, span.to)}` : '';
  return `what looks like a port scan from ${named(distinct(clientsOf), 'client')}: ${outcomes.join(', ')} on ${ports} of ${hosts}${when} (${listOf(codes)})`;
}
