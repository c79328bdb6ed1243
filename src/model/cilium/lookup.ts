// Finds rows in Cilium's maps. Each index is built when it is first asked.

import {type Address, addressValue, type Ends, familyOf} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import type {Tuple} from '../node.ts';
import type {
  CiliumEndpoint,
  CiliumState,
  CtEntry,
  Frontend,
  IpcacheEntry,
  NatEntry,
  ServiceAddress,
  Table,
} from './state.ts';

function indexBy<Row, Key>(keyOf: (row: Row) => Key): (table: Table<Row> | undefined, key: Key) => readonly Row[] {
  const indexOf = memo((table: Table<Row>) => groupBy(table.all, keyOf));
  return (table, key) => (table && indexOf(table).get(key)) ?? [];
}

export const frontendsAt = indexBy(({address}: Frontend) => address);

/** In `lb` or `services`. That of the protocol comes before that of any. The address is taken as it is: `0.0.0.0` is no wildcard. */
export function frontendAt(
  table: Table<Frontend> | undefined,
  {address, port, protocol}: ServiceAddress,
  internal = false,
): Frontend | undefined {
  const found = frontendsByPort(table, `${address} ${port}`).filter(each => each.internal === internal);
  return found.find(each => each.protocol === protocol) ?? found.find(each => each.protocol === 0);
}

const frontendsByPort = indexBy(({address, port}: Frontend) => `${address} ${port}`);

const frontendsByBackend = memo((table: Table<Frontend>) => {
  const pairs = table.all.flatMap(frontend => frontend.slots.map(({backend}) => ({frontend, backend})));
  return groupBy(pairs, ({backend}) => `${backend?.address} ${backend?.port}`);
});

/** The frontends that lead to this backend. */
export function frontendsTo(table: Table<Frontend> | undefined, {address, port, protocol}: ServiceAddress): Frontend[] {
  const pairs = (table && frontendsByBackend(table).get(`${address} ${port}`)) ?? [];
  return [...new Set(pairs.map(({frontend}) => frontend))].filter(each => [0, protocol].includes(each.protocol));
}

const ipcacheLevels = memo((table: Table<IpcacheEntry>) => {
  const longestFirst = table.all.toSorted((a, b) => b.prefix.length - a.prefix.length);
  const levels = groupBy(longestFirst, ({prefix}) => `${familyOf(prefix.address)} ${prefix.length}`);
  return [...levels.values()].map(level => ({
    family: familyOf(level[0].prefix.address),
    hostBits: level[0].prefix.high - level[0].prefix.low,
    entries: new Map(level.map(entry => [entry.prefix.low, entry])),
  }));
});

/** The longest prefix that holds the address. If the ipcache is not whole, a longer one may be missing. */
export function ipcacheEntry({ipcache}: CiliumState, address: Address): IpcacheEntry | undefined {
  const value = addressValue(address);
  for (const {family, hostBits, entries} of ipcache ? ipcacheLevels(ipcache) : []) {
    const found = family === familyOf(address) && entries.get(value & ~hostBits);
    if (found) return found;
  }
  return undefined;
}

const endpointsByAddress = memo(
  ({endpoints}: CiliumState) =>
    new Map([...endpoints.values()].flatMap(each => each.addresses.map(at => [at, each] as const))),
);
const endpointsByDevice = memo(
  ({endpoints}: CiliumState) => new Map([...endpoints.values()].map(each => [each.device, each])),
);

export const endpointAt = (cilium: CiliumState, address: Address): CiliumEndpoint | undefined =>
  endpointsByAddress(cilium).get(address);

export const endpointBehind = (cilium: CiliumState, device: string): CiliumEndpoint | undefined =>
  endpointsByDevice(cilium).get(device);

const tupleKey = (protocol: number, {src, sport, dst, dport}: Ends): string =>
  `${protocol} ${src} ${sport} ${dst} ${dport}`;
const entryKey = ({protocol, tuple}: {protocol: number; tuple: Tuple}): string => tupleKey(protocol, tuple);
const ctByTuple = indexBy<CtEntry, string>(entryKey);
const natByTuple = indexBy<NatEntry, string>(entryKey);

/** Of every kind. `ends` run from the client. */
export const ctEntries = ({ct}: CiliumState, protocol: number, ends: Ends): readonly CtEntry[] =>
  ctByTuple(ct, tupleKey(protocol, ends));

/** `ends` are those of the packet before the translation. */
export const natEntries = ({nat}: CiliumState, protocol: number, ends: Ends): readonly NatEntry[] =>
  natByTuple(nat, tupleKey(protocol, ends));
