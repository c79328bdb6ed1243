import {type Toll, tollOf} from '../../analysis/stream/figures.ts';
import {formatEnd} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {duration, grouped, percent} from '../../base/words.ts';
import {objectName} from '../../model/cluster.ts';
import type {Member} from '../../survey/member.ts';
import type {Report, Story} from '../report.ts';
import {membersIn} from '../stories.ts';
import {backendName, targetKey, targetName} from './parties.ts';

export const BACKEND_COLUMNS = ['connections', 'failures', '5xx', 'server time', 'loss'] as const;

export type BackendRow = {
  /** "web-1 (10.244.1.5:8080)" */
  readonly name: string;
  /** One for each of `BACKEND_COLUMNS`; "–" where the captures do not tell. */
  readonly cells: readonly {readonly text: string; readonly isOdd: boolean}[];
  readonly isOdd: boolean;
};

/** One Service, or other address with several servers, over all its connections, whatever the filter. */
export type BackendTable = {
  /** "default/api:80" */
  readonly title: string;
  /** The odd ones first. */
  readonly rows: readonly BackendRow[];
  readonly connections: number;
  readonly stories: readonly Story[];
};

type Backend = Toll & {readonly connections: number; readonly failures: number; readonly example: Member};
type Share = readonly [bad: number, of: number];

/** An odd backend is this many times worse than the better half of the others. */
const WORSE = 4;
/** Microseconds that nobody would notice. */
const UNNOTICED = 20_000;
const CHANCE = 0.05;

const serverOf = memo((backend: Member['backend']) => formatEnd(backend, 'dst'));

export function backendTables(report: Report): BackendTable[] {
  const {topology} = report.traffic;
  const titleOf = (story: Story): string => {
    const {service, port} = topology.serviceAt(story.protocolNumber, story.target) ?? {};
    return service && port
      ? `${objectName(service)}:${port.port}${story.protocol === 'tcp' ? '' : `/${story.protocol}`}`
      : targetName(report, story);
  };
  const targets = [...groupBy((report.whole ?? report).stories, targetKey).values()].filter(stories =>
    stories.some(story => story.servers.some(([server]) => server !== formatEnd(story.target, 'dst'))),
  );
  const selected = new Set(report.stories.map(targetKey));
  return [...groupBy(targets, ([story]) => titleOf(story))]
    .filter(([, ways]) => ways.some(([story]) => selected.has(targetKey(story))))
    .flatMap(([title, ways]) => tableOf(report, title, ways.flat()) ?? [])
    .sort((a, b) => Number(b.rows[0].isOdd) - Number(a.rows[0].isOdd) || b.connections - a.connections);
}

function tableOf(report: Report, title: string, stories: readonly Story[]): BackendTable | undefined {
  const targets = new Set(stories.map(({target}) => formatEnd(target, 'dst')));
  const byServer = groupBy(
    stories.flatMap(({figures}) => figures.filter(({isIntercepted}) => !isIntercepted)),
    ({backend}) => (targets.has(serverOf(backend)) ? '' : serverOf(backend)),
  );
  const unsent = byServer.get('');
  byServer.delete('');
  if (byServer.size < 2) return undefined;
  const backends = [...byServer.values()].map(backendOf);
  const odd = [
    new Set<Backend>(),
    oddShares(backends, ({failures, connections}) => [failures, connections]),
    oddShares(backends, ({serverErrors, answers}) => [serverErrors, answers]),
    oddTimes(backends),
    oddShares(backends, ({lost, packets}) => [lost, packets]),
  ];
  const rowOf = (name: string, backend: Backend): BackendRow => {
    const cells = textsOf(backend).map((text, column) => ({text, isOdd: odd[column].has(backend)}));
    return {name, cells, isOdd: cells.some(({isOdd}) => isOdd)};
  };
  const rows = backends
    .map(backend => rowOf(backendName(report, backend.example.backend), backend))
    .sort((a, b) => Number(b.isOdd) - Number(a.isOdd) || (a.name < b.name ? -1 : 1));
  if (unsent) rows.push(rowOf('no backend seen', backendOf(unsent)));
  return {title, rows, stories, connections: membersIn(stories)};
}

const backendOf = (members: readonly Member[]): Backend => ({
  ...tollOf(members),
  connections: members.length,
  failures: members.filter(({failedAt}) => failedAt !== undefined).length,
  example: members[0],
});

const textsOf = ({connections, failures, answers, serverErrors, inServer, lost, packets}: Backend): string[] => [
  grouped(connections),
  grouped(failures),
  answers > 0 ? grouped(serverErrors) : '–',
  inServer >= 0 ? duration(inServer) : '–',
  lost > 0 ? percent(lost / packets, 2) : '0',
];

const betterHalf = <Item>(items: readonly Item[], badness: (item: Item) => number): Item[] =>
  items.toSorted((a, b) => badness(a) - badness(b)).slice(0, Math.max(1, items.length >> 1));

/** Those that fail always, or more often than chance would have it. */
function oddShares(backends: readonly Backend[], shareOf: (backend: Backend) => Share): Set<Backend> {
  const known = backends.filter(backend => shareOf(backend)[1] > 0);
  const [usualBad, usualOf] = betterHalf(known.map(shareOf), ([bad, of]) => bad / of).reduce(
    (sum, [bad, of]) => [sum[0] + bad, sum[1] + of],
    [0, 0],
  );
  return new Set(
    known.filter(backend => {
      const [bad, of] = shareOf(backend);
      if (bad / of <= (WORSE * usualBad) / usualOf) return false;
      return (bad === of && usualBad === 0) || chanceOf(bad, usualBad, of / (of + usualOf)) < CHANCE;
    }),
  );
}

/** Chernoff's bound on the chance that `own` of the failures fall on a backend that has this share of the tries. */
function chanceOf(own: number, others: number, share: number): number {
  const term = (count: number, expected: number): number =>
    count > 0 ? count * Math.log(count / (own + others) / expected) : 0;
  return Math.exp(-term(own, share) - term(others, 1 - share));
}

function oddTimes(backends: readonly Backend[]): Set<Backend> {
  const timed = backends.filter(({inServer}) => inServer >= 0);
  const usual = betterHalf(timed, ({inServer}) => inServer).at(-1)?.inServer ?? 0;
  return new Set(timed.filter(({inServer}) => inServer > WORSE * usual && inServer > usual + UNNOTICED));
}
