import {tollOf} from '../../analysis/stream/figures.ts';
import {groupBy} from '../../base/maps.ts';
import {formatPlace, type Place} from '../../base/problem.ts';
import {counted, grouped} from '../../base/words.ts';
import {CATALOGUE} from '../../findings/catalogue.ts';
import type {Found} from '../../survey/survey.ts';
import type {Finding} from '../finding.ts';
import type {Report, Story} from '../report.ts';
import {membersIn} from '../stories.ts';
import {timeOfDay} from '../time-of-day.ts';
import {clientsOf, hostName, someOf, storiesByTarget, targetKey, targetName} from './parties.ts';
import {isWanted} from './scans.ts';
import {spanOf, spanOver} from './span.ts';

/** One thing that is wrong, however many connections it hit. */
export type Cause = {
  /** Equal for the same cause in different reports. */
  readonly key: string;
  readonly severity: Finding['severity'];
  /** "fault", "likely fault", "note" */
  readonly gravity: string;
  readonly code: string;
  /** "rule-drop on n3" */
  readonly title: string;
  /** "cli → redis:6379" */
  readonly who: string;
  /** "5 of 20 lost": of all connections from those clients to those targets, whatever the filter. */
  readonly harm: string;
  /** "11:07:19–11:07:42", with dates if the captures span several; empty without times. */
  readonly when: string;
  /** The line that it comes down to, if that is the same for all. */
  readonly place?: Place;
  readonly connections: number;
  /** The largest first. Each has words and a fix of its own. */
  readonly stories: readonly Story[];
  /** What the clients of a proxy felt of it, in a sentence or two. Their stories lead `stories`. */
  readonly effect?: string;
  /** The words of `finding` are about one of several clients or ways. */
  readonly isVaried: boolean;
  /** As the example of the first story that has it of its own. */
  readonly finding: () => Finding;
};

/** `isSeenOnce`: a note that is only looked for in a story's example. */
type Hit = {readonly story: Story; readonly found: Found; readonly isSeenOnce?: boolean};

/** A connection that got through in the end counts for this much of one that did not. */
const HAMPERED = 0.2;
/** More causes than this that differ only in their target are one. */
const MOST_TARGETS = 3;
const MOST_EXAMPLES = 100;

const sizeOf = ({story, isSeenOnce}: Hit): number => (isSeenOnce ? 1 : story.members.length);
const hasFailed = ({outcome}: Story): boolean => outcome !== 'answered' && outcome !== 'unknown';

export function causesOf(report: Report, stories: readonly Story[]): Cause[] {
  const hits = stories.flatMap((story, index) => hitsOf(story, index < MOST_EXAMPLES));
  const present = new Set(stories.map(({key}) => key));
  const isPassedOn = ({found: {behind}}: Hit): boolean => behind !== undefined && present.has(behind);
  const passedOn = groupBy(hits.filter(isPassedOn), ({found}) => found.behind);
  const feltIn = (own: readonly Hit[]): Hit[] =>
    own.flatMap(({story, found}) => (found === story.findings[0] && passedOn.get(story.key)) || []);
  return [
    ...mergedOverTargets(
      groupBy(
        hits.filter(hit => !isPassedOn(hit)),
        keyOf,
      ),
    ),
  ]
    .map(([key, own]) => ({key, own, weight: weightOf(report, own)}))
    .sort((a, b) => b.weight.tier - a.weight.tier || b.weight.harm - a.weight.harm)
    .map(({key, own}) => causeOf(report, key, own, feltIn(own)));
}

/** The notes beside a fault are its symptoms and background, which its timeline tells. */
function hitsOf(story: Story, asksExample: boolean): Hit[] {
  const judged = story.findings.filter(({isNote}) => !story.hasFault || !isNote).map(found => ({story, found}));
  if (story.hasFault || !asksExample) return judged;
  const further = story.example.findings.flatMap(({code, node, evidence: [line]}) => {
    const definition = CATALOGUE.find(one => one.code === code && one.noteOn);
    return definition ? {story, found: {definition, node, isNote: true, isLikely: false, line}, isSeenOnce: true} : [];
  });
  return [...judged, ...further];
}

function keyOf({story, found: {definition, node, isNote, line}}: Hit): string {
  const subject = definition.isAboutTarget ? targetKey(story) : `${node} ${line && formatPlace(line)}`;
  return `${definition.code} ${isNote} ${subject}`;
}

/** A client that calls one port of every node would otherwise fill the screen. */
function mergedOverTargets(causes: Map<string, Hit[]>): Map<string, Hit[]> {
  const alike = groupBy(causes, ([key, [{story, found}]]) =>
    found.definition.isAboutTarget
      ? `${found.definition.code} ${found.isNote} from ${clientsOf(story)[0]} to ${story.target.dport}`
      : key,
  );
  return new Map(
    [...alike].flatMap(([key, same]) =>
      same.length > MOST_TARGETS ? [[key, same.flatMap(([, hits]) => hits)]] : same,
    ),
  );
}

/** What strangers knock on in vain ranks below any fault of traffic that someone depends on, however often they knock. */
function weightOf(report: Report, hits: readonly Hit[]): {tier: number; harm: number} {
  const {topology} = report.traffic;
  const isDependedOn = ({story}: Hit): boolean =>
    !story.isForMany && (isWanted(report, story) || clientsOf(story).some(client => topology.homeOf(client)));
  const {isNote} = hits[0].found;
  const tier = isNote ? (hits[0].isSeenOnce ? 0 : 1) : hits.some(isDependedOn) ? 3 : 2;
  return {tier, harm: hits.reduce((sum, hit) => sum + sizeOf(hit) * (hasFailed(hit.story) ? 1 : HAMPERED), 0)};
}

/** Its words are made when they are read: a flood may have thousands of causes, of which few are shown. */
function causeOf(report: Report, key: string, unsorted: readonly Hit[], felt: readonly Hit[]): Cause {
  const hits = unsorted.toSorted(
    (a, b) => Number(a.found.isLikely) - Number(b.found.isLikely) || sizeOf(b) - sizeOf(a),
  );
  const [{definition, isNote, isLikely, line}, stories] = [hits[0].found, hits.map(({story}) => story)];
  const nodes = [...new Set(hits.flatMap(({found}) => found.node ?? []))];
  const isOneLine = line && hits.every(({found}) => found.line?.file === line.file && found.line.line === line.line);
  const connections = hits.reduce((sum, hit) => sum + sizeOf(hit), 0);
  return {
    key,
    severity: isNote ? 'note' : 'fault',
    gravity: isNote ? 'note' : isLikely ? 'likely fault' : 'fault',
    code: definition.code,
    title: definition.code + (nodes.length > 0 ? ` on ${someOf(nodes, String, 'node')}` : ''),
    place: isOneLine ? line : undefined,
    connections,
    stories: [...felt.map(({story}) => story), ...stories],
    get effect() {
      return effectOf(report, felt);
    },
    get isVaried() {
      return stories.length > 1 || clientsOf(stories[0]).length > 1;
    },
    get who() {
      const clients = [...new Map(stories.flatMap(story => clientsOf(story).map(client => [client, story] as const)))];
      const targets = [...groupBy(stories, targetKey).values()].map(([story]) => story);
      const from = someOf(clients, ([client, story]) => hostName(report, client, story), 'client');
      const named = targets.slice(0, 2).map(story => targetName(report, story));
      return `${from} → ${targets.length > 2 ? `${named[0]} and ${grouped(targets.length - 1)} more` : named.join(', ')}`;
    },
    get harm() {
      return harmOf(report, hits, connections);
    },
    get when() {
      const clock = timeOfDay(report.traffic);
      const times = stories.flatMap(({figures}) =>
        figures.flatMap(({failedAt, start, end}) => failedAt ?? [start, end]),
      );
      const span = hits[0].isSeenOnce ? undefined : spanOver(times, clock);
      const whole = spanOf(report.whole ?? report);
      if (!span || !whole) return '';
      const isOneDay = clock.date(whole.from) === clock.date(whole.to);
      return isOneDay ? clock.span(span.from, span.to) : clock.datedSpan(span.from, span.to);
    },
    finding() {
      const {findings} = stories[0].example;
      return findings.find(({code}) => code === definition.code) ?? findings[0];
    },
  };
}

export const firstSentence = (message: string): string => /^.*?\.(?= [A-Z\d]|$)/.exec(message)?.[0] ?? message;

/** In a chain of proxies, only the first leg is a client's. */
function effectOf(report: Report, felt: readonly Hit[]): string | undefined {
  const first = felt.filter(({story}) => story.example.frontId === undefined);
  const hits = (first.length > 0 ? first : felt).toSorted((a, b) => sizeOf(b) - sizeOf(a));
  if (hits.length === 0) return undefined;
  const stories = hits.map(({story}) => story);
  const clients = someOf(
    [...new Set(stories.flatMap(clientsOf))],
    client => hostName(report, client, stories[0]),
    'client',
  );
  const count = membersIn(stories);
  const fails = `${hits.some(({found}) => found.isLikely) ? 'likely fails' : 'fails'} ${counted(count, 'connection')}`;
  return `Through a proxy, it ${fails} from ${clients}${count > 1 ? '. For one' : ''}: ${firstSentence(stories[0].example.findings[0].message)}`;
}

function harmOf(report: Report, hits: readonly Hit[], connections: number): string {
  const stories = hits.map(({story}) => story);
  let total = 0;
  for (const [target, own] of groupBy(stories, targetKey)) {
    const clients = new Set(own.flatMap(clientsOf));
    for (const {figures} of storiesByTarget(report.whole ?? report).get(target) ?? [])
      for (const {client} of figures) if (clients.has(client)) total++;
  }
  const isAtLeast = hits.some(({story, isSeenOnce}) => isSeenOnce && story.members.length > 1);
  const share = `${isAtLeast ? 'at least ' : ''}${grouped(connections)} of ${grouped(total)}`;
  const outcomes = [...new Set(stories.map(({outcome}) => outcome))];
  const fate = stories.every(hasFailed) ? outcomes.join(' or ') : total === 1 ? 'connection' : 'connections';
  const toll = hits[0].found.definition.harm?.(tollOf(stories.flatMap(({figures}) => figures)));
  return `${share} ${fate}${toll ? `, ${toll}` : ''}`;
}

/** True counts of causes that there is no room for. */
export const restText = (causes: readonly Cause[]): string =>
  [...groupBy(causes, ({severity, code}) => `${severity} ${code}`).values()]
    .map(own => {
      const connections = counted(
        own.reduce((sum, cause) => sum + cause.connections, 0),
        'connection',
      );
      return `${own[0].code} (${counted(own.length, own[0].severity)}, ${connections})`;
    })
    .join(', ');
