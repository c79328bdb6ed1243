// `cilium-dbg bpf ct list global` and `bpf nat list`.

import {reversed} from '../../base/address.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {CtEntry, Table} from '../../model/cilium/state.ts';
import type {Tuple} from '../../model/node.ts';
import {dialect, type Source, startsWithAny} from '../dialect.ts';
import {type Json, objectOf} from '../json.ts';
import {agentCommand, ciliumOf, doubting, GRAMMAR, numberAfter, parseEnd, swapped, whenLarge} from './table.ts';

const KEY = String.raw`^(\w+) (IN|OUT|SVC) (\S+) -> (\S+) `;
const CT = new RegExp(String.raw`${KEY}(related )?(service )? *expires=\d+.*? Flags=\w+ \[([^\]]*)]`);
const NAT = new RegExp(String.raw`${KEY}(?:related )?XLATE_(?:SRC|DST) (\S+) `);
const REMNANT = /^\w+ (?:IN|OUT|SVC) /;

const KeyFlag = {In: 1, Related: 2, Service: 4};
/** By their bits. */
const CT_FLAGS = [
  ...['RxClosing', 'TxClosing', 'Nat64', 'LBLoopback', 'SeenNonSyn', 'NodePort', 'ProxyRedirect', 'DSRInternal'],
  ...['FromL7LB', 'Reserved1', 'FromTunnel'],
];

function parseTuple(from: string, to: string): Tuple | undefined {
  const [src, dst] = [parseEnd(from), parseEnd(to)];
  return src && dst && {src: src.address, sport: src.port, dst: dst.address, dport: dst.port};
}

/** Entries come and go, so the dumps of one node add up. Of two entries for one key the first stands. */
function adding<Row>(table: Table<Row>, {partial}: Source, keyOf: (row: Row) => string): (row: Row) => void {
  table.whole ||= !partial;
  const earlier = new Set(table.all.map(keyOf));
  return row => {
    if (earlier.size === 0 || !earlier.has(keyOf(row))) table.all.push(row);
  };
}

const keyOf = ({protocol, kind, tuple, related}: Pick<CtEntry, 'protocol' | 'kind' | 'tuple'> & {related?: boolean}) =>
  `${protocol} ${kind} ${tuple.src} ${tuple.sport} ${tuple.dst} ${tuple.dport} ${related}`;

function printEnd(bytes: unknown, port: unknown): string {
  const all = Array.isArray(bytes) ? bytes : [];
  const address =
    all.length === 4
      ? all.join('.')
      : Buffer.from(all)
          .toString('hex')
          .replace(/.{4}\B/g, '$&:');
  return `${address}:${swapped(port)}`;
}

function printKey({NextHeader, Flags, SourcePort, DestPort}: Json, from: unknown, to: unknown): string {
  const has = (flag: number): boolean => (Number(Flags) & flag) !== 0;
  const ends = `${printEnd(from, SourcePort)} -> ${printEnd(to, DestPort)}`;
  return `${NextHeader} ${has(KeyFlag.In) ? 'IN' : 'OUT'} ${ends} ${has(KeyFlag.Related) ? 'related ' : ''}${has(KeyFlag.Service) ? 'service ' : ''}`;
}

function printCt(item: Json): string[] {
  const [key, value] = [objectOf(item.Key), objectOf(item.Value)];
  const flags = CT_FLAGS.filter((_, bit) => Number(value.Flags) & (1 << bit)).join(' ');
  const backend = value.BackendID ?? (Array.isArray(value.Union0) ? value.Union0[1] : value.RxBytes);
  const seen = `RxFlagsSeen=${value.RxFlagsSeen} TxFlagsSeen=${value.TxFlagsSeen}`;
  const ids = `RevNAT=${swapped(value.RevNAT)} SourceSecurityID=${value.SourceSecurityID} BackendID=${backend}`;
  // The map holds the two addresses in each other's place.
  return [`${printKey(key, key.DestAddr, key.SourceAddr)}expires=0 ${seen} Flags=0 [ ${flags} ] ${ids}`];
}

export const ctList = dialect({
  name: 'cilium-dbg bpf ct list',
  claims: startsWithAny(`${KEY}(?:related |service )* *expires=`),
  command: agentCommand('bpf ct (?:list|ls)'),
  printedBy: agentCommand('bpf ct'),
  remnant: REMNANT,
  grammar: GRAMMAR,
  json: {claims: ({Key, Value}) => 'NextHeader' in objectOf(Key) && 'Lifetime' in objectOf(Value), print: printCt},
  deferred: whenLarge('ct'),
  doubt: doubting('ct'),
  open(node, source) {
    const cilium = ciliumOf(node, source.place);
    cilium.ct ??= {all: [], whole: false, place: source.place};
    const add = adding(cilium.ct, source, keyOf);
    return (line, place) => {
      const [found, name, printed, from, to, related, service, flags] = CT.exec(line) ?? [];
      const [protocol, ends] = found ? [protocolNumber(name), parseTuple(from, to)] : [];
      if (!ends || !line.includes('SourceSecurityID=')) return false;
      // Older agents print a Service's entry from the frontend to the client, with the backend in place of a counter.
      const kind = service ? 'SVC' : (printed as CtEntry['kind']);
      const backendId = kind === 'SVC' ? numberAfter(line, line.includes('BackendID=') ? 'BackendID' : 'RxBytes') : 0;
      add({
        protocol: protocol ?? 0,
        kind,
        tuple: service ? (reversed(ends) as Tuple) : ends,
        related: related !== undefined,
        flags: flags.match(/\S+/g) ?? [],
        rxFlags: numberAfter(line, 'RxFlagsSeen'),
        txFlags: numberAfter(line, 'TxFlagsSeen'),
        revNat: numberAfter(line, 'RevNAT'),
        sourceIdentity: numberAfter(line, 'SourceSecurityID'),
        backendId,
        place,
      });
      return true;
    };
  },
});

function printNat(item: Json): string[] {
  const [key, {Addr, Port}] = [objectOf(item.Key), objectOf(item.Value)];
  return [`${printKey(key, key.SourceAddr, key.DestAddr)}XLATE_SRC ${printEnd(Addr, Port)} Created=0`];
}

export const natList = dialect({
  name: 'cilium-dbg bpf nat list',
  claims: NAT,
  command: agentCommand('bpf nat (?:list|ls)'),
  printedBy: agentCommand('bpf nat'),
  remnant: REMNANT,
  grammar: GRAMMAR,
  json: {claims: ({Key, Value}) => 'NextHeader' in objectOf(Key) && 'Created' in objectOf(Value), print: printNat},
  deferred: whenLarge('nat'),
  doubt: doubting('nat'),
  open(node, source) {
    const cilium = ciliumOf(node, source.place);
    cilium.nat ??= {all: [], whole: false, place: source.place};
    const add = adding(cilium.nat, source, keyOf);
    return (line, place) => {
      const [found, name, kind, from, dst, end] = NAT.exec(line) ?? [];
      const [tuple, to] = found ? [parseTuple(from, dst), parseEnd(end)] : [];
      if (!tuple || !to) return false;
      add({protocol: protocolNumber(name) ?? 0, kind: kind === 'IN' ? 'IN' : 'OUT', tuple, to, place});
      return true;
    };
  },
});
