import type {Outcome} from '../analysis/explain/outcome.ts';
import {formatEnd} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {counted, grouped} from '../base/words.ts';
import type {Kind, Survey} from '../survey/survey.ts';
import type {Explanation, Story} from '../view/report.ts';

export function percentiles(latencies: readonly number[]): Story['latency'] {
  const times = Float64Array.from(latencies).sort();
  const at = (share: number): number => times[Math.ceil(share * times.length) - 1];
  return times.length === 0 ? null : {median: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1)};
}

type Source = {survey: Survey; connection(id: number): Explanation};

const serverOf = memo(({final}: Kind) => formatEnd(final, 'dst'));

/** A flood may have a story for each connection, so all but its members is worked out only if it is shown. */
class Group implements Story {
  readonly members: number[] = [];
  private explained?: Explanation;
  private timed?: (number | undefined)[];
  private percentiles?: Story['latency'];

  constructor(
    readonly key: string,
    readonly hasFault: boolean,
    readonly outcome: Outcome,
    private readonly source: Source,
  ) {}

  /** The first that was seen at as many nodes as any, so that the example shows the whole way. */
  get example(): Explanation {
    const {kinds} = this.source.survey;
    this.explained ??= this.source.connection(
      this.members.reduce((best, id) =>
        kinds[id].outline.nodes.length > kinds[best].outline.nodes.length ? id : best,
      ),
    );
    return this.explained;
  }

  get latency(): Story['latency'] {
    this.percentiles ??= percentiles(this.latencies());
    return this.percentiles;
  }

  latencies(): number[] {
    return this.times.filter(time => time !== undefined);
  }

  get slowest(): Story['slowest'] {
    return this.latency ? this.source.survey.endsOf(this.members[this.times.indexOf(this.latency.max)]) : undefined;
  }

  private get times(): (number | undefined)[] {
    this.timed ??= this.members.map(id => this.source.survey.latencyOf(id));
    return this.timed;
  }

  get servers(): Story['servers'] {
    const counts = new Map<string, number>();
    for (const id of this.members) {
      const server = serverOf(this.source.survey.kinds[id]);
      counts.set(server, (counts.get(server) ?? 0) + 1);
    }
    return [...counts].sort((a, b) => b[1] - a[1]);
  }
}

export function storiesOf(ids: readonly number[], source: Source): Story[] {
  const groups = new Map<string, Group>();
  for (const id of ids) {
    const kind = source.survey.kinds[id];
    let group = groups.get(kind.story);
    if (!group) {
      group = new Group(kind.story, kind.hasFault, kind.outcome, source);
      groups.set(kind.story, group);
    }
    group.members.push(id);
  }
  return [...groups.values()].sort((a, b) => Number(b.hasFault) - Number(a.hasFault));
}

/** "No fault" is a claim, so this says how many it does not cover. */
export function tallyOf(stories: readonly Story[]): string {
  const count = (test: (story: Story) => boolean): number =>
    stories.reduce((sum, story) => sum + (test(story) ? story.members.length : 0), 0);
  const [faulty, unjudged] = [
    count(({hasFault}) => hasFault),
    count(({hasFault, outcome}) => !hasFault && outcome === 'unknown'),
  ];
  return `${counted(
    count(() => true),
    'connection',
  )}, ${faulty === 0 ? 'none' : grouped(faulty)} with a fault${unjudged > 0 ? `, ${grouped(unjudged)} could not be judged` : ''}`;
}
