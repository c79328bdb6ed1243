import {Connection} from '../analysis/explain/connection.ts';
import type {Outcome} from '../analysis/explain/outcome.ts';
import {latencyOf, type Outline} from '../analysis/explain/outline.ts';
import type {Scene} from '../analysis/explain/scene.ts';
import {relaysAt} from '../analysis/relay/link.ts';
import type {Relay} from '../analysis/relay/relay.ts';
import {Sites} from '../analysis/relay/sites.ts';
import {costOf, type Toll} from '../analysis/stream/figures.ts';
import {lossesOf} from '../analysis/stream/loss.ts';
import {type Ends, formatEnd} from '../base/address.ts';
import {formatPlace, type Place} from '../base/problem.ts';
import type {Definition} from '../findings/definition.ts';
import {courseOf, diagnose} from '../findings/diagnose.ts';
import {hasSuffered, type Relayed, withUpstream} from '../findings/relayed.ts';

/** What connections must share of a finding to be told as one. */
export type Found = {
  readonly definition: Definition;
  readonly node: string | null;
  readonly isNote: boolean;
  readonly isLikely: boolean;
  /** The line of the dumps that it comes down to. */
  readonly line?: Place;
  /** The story of a proxy's own connection, whose fault this only passes on. */
  readonly behind?: string;
};

/** Connections that went one way to one end. Each is judged on its own first, so none can hide among others. */
export type Kind = {
  /** Equal for the kinds of one story. */
  readonly story: string;
  readonly outline: Outline;
  readonly outcome: Outcome;
  readonly hasFault: boolean;
  /** Of its findings, but for the notes that only a connection which is shown gets. */
  readonly codes: readonly string[];
  readonly findings: readonly Found[];
  readonly final: Ends;
  /** The same, with the address of the real server if IPVS chose one without NAT. */
  readonly backend: Ends;
};

/** Judges every connection, and sorts them into kinds. */
export class Survey {
  /** By id. */
  readonly kinds: Kind[] = [];
  /** By the id of the front leg, and by that of the back leg. */
  readonly relays = new Map<number, Relay>();
  readonly relaysTo = new Map<number, Relay>();
  /** By id, for those that lost packets. */
  readonly costs = new Map<number, Pick<Toll, 'lost' | 'waited'>>();
  /** Taken while the connection's rows are at hand. */
  private readonly latencies: number[] = [];
  private readonly known = new Map<Outline, Map<string, Kind>>();

  /** `isSure` may turn down a link that a connection outside `ids` could rival. */
  constructor(
    readonly scene: Scene,
    ids: readonly number[],
    isSure: (relay: Relay) => boolean = () => true,
  ) {
    const sites = new Sites();
    for (const id of ids) {
      const connection = this.connection(id);
      this.add(connection);
      sites.add(connection);
    }
    for (const relay of sites
      .relaying()
      .flatMap(site => relaysAt(scene.traffic, site))
      .filter(isSure)) {
      this.relays.set(relay.front, relay);
      this.relaysTo.set(relay.back, relay);
    }
    for (const id of this.relays.keys()) {
      const connection = this.connection(id);
      if (hasSuffered(connection)) this.classify(connection, this.diagnose(connection, []));
    }
  }

  /** The links from that connection on, through one proxy after another. */
  chainFrom(id: number): Relay[] {
    const chain: Relay[] = [];
    for (let next = this.relays.get(id); next && !chain.includes(next); next = this.relays.get(next.back))
      chain.push(next);
    return chain;
  }

  /** With what went wrong behind a proxy. */
  diagnose(connection: Connection, notes?: Definition[]): Relayed[] {
    const [own, chain] = [diagnose(connection, notes), this.chainFrom(connection.summary.id)];
    return chain.length === 0
      ? own
      : withUpstream([connection, ...chain.map(({back}) => this.connection(back))], chain, own);
  }

  connection(id: number): Connection {
    return new Connection(this.scene, this.scene.traffic.summaries[id]);
  }

  private add(connection: Connection): void {
    const {outline, summary} = connection;
    this.classify(connection, diagnose(connection, []));
    this.latencies[summary.id] = latencyOf(this.scene.traffic, summary, outline) ?? Number.NaN;
    const losses = lossesOf(connection);
    if (losses.length > 0) this.costs.set(summary.id, costOf(losses));
  }

  private classify(connection: Connection, found: readonly Relayed[]): void {
    const {outline, outcome} = connection;
    const {id} = connection.summary;
    const final = connection.failure ? courseOf(connection, found).final : outline.final;
    const findings = found.map(one =>
      one.isPassedOn ? {...foundIn(one), behind: this.lastLegOf(id).story} : foundIn(one),
    );
    const key = found.length === 0 ? outcome : `${outcome} ${formatEnd(final, 'dst')} ${findings.map(labelOf)}`;
    // An outline that is not shared has one connection.
    const known = this.known.get(outline) ?? (outline.clientPorts && this.known.set(outline, new Map()).get(outline));
    this.kinds[id] = known?.get(key) ?? kindOf(connection, key, findings, final);
    known?.set(key, this.kinds[id]);
  }

  private lastLegOf(id: number): Kind {
    return this.kinds[this.chainFrom(id).at(-1)?.back ?? id];
  }

  /** Microseconds. */
  latencyOf(id: number): number | undefined {
    return Number.isNaN(this.latencies[id]) ? undefined : this.latencies[id];
  }

  /** As the client opened it. */
  endsOf(id: number): Ends {
    const {traffic} = this.scene;
    const {original, clientPorts} = this.kinds[id].outline;
    return clientPorts && original.sport !== null
      ? {...original, sport: traffic.clientPortOf(traffic.summaries[id])}
      : original;
  }
}

function foundIn({definition, claim, doubts}: Relayed): Found {
  const line = claim.citesOwnRecord ? undefined : claim.evidence?.find(Boolean);
  const place = line ? {file: line.file, line: line.line} : undefined;
  return {
    definition,
    node: claim.node,
    isNote: !!claim.isNote,
    isLikely: doubts.length > 0,
    line: place,
  };
}

const labelOf = ({definition, node, isNote, isLikely, line, behind}: Found): string =>
  `${definition.code} ${node} ${isNote} ${isLikely} ${line && formatPlace(line)}${behind ? ` ${behind}` : ''}`;

function kindOf(
  {outline, outcome, summary, topology}: Connection,
  ending: string,
  findings: readonly Found[],
  final: Ends,
): Kind {
  const {original, nodes} = outline;
  const client = topology.homeOf(original.src) ? original.src : summary.client.packets > 0 && nodes[0];
  return {
    story: `${summary.protocol} ${client} ${formatEnd(original, 'dst')} ${ending}`,
    outline,
    outcome,
    hasFault: findings.some(({isNote}) => !isNote),
    findings,
    codes: findings.map(({definition}) => definition.code),
    final,
    backend: outline.realServer ? {...final, dst: outline.realServer} : final,
  };
}
