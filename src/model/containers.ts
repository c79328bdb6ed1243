// What Docker and Podman say of one host. It gives names and wording, and decides no walk.

import {type Address, familyOf, type Prefix} from '../base/address.ts';
import type {Place} from '../base/problem.ts';

export type Engine = 'docker' | 'podman';

/** `count` ports of the host from `port` on lead to as many of the container from `target` on. */
export type Published = {
  readonly protocol: number;
  /** `0.0.0.0` or `::` for all of one family, and undefined for all of both. */
  readonly address?: Address;
  readonly port: number;
  readonly target: number;
  readonly count: number;
  readonly place: Place;
};

export type Attachment = {
  /** Undefined where only the rule for a published port shows the address. */
  readonly network?: string;
  readonly mac?: string;
  readonly addresses: readonly Address[];
};

/** Swarm's hidden namespaces are among them, as `ingress-sbox` and `lb-NETWORK`. */
export type Container = {
  /** As much of it as the dumps show. */
  id?: string;
  name: string;
  engine: Engine;
  pid?: number;
  /** The file name of its network namespace. */
  sandbox?: string;
  readonly attachments: Attachment[];
  readonly published: Published[];
  readonly place: Place;
};

export type ContainerNetwork = {
  id?: string;
  readonly name: string;
  readonly engine: Engine;
  /** `bridge`, `overlay`, `macvlan`, … */
  driver?: string;
  /** Its device in the host's own namespace. */
  bridge?: string;
  subnets: readonly Prefix[];
  internal?: boolean;
  /** The engine masquerades what leaves it. */
  masquerades?: boolean;
  readonly place: Place;
};

export type SwarmService = {readonly name: string; readonly published: readonly Published[]; readonly place: Place};

export type Containers = {
  readonly containers: Container[];
  readonly networks: ContainerNetwork[];
  readonly services: SwarmService[];
};

export const coversPort = ({port, count}: Published, wanted: number | null): boolean =>
  wanted !== null && wanted >= port && wanted < port + count;

export const coversAddress = ({address}: Published, wanted: Address): boolean =>
  address === undefined || address === wanted || address === (familyOf(wanted) === 4 ? '0.0.0.0' : '::');

export const addressesOfContainer = ({attachments}: Container): Address[] =>
  attachments.flatMap(({addresses}) => addresses);
