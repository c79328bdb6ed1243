// How a node's maps can differ from what they are made of.

import type {Address} from '../../../base/address.ts';
import type {Place} from '../../../base/problem.ts';
import type {IpcacheEntry, Frontend as Row, Slot} from '../../../model/cilium/state.ts';
import type {Frontend} from '../../../model/frontends.ts';

export type End = {readonly address: Address; readonly port: number};

/** A rare cause that the input does not rule out, and that would make the map right. */
export type MapExcuse = 'label' | 'annotation' | 'inactive' | 'mesh' | 'family' | 'moment';

/** Who says what a frontend should be: a Service, or else the agent's own list. */
export type Source = {readonly frontend: Frontend} | {readonly listed: Row};

/** An address of a pod or a node, as the agent that has it knows it. A node's has no one identity. */
export type Resident = {
  readonly address: Address;
  readonly home: string;
  readonly identity?: number;
  readonly place: Place;
};

export type MapDifference = {readonly excuses?: readonly MapExcuse[]} & (
  | {readonly kind: 'no-frontend'; readonly source: Source; readonly map: Place}
  | {readonly kind: 'stale-slot'; readonly source: Source; readonly slot: Slot; readonly backend: End}
  | {readonly kind: 'no-slot'; readonly source: Source; readonly row: Row; readonly backend: End & {place: Place}}
  | {readonly kind: 'no-backend'; readonly row: Row; readonly slot: Slot}
  | {readonly kind: 'left-over'; readonly row: Row; readonly by: 'objects' | 'agent'}
  /** `entry` is the shorter prefix that stands in for it. */
  | {readonly kind: 'unknown-address'; readonly resident: Resident; readonly entry?: IpcacheEntry}
  | {readonly kind: 'other-identity' | 'other-node'; readonly resident: Resident; readonly entry: IpcacheEntry}
  | {readonly kind: 'gone'; readonly entry: IpcacheEntry; readonly home: string}
);

export type MapDrift = MapDifference & {readonly node: string};
