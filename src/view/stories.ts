import type {Outcome} from '../analysis/explain/outcome.ts';
import {type Ends, formatEnd} from '../base/address.ts';
import {memo} from '../base/maps.ts';
import {protocolName} from '../base/protocols.ts';
import {counted, grouped} from '../base/words.ts';
import {groupType} from '../model/addresses.ts';
import {chatterOf} from '../survey/chatter.ts';
import {type Member, memberOf} from '../survey/member.ts';
import type {Found, Kind, Survey} from '../survey/survey.ts';
import type {Explanation, Story} from '../view/report.ts';

export function percentiles(latencies: readonly number[]): Story['latency'] {
  const times = Float64Array.from(latencies).sort();
  const at = (share: number): number => times[Math.ceil(share * times.length) - 1];
  return times.length === 0 ? null : {median: at(0.5), p90: at(0.9), p99: at(0.99), max: at(1)};
}

type Source = {survey: Survey; connection(id: number): Explanation};

const serverOf = memo(({backend}: Kind) => formatEnd(backend, 'dst'));

/** A flood may have a story for each connection, so all but its members is worked out only if it is shown. */
class Group implements Story {
  readonly members: number[] = [];
  private explained?: Explanation;
  private counted?: Member[];
  private percentiles?: Story['latency'];
  readonly key: string;
  readonly hasFault: boolean;
  readonly outcome: Outcome;
  readonly target: Ends;
  readonly findings: readonly Found[];
  readonly protocol: string;

  constructor(
    private readonly kind: Kind,
    readonly protocolNumber: number,
    private readonly source: Source,
  ) {
    this.key = kind.story;
    this.hasFault = kind.hasFault;
    this.outcome = kind.outcome;
    this.findings = kind.findings;
    this.target = kind.outline.original;
    this.protocol = protocolName(protocolNumber);
  }

  get figures(): Member[] {
    this.counted ??= this.members.map(id => memberOf(this.source.survey, id));
    return this.counted;
  }

  get isForMany(): boolean {
    return !!groupType(this.source.survey.scene.topology.stateOf(this.kind.outline.nodes[0]), this.target.dst);
  }

  get chatter(): string | undefined {
    return this.findings.length > 0 ? undefined : chatterOf(this.source.survey, this.members);
  }

  /** The first that was seen at as many nodes as any, and beyond a proxy, so that the example shows the whole way. */
  get example(): Explanation {
    const {survey} = this.source;
    const reachOf = (id: number): number => survey.kinds[id].outline.nodes.length + Number(survey.relays.has(id));
    this.explained ??= this.source.connection(
      this.members.reduce((best, id) => (reachOf(id) > reachOf(best) ? id : best)),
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
    return this.members.map(id => this.source.survey.latencyOf(id));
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
      group = new Group(kind, source.survey.scene.traffic.summaries[id].protocol, source);
      groups.set(kind.story, group);
    }
    group.members.push(id);
  }
  return [...groups.values()].sort((a, b) => Number(b.hasFault) - Number(a.hasFault));
}

export const membersIn = (stories: readonly Story[]): number =>
  stories.reduce((sum, {members}) => sum + members.length, 0);

/** "No fault" is a claim, so this says how many it does not cover. */
export function judgementOf(stories: readonly Story[], inScans = 0): string {
  const faulty = membersIn(stories.filter(({hasFault}) => hasFault));
  const unjudged = membersIn(stories.filter(({hasFault, outcome}) => !hasFault && outcome === 'unknown'));
  const scanned = inScans > 0 ? ` (${inScans === faulty ? 'all' : grouped(inScans)} of them in a scan)` : '';
  return `${faulty === 0 ? 'none' : grouped(faulty)} with a fault${scanned}${unjudged > 0 ? `, ${grouped(unjudged)} could not be judged` : ''}`;
}

export const tallyOf = (stories: readonly Story[]): string =>
  `${counted(membersIn(stories), 'connection')}, ${judgementOf(stories)}`;
