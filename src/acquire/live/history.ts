import {groupBy} from '../../base/maps.ts';
import type {Problem} from '../../base/problem.ts';
import type {Points} from '../../capture/points.ts';
import type {ListedPacket} from '../../view/packets.ts';
import type {Explanation, Report, Story} from '../../view/report.ts';
import {percentiles} from '../../view/stories.ts';
import type {Reading} from './node-watch.ts';

const MOST = {connections: 20_000, reports: 2000, dumpCharacters: 64e6, tables: 3} as const;

/** A report whose ids count on from `base`. */
type Part = {readonly report: Report; readonly base: number};

/** The latest reports of a live capture, each of which keeps the state that it was made with. */
export class History {
  private parts: (Part & {readonly reading: Reading})[] = [];
  private nextBase = 0;

  add(report: Report, reading: Reading): void {
    const [first, last] = [report.ids[0], report.ids[report.ids.length - 1]];
    const parts = [...this.parts, {report, reading, base: this.nextBase - first}];
    this.nextBase += last - first + 1;
    const readings = new Set<Reading>();
    const tables = new Set<Points>();
    let [connections, characters] = [0, 0];
    const tooOld = parts.findLastIndex((part, index) => {
      if (tables.add(part.report.evidence.points).size > MOST.tables) return true;
      if (connections > MOST.connections || characters > MOST.dumpCharacters || parts.length - index > MOST.reports)
        return true;
      connections += part.report.ids.length;
      if (!readings.has(part.reading)) characters += sizeOf(part.reading);
      readings.add(part.reading);
      return false;
    });
    this.parts = parts.slice(tooOld + 1);
  }

  /** All of them as one. `present` gives what is not about connections. */
  snapshot(present: Report, problems: readonly Problem[]): Report {
    const {parts} = this;
    const readings = [...new Set(parts.map(part => part.reading))];
    const linesAround: Reading['linesAround'] = (...args) => readings.flatMap(reading => reading.linesAround(...args));
    return joined({...present, evidence: {...present.evidence, problems, linesAround}}, parts);
  }
}

function joined(present: Report, parts: readonly Part[]): Report {
  const partOf = (id: number): Part => parts.findLast(({report, base}) => base + report.ids[0] <= id) as Part;
  const pieces = parts.flatMap(({report, base}) => report.stories.map(story => ({story, base})));
  const byKey = groupBy(pieces, ({story}) => story.key);
  return {
    ...present,
    ids: parts.flatMap(({report, base}) => report.ids.map(id => base + id)),
    stories: [...byKey.values()].map(joinedStory).sort((a, b) => Number(b.hasFault) - Number(a.hasFault)),
    connection(id) {
      const {report, base} = partOf(id);
      return renumbered(report.connection(id - base), base);
    },
    filtered(expression) {
      const narrowed = {...present.filtered(expression), evidence: present.evidence, whole: this.whole ?? this};
      const left = parts.map(({report, base}) => ({report: report.filtered(expression), base}));
      return joined(
        narrowed,
        left.filter(({report}) => report.ids.length > 0),
      );
    },
    async packets(ids) {
      const lists = new Map<number, ListedPacket[]>();
      for (const id of ids) {
        const {report, base} = partOf(id);
        lists.set(id, (await report.packets([id - base]))(id - base));
      }
      return id => lists.get(id) ?? [];
    },
  };
}

const renumbered = (connection: Explanation, base: number): Explanation => ({
  ...connection,
  id: base + connection.id,
  frontId: connection.frontId === undefined ? undefined : base + connection.frontId,
});

function joinedStory(pieces: readonly {story: Story; base: number}[]): Story {
  const [{story: first, base}] = pieces;
  const latencies = (): number[] => pieces.flatMap(({story}) => story.latencies());
  let figures: Story['figures'] | undefined;
  let latency: Story['latency'] | undefined;
  return {
    key: first.key,
    protocol: first.protocol,
    protocolNumber: first.protocolNumber,
    target: first.target,
    findings: first.findings,
    isForMany: first.isForMany,
    hasFault: first.hasFault,
    outcome: first.outcome,
    members: pieces.flatMap(piece => piece.story.members.map(id => piece.base + id)),
    latencies,
    get figures() {
      figures ??= pieces.flatMap(({story}) => story.figures);
      return figures;
    },
    get chatter() {
      return pieces.find(({story}) => story.chatter)?.story.chatter;
    },
    get example() {
      return renumbered(first.example, base);
    },
    get latency() {
      latency ??= percentiles(latencies());
      return latency;
    },
    get servers() {
      const counts = new Map<string, number>();
      for (const [server, count] of pieces.flatMap(({story}) => story.servers))
        counts.set(server, (counts.get(server) ?? 0) + count);
      return [...counts].sort((a, b) => b[1] - a[1]);
    },
  };
}

const sizeOf = ({spaces}: Reading): number =>
  spaces.flatMap(({dumps}) => [...dumps.values()]).reduce((sum, text) => sum + text.length, 0);
