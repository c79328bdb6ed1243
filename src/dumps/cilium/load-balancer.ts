// `cilium-dbg bpf lb list`, alone and with --frontends, --backends, --revnat and --source-ranges.

import {parseAddress, parsePrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {Frontend, Slot, Table} from '../../model/cilium/state.ts';
import type {NodeState} from '../../model/node.ts';
import {
  agentCommand,
  doubting,
  END,
  filling,
  listing,
  mapJson,
  parseEnd,
  parseServiceAddress,
  SERVICE_ADDRESS,
  whenLarge,
} from './table.ts';

const printedBy = agentCommand('bpf lb (?:list|ls)');
/** Up to 1.15 the key has no slot, and stands only before the first of its rows. */
const KEY = String.raw`(${SERVICE_ADDRESS})(?: \((\d+)\))?\s+`;
const ROW = new RegExp(
  String.raw`^(?:${KEY})?(?:(${END})(?:/[A-Z]{3,4})? \((\d+)\) \((?:0\) \[([^\]]*)]|([1-9]\d*)\))|backend \d+ not found)`,
);
const HEADER = /^SERVICE ADDRESS\s+BACKEND ADDRESS/;

/** By their keys as printed. The rows of one frontend lie anywhere in the dump. */
const frontendsOf = memo((_table: Table<Frontend>) => new Map<string, Frontend>());

export function frontendFor(table: Table<Frontend>, key: string, place: Place): Frontend | undefined {
  const known = frontendsOf(table).get(key);
  const parsed = known ? undefined : parseServiceAddress(key);
  if (!parsed) return known;
  const {address, port, protocol, internal} = parsed;
  const frontend = {address, port, protocol, internal, id: 0, flags: [], slots: [], place};
  frontendsOf(table).set(key, frontend);
  table.all.push(frontend);
  return frontend;
}

export function addSlot({slots}: Frontend, slot: Slot): void {
  if (slot.slot === 0 || !slots.some(each => each.slot === slot.slot)) slots.push(slot);
}

/** A map is printed in no order, so a dump that was cut short has frontends with some of their rows missing. */
function orderSlots({cilium}: NodeState): void {
  const table = cilium?.lb;
  for (const {slots, flags, count = 0} of table?.all ?? []) {
    slots.sort((a, b) => a.slot - b.slot);
    const lacksRow = flags.length === 0 || Math.max(count, slots.at(-1)?.slot ?? 0) > slots.length;
    if (table && lacksRow) table.whole = false;
  }
}

const deferred = {...whenLarge('lb'), after: orderSlots};

export const lbList = listing({
  name: 'cilium-dbg bpf lb list',
  header: HEADER,
  rows: [ROW],
  printedBy,
  remnant: /^\S+:\d+\S*\s+(?:\(\d|\S+:\d)/,
  json: mapJson('SERVICE ADDRESS   BACKEND ADDRESS', ROW),
  deferred,
  doubt: doubting('lb'),
  open(node, source) {
    const tableAt = filling(node, 'lb', source);
    const flagLists = new Map<string, string[]>();
    let above: Frontend | undefined;
    return (line, place) => {
      const table = tableAt(place);
      const row = ROW.exec(line);
      if (!row) {
        above = undefined;
        return HEADER.test(line);
      }
      const [, key, keySlot, end, id, flags, slot = keySlot ?? 0] = row;
      const isBelowIts = above && (id === undefined ? !source.partial : [0, Number(id)].includes(above.id));
      if (!key && !isBelowIts) return 'the line that names its frontend is missing';
      const frontend = key ? frontendFor(table, key, place) : above;
      const backend = end && flags === undefined ? parseEnd(end) : undefined;
      if (!frontend || (end && flags === undefined && !backend)) return false;
      above = frontend;
      if (id !== undefined) frontend.id = Number(id);
      if (flags === undefined) addSlot(frontend, {slot: Number(slot), backend, place});
      else {
        if (!flagLists.has(flags)) flagLists.set(flags, flags.split(/,\s+/));
        Object.assign(frontend, {flags: flagLists.get(flags), place});
      }
      return true;
    };
  },
});

const COUNT_ROW = new RegExp(String.raw`^(?:${KEY})?\d+ (\d+)(?:\[\d+])? \((\d+)\) \[0x\w+ 0x\w+]`);
const COUNT_HEADER = /^SERVICE ADDRESS\s+BACKEND ID/;

/** Of use only beside the plain list, since nothing else shows a backend's port. */
export const lbFrontends = listing({
  name: 'cilium-dbg bpf lb list --frontends',
  header: COUNT_HEADER,
  rows: [COUNT_ROW],
  printedBy,
  json: mapJson('SERVICE ADDRESS   BACKEND ID', COUNT_ROW),
  deferred,
  open({cilium}) {
    let above = '';
    return line => {
      const [found, key = above, slot, count, id] = COUNT_ROW.exec(line) ?? [];
      if (!found) return COUNT_HEADER.test(line);
      above = key;
      const frontend = (slot === '0' || count !== '0') && cilium?.lb ? frontendsOf(cilium.lb).get(key) : undefined;
      if (frontend?.id === Number(id)) frontend.count ??= Number(count);
      return true;
    };
  },
});

const BACKEND = /^(\d+)\s+[A-Z]{3,4}:\/\/(\S+?)(?:\[[\w.-]*])?(?:\s|$)/;
const REVERSE = new RegExp(String.raw`^\s*(\d+)\s+(${END})\s*$`);
const ID_HEADER = /^ID\s+BACKEND ADDRESS/;

/** The two have one header. */
export const lbById = listing({
  name: 'cilium-dbg bpf lb list --backends or --revnat',
  header: ID_HEADER,
  rows: [BACKEND],
  details: REVERSE,
  printedBy,
  json: mapJson('ID   BACKEND ADDRESS', new RegExp(`${BACKEND.source}|${REVERSE.source}`)),
  deferred: whenLarge('backends', 'reverseNat'),
  doubt: doubting('backends', 'reverseNat'),
  open(node, source) {
    const [backends, reverseNat] = [filling(node, 'backends', source), filling(node, 'reverseNat', source)];
    return (line, place) => {
      const backend = BACKEND.exec(line);
      const [, id, text = ''] = backend ?? REVERSE.exec(line) ?? [];
      const address = parseAddress(text.replace(/@\d+$/, ''));
      const end = address ? undefined : parseEnd(text);
      if (end) (backend ? backends : reverseNat)(place).all.push({id: Number(id), ...end, place});
      else if (address) backends(place).all.push({id: Number(id), address, place});
      else return ID_HEADER.test(line);
      return true;
    };
  },
});

const RANGE = /^\s*([\da-f:.]+\/\d+) \((\d+)\)/;
const RANGE_HEADER = /^SOURCE RANGE \(REVNAT_ID\)/;

export const lbSourceRanges = listing({
  name: 'cilium-dbg bpf lb list --source-ranges',
  header: RANGE_HEADER,
  details: RANGE,
  printedBy,
  json: mapJson('SOURCE RANGE (REVNAT_ID)', RANGE),
  doubt: doubting('sourceRanges'),
  open(node, source) {
    const tableAt = filling(node, 'sourceRanges', source);
    return (line, place) => {
      const [, range = '', id] = RANGE.exec(line) ?? [];
      const [{all}, prefix] = [tableAt(place), parsePrefix(range)];
      if (prefix) all.push({id: Number(id), prefix, place});
      return prefix !== undefined || RANGE_HEADER.test(line);
    };
  },
});
