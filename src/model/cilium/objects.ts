// Cilium's objects in Kubernetes, other than policies.

import type {Address, Prefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {Setting} from '../node.ts';
import type {Identity} from './state.ts';

export type EndpointObject = {
  readonly namespace?: string;
  /** That of its pod. */
  readonly name: string;
  readonly id?: number;
  readonly identity?: number;
  readonly labels?: readonly string[];
  readonly addresses: readonly Address[];
  readonly nodeAddress?: Address;
  readonly place: Place;
};

export type NodeObject = {
  readonly name: string;
  readonly addresses: readonly Address[];
  /** Those of `cilium_host`. */
  readonly routers: readonly Address[];
  readonly podRanges: readonly Prefix[];
  readonly place: Place;
};

export type CiliumObjects = {
  /** The data of `cilium-config`. */
  readonly config?: ReadonlyMap<string, Setting>;
  readonly endpoints: readonly EndpointObject[];
  readonly identities: readonly Identity[];
  readonly nodes: readonly NodeObject[];
};
