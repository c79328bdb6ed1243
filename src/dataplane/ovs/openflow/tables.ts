import {groupBy, memo} from '../../../base/maps.ts';
import type {Field} from '../../../model/openflow/fields.ts';
import type {Flow, TableId, Test} from '../../../model/openflow/flow.ts';
import {ipText, valueIn, ZERO} from './packet.ts';
import type {Lookup, Packet} from './passage.ts';

type BitTest = Extract<Test, {kind: 'bits'}>;
/** The flows that are filed under tests of one field with one mask, by value. */
type Shelf = {readonly field: Field; readonly mask: bigint; readonly flows: Map<string, Flow[]>};
type Index = {readonly shelves: readonly Shelf[]; readonly unfiled: readonly Flow[]};

const tablesOf = memo((flows: readonly Flow[]) => groupBy(flows, flow => flow.table));

export const flowsOf = (flows: readonly Flow[], table: TableId): readonly Flow[] => tablesOf(flows).get(table) ?? [];

/** Table 0. Where `--names` has hidden its number, it is the first table to which no flow leads. */
export const firstTable = memo((flows: readonly Flow[]): TableId => {
  const tables = [...tablesOf(flows).keys()];
  if (tables.includes(0)) return 0;
  const isLedTo = (name: string): boolean =>
    flows.some(({actionsText}) => actionsText.includes(name) && actionsText.split(/[,:=()"]/).includes(name));
  const named = tables.filter(table => typeof table === 'string');
  // A dump in the switch's own order begins with the lowest table.
  return named.length > 0 && named[0] === tables[0] ? (named.find(name => !isLedTo(name)) ?? named[0]) : 0;
});

/** Maps hash only the lowest word of a bigint, which is 0 for most registers and IPv6 prefixes. */
const keyOf = (value: bigint): string => value.toString(16);

/** Files each flow under its rarest test. Not under the client's port, of whose every test the caller is told. */
const indexOf = memo((flows: readonly Flow[]): Index => {
  const uses = new Map<Test, number>();
  for (const flow of flows) for (const test of flow.tests) uses.set(test, (uses.get(test) ?? 0) + 1);
  const shelves = new Map<Field, Shelf[]>();
  const unfiled: Flow[] = [];
  const filed = new Map<BitTest, Flow[]>();

  function listFor({field, mask, value}: BitTest): Flow[] {
    const ofField = shelves.get(field) ?? [];
    shelves.set(field, ofField);
    const shelf =
      ofField.find(each => each.mask === mask) ?? ofField[ofField.push({field, mask, flows: new Map()}) - 1];
    const key = keyOf(value);
    const list = shelf.flows.get(key) ?? [];
    shelf.flows.set(key, list);
    return list;
  }

  for (const flow of flows) {
    let rarest: BitTest | undefined;
    let least = Number.POSITIVE_INFINITY;
    for (const test of flow.tests) {
      const count = uses.get(test) as number;
      if (test.kind === 'bits' && test.field !== 'tp_src' && count < least) [rarest, least] = [test, count];
    }
    if (rarest && !filed.has(rarest)) filed.set(rarest, listFor(rarest));
    ((rarest && filed.get(rarest)) ?? unfiled).push(flow);
  }
  return {shelves: [...shelves.values()].flat(), unfiled};
});

const FEW = 8;

function shelved(flows: readonly Flow[], packet: Packet): readonly Flow[] {
  if (flows.length <= FEW) return flows;
  const {shelves, unfiled} = indexOf(flows);
  const lists = [unfiled];
  for (const shelf of shelves) {
    const {value, mask: unknown} = packet.get(shelf.field) ?? ZERO;
    if (unknown & shelf.mask) for (const list of shelf.flows.values()) lists.push(list);
    else lists.push(shelf.flows.get(keyOf(value & shelf.mask)) ?? []);
  }
  return lists.flat();
}

/** Services and address sets make a table large. Their flows are parsed only if the packet has their address. */
const byAddress = memo((flows: readonly Flow[]) => groupBy(flows, flow => flow.address));

/** All flows of a table that the packet may match, and few others. */
export function candidatesFor(flows: readonly Flow[], packet: Packet): readonly Flow[] {
  if (flows.length <= FEW) return flows;
  const [src, dst] = [valueIn(packet, 'nw_src'), valueIn(packet, 'nw_dst')];
  if (src === undefined || dst === undefined) return shelved(flows, packet);
  const lists = byAddress(flows);
  const keys = [undefined, `nw_src=${ipText(src, 4)}`, `nw_dst=${ipText(dst, 4)}`];
  return keys.flatMap(key => shelved(lists.get(key) ?? [], packet));
}

/** Named tables have the order of the dump. */
export function comesAfter(flows: readonly Flow[], table: TableId, other: TableId): boolean {
  if (typeof table === 'number' && typeof other === 'number') return table > other;
  const order = [...tablesOf(flows).keys()];
  return order.indexOf(table) > order.indexOf(other) || !order.includes(table);
}

/**
 * Flows saved with names and groups saved without, as in Antrea's bundles, call one table differently. Undefined if the
 * bucket's is not in doubt. Tables are then taken to be numbered in order; as an empty one is not listed, the nearest
 * that tests what the bucket has set is preferred.
 */
export function guessTable({bridge: {flows}, bucket, writes}: Lookup, table: TableId): TableId | undefined {
  const tables = tablesOf(flows);
  if (!bucket || tables.has(table)) return undefined;
  const order = [...tables.keys()];
  const hasNames = order.some(each => typeof each === 'string');
  if (typeof table === 'string') return hasNames ? undefined : table;
  if (!hasNames) return undefined;
  const isSet = (test: Test): boolean =>
    test.kind === 'bits' && writes.some(({field, mask}) => field === test.field && mask & test.mask);
  if (order.some(each => typeof each === 'number')) return table;

  const reader = order.slice(0, table + 1).findLast(name => flowsOf(flows, name).some(({tests}) => tests.some(isSet)));
  return reader ?? order[table] ?? table;
}
