// What OVN's databases hold. With interconnect each node has a pair of its own, so rows may come many times.

import type {Address, Endpoint} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';

/** A row's `external_ids`, in which the program that wrote it says what for. Only `list` shows them. */
export type Ids = ReadonlyMap<string, string>;

export type LogicalFlow = {
  /** The first 32 bits of its UUID, which its OpenFlow flows have as their cookie. */
  readonly cookie?: number;
  readonly datapath?: string;
  readonly stage: string;
  readonly priority: number;
  readonly match: string;
  readonly actions: string;
  /** The start of the UUID of the northbound row that it was made from. */
  readonly hint?: string;
  readonly place: Place;
};

export type Acl = {
  readonly uuid?: string;
  readonly name?: string;
  readonly direction: 'from-lport' | 'to-lport';
  readonly priority: number;
  readonly match: string;
  readonly action: string;
  readonly tier?: number;
  readonly isAfterBalancing: boolean;
  readonly ids?: Ids;
  readonly place: Place;
};

/** One address of a load balancer. */
export type Vip = Endpoint & {
  /** Undefined where `lb-list` may have cut it short. */
  readonly name?: string;
  readonly uuid: string;
  readonly protocol?: number;
  readonly backends: readonly Endpoint[];
  readonly ids?: Ids;
  readonly place: Place;
};

export type OvnNat = {
  /** `snat`, `dnat` or `dnat_and_snat`. */
  readonly type: string;
  readonly external: Address;
  /** An address or a prefix. */
  readonly logical: string;
  readonly router?: string;
  readonly ids?: Ids;
  readonly place: Place;
};

export type AddressSet = {readonly name: string; readonly members: readonly string[]; readonly place: Place};

/** Or a logical switch: either holds ACLs, which are given by UUID. */
export type PortGroup = {
  readonly name: string;
  readonly acls: readonly string[];
  readonly ids: Ids;
  readonly place: Place;
};

export type LogicalPort = {
  readonly name: string;
  readonly of: 'switch' | 'router';
  readonly datapath: string;
  readonly addresses: Address[];
  readonly place: Place;
};

export type Ovn = {
  readonly flows: LogicalFlow[];
  readonly acls: Acl[];
  readonly vips: Vip[];
  readonly nats: OvnNat[];
  readonly addressSets: AddressSet[];
  readonly portGroups: PortGroup[];
  readonly ports: LogicalPort[];
};

export const joinedOvn = (parts: readonly Partial<Ovn>[]): Ovn => ({
  flows: parts.flatMap(({flows = []}) => flows),
  acls: parts.flatMap(({acls = []}) => acls),
  vips: parts.flatMap(({vips = []}) => vips),
  nats: parts.flatMap(({nats = []}) => nats),
  addressSets: parts.flatMap(({addressSets = []}) => addressSets),
  portGroups: parts.flatMap(({portGroups = []}) => portGroups),
  ports: parts.flatMap(({ports = []}) => ports),
});
