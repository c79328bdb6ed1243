import {type Address, type Family, familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {NodeState, Program} from '../../model/node.ts';
import type {Hook} from '../../model/rule.ts';
import {type Move, plan, type Run, record} from './run.ts';

/**
 * Where a packet can be acted on: as a socket of the node sends it, or one behind the device that it will come in by;
 * as a device takes it in or sends it; and at netfilter's hooks.
 */
export type Station = 'socket' | 'peer-socket' | 'tc-in' | 'device' | Hook | 'tc-out';

/** Lower priorities run first, on netfilter's scale. A stage that takes the packet away plans its own moves in place of the agenda. */
export type Stage = {
  readonly at: Station;
  readonly priority: number;
  readonly act: (run: Run, device?: string) => void;
};

export type DataPlane = {
  /** Asked once for each node and family. */
  stages(node: NodeState, family: Family, unfiltered: boolean): Stage[];
  /** The kinds of device whose frames it knows what to do with. */
  readonly devices?: readonly string[];
  /** Whether it knows what this program of the node does. */
  claimsProgram?(node: NodeState, program: Program): boolean;
  /** The device by which packets from an address come in, where the routes would name another. */
  entrance?(node: NodeState, src: Address, routed: string | undefined): string | undefined;
  /** Whether packets may get behind the device without a capture on it seeing them leave. */
  bypasses?(node: NodeState, device: string): boolean;
  /** Whether the dumps let it follow the frames of this device, whatever its kind. */
  claimsDevice?(node: NodeState, name: string): boolean;
  /** It steers by MACs, VLANs and tunnel options, which are then read from the captures. */
  readsFrames?(node: NodeState): boolean;
};

/** By station, in order. */
export type Stages = ReadonlyMap<Station, readonly Stage['act'][]>;

export function arrange(stages: readonly Stage[]): Stages {
  const sorted = stages.toSorted((a, b) => a.priority - b.priority);
  return new Map([...groupBy(sorted, ({at}) => at)].map(([at, own]) => [at, own.map(({act}) => act)]));
}

const actsAt = (run: Run, station: Station): readonly Stage['act'][] =>
  run.stagesOf(familyOf(run.header.dst)).get(station) ?? [];

/** Plans the stages at a socket or device, and what follows if the packet comes out of them. */
export function pass(run: Run, station: Exclude<Station, Hook>, device: string | undefined, after: Move): void {
  const acts = actsAt(run, station);
  if (acts.length === 0) after(run);
  else plan(run, ...acts.map(act => (next: Run) => act(next, device)), after);
}

export function passHook(run: Run, hook: Hook, after: Move): void {
  run.hook = hook;
  record(run, {kind: 'hook', hook});
  plan(run, ...actsAt(run, hook), after);
}
