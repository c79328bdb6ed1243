import {Connection} from '../analysis/explain/connection.ts';
import type {Outcome} from '../analysis/explain/outcome.ts';
import {latencyOf, type Outline} from '../analysis/explain/outline.ts';
import type {Scene} from '../analysis/explain/scene.ts';
import {type Ends, formatEnd} from '../base/address.ts';
import {courseOf, type Diagnosis, diagnose, isFault} from '../findings/diagnose.ts';
import {Relays} from './relays.ts';

/** Connections that went one way to one end. Each is judged on its own first, so none can hide among others. */
export type Kind = {
  /** Equal for the kinds of one story. */
  readonly story: string;
  readonly outline: Outline;
  readonly outcome: Outcome;
  readonly hasFault: boolean;
  /** Of its findings, but for the notes that only a connection which is shown gets. */
  readonly codes: readonly string[];
  readonly final: Ends;
};

/** Judges every connection, and sorts them into kinds. */
export class Survey {
  /** By id. */
  readonly kinds: Kind[] = [];
  readonly relays = new Relays();
  /** Taken while the connection's rows are at hand. */
  private readonly latencies: number[] = [];
  private readonly known = new Map<Outline, Map<string, Kind>>();

  constructor(readonly scene: Scene) {}

  connection(id: number): Connection {
    return new Connection(this.scene, this.scene.traffic.summaries[id]);
  }

  add(id: number): void {
    const connection = this.connection(id);
    const {outline, outcome, summary} = connection;
    const found = diagnose(connection, []);
    const final = connection.failure ? courseOf(connection, found).final : outline.final;
    const key = found.length === 0 ? outcome : `${outcome} ${formatEnd(final, 'dst')} ${found.map(labelOf)}`;
    // An outline that is not shared has one connection.
    const known = this.known.get(outline) ?? (outline.clientPorts && this.known.set(outline, new Map()).get(outline));
    this.kinds[id] = known?.get(key) ?? kindOf(connection, found, final);
    known?.set(key, this.kinds[id]);
    this.latencies[id] = latencyOf(this.scene.traffic, summary, outline) ?? Number.NaN;
    if (outline.acceptedAt || outline.openedAt) this.relays.add(summary, outline.acceptedAt, outline.openedAt);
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

const labelOf = ({definition, claim, doubts}: Diagnosis): string =>
  `${definition.code} ${claim.node} ${!claim.isNote} ${doubts.length > 0}`;

function kindOf({outline, outcome, summary, topology}: Connection, found: readonly Diagnosis[], final: Ends): Kind {
  const {original, nodes} = outline;
  const client = topology.homeOf(original.src) ? original.src : summary.client.packets > 0 && nodes[0];
  return {
    story: `${summary.protocol} ${client} ${formatEnd(original, 'dst')} ${outcome} ${found.map(({definition, claim}) => `${definition.code} ${claim.node} ${!claim.isNote}`)}`,
    outline,
    outcome,
    hasFault: found.some(isFault),
    codes: found.map(({definition}) => definition.code),
    final,
  };
}
