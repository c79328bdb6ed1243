import type {Paths} from '../base/paths.ts';
import type {Place, Problem} from '../base/problem.ts';
import type {PlacedCapture, Points} from '../capture/points.ts';
import type {Cluster} from '../model/cluster.ts';

export type Placement = Readonly<{file: string; node: string; interface?: string; reason: string}>;

/** A proposed command that the state of a node has been changed by. */
export type AppliedChange = Readonly<{node: string; command: string; place: Place}>;

/** All that the user brought, sorted by kind and placed on nodes. */
export type Evidence = {
  readonly captures: readonly PlacedCapture[];
  readonly points: Points;
  readonly cluster: Cluster;
  /** Files that were placed by evidence rather than by the usual layout or an argument. */
  readonly placements: readonly Placement[];
  /** Every file on disk that the arguments lead to, read or not, but for hopline's own exports. */
  readonly inputFiles: readonly string[];
  readonly paths: Paths;
  /** In order, and once for each node. Absent unless some were proposed. */
  readonly changes?: readonly AppliedChange[];
  /** Grows while the captures are read, and holds each problem once. */
  readonly problems: readonly Problem[];
  /** The lines of the user's own file, from `before` lines above a place to `after` lines below it. */
  linesAround(place: Place, before: number, after: number): {readonly line: number; readonly text: string}[];
};
