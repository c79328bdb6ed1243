// What the readers of Cilium's tables share.

import {type Address, parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import {type CiliumState, emptyCilium, type ServiceAddress, type Table} from '../../model/cilium/state.ts';
import type {NodeState} from '../../model/node.ts';
import {type Deferral, type Dialect, dialect, type Source, startsWithAny} from '../dialect.ts';
import {type Json, type PrintedLine, textsOf} from '../json.ts';

export function ciliumOf(node: NodeState, place: Place): CiliumState {
  node.cilium ??= emptyCilium(place);
  return node.cilium;
}

/** The agent's client is `cilium` up to 1.14. */
export const agentCommand = (words: string): RegExp => new RegExp(`^cilium(?:-dbg)? (?:${words})(?: |$)`);

/** `k8s:app=web`, alone on its line below a row. */
export const LABEL = String.raw`[a-z][a-z\d-]*:[^\s:/]\S*`;
export const LABEL_DETAIL = new RegExp(String.raw`^\s*${LABEL}(?:\s+[<#(]|\s*$)`);
export const LABEL_LINE = new RegExp(String.raw`^\s*${LABEL}\s*$`);

/** Rows are read from their start, so a remark behind one does no harm, while parentheses and arrows are the tool's. */
export const GRAMMAR = {
  prints: /^(?:\(|[-=]> [\w[]|<no|-(?: |$))/,
  plain: /^[\w .:/,=>()[\]-]*(?:<none>)?$/,
  marksOnly: true,
};

type Listed = Omit<Dialect, 'claims' | 'grammar'> & {readonly header: RegExp; readonly rows?: readonly RegExp[]};

/** A table is whole only under its header. */
export const listing = ({header, rows = [], ...own}: Listed): Dialect =>
  dialect({
    claims: startsWithAny(header, ...rows),
    once: header,
    grammar: GRAMMAR,
    isWhole: (lines, above) => above !== 'prose' && lines.some(line => header.test(line)),
    ...own,
  });

/** The first whole dump of a map stands, and later ones go nowhere. Until there is one, parts add up. */
export function tableFor<Row>(
  earlier: Table<Row> | undefined,
  {partial}: Source,
  place: Place,
  keep: (table: Table<Row>) => void,
): Table<Row> {
  if (earlier && !earlier.whole && partial) return earlier;
  const table = {all: [], whole: !partial, place};
  if (!earlier?.whole) keep(table);
  return table;
}

type Tables = {
  [Field in keyof CiliumState as Required<CiliumState>[Field] extends Table<unknown>
    ? Field
    : never]-?: Required<CiliumState>[Field];
};

/** The table that one dump fills. It begins at the first line that asks for it. */
export function filling<Field extends keyof Tables>(
  node: NodeState,
  field: Field,
  source: Source,
): (place: Place) => Tables[Field] {
  let table: Table<unknown> | undefined;
  return place => {
    const cilium = ciliumOf(node, place);
    table ??= tableFor<unknown>(cilium[field], source, place, fresh => Object.assign(cilium, {[field]: fresh}));
    return table as Tables[Field];
  };
}

const LARGE = 2000;

/** A large cluster has such maps on every node, and one question needs few of them. */
export const whenLarge = (...fields: (keyof CiliumState)[]): Deferral => ({of: ciliumOf, fields, from: LARGE});

export const doubting =
  (...fields: (keyof Tables)[]) =>
  ({cilium}: NodeState): void => {
    for (const table of fields.map(field => cilium?.[field])) if (table) table.whole = false;
  };

/** Conntrack prints IPv6 without brackets, and a backend in another cluster has `@ID` after its address. */
export function parseEnd(text: string): {address: Address; port: number} | undefined {
  const [, host, port] = /^\[?([\da-f:.]+?)(?:@\d+)?]?:(\d{1,5})$/.exec(text) ?? [];
  const address = host && parseAddress(host);
  return address && Number(port) <= 0xffff ? {address, port: Number(port)} : undefined;
}

export const END = String.raw`(?:[\d.]{7,15}|\[[\da-f:.]{2,45})(?:@\d+)?]?:\d{1,5}`;
/** `10.96.0.1:443/TCP`, and `/i` for the scope inside the cluster. */
export const SERVICE_ADDRESS = `${END}(?:/[A-Z]{3,4})?(?:/i)?`;

export function parseServiceAddress(text: string): (ServiceAddress & {internal: boolean}) | undefined {
  const [host, second = '', third] = text.split('/');
  const end = parseEnd(host);
  const protocol = protocolNumber(second) ?? 0;
  return end && {address: end.address, port: end.port, protocol, internal: (third ?? second) === 'i'};
}

/** The number after `name=`. 0 if it is not there. */
export function numberAfter(line: string, name: string): number {
  const at = line.indexOf(`${name}=`);
  const end = line.indexOf(' ', at + name.length);
  return at < 0 ? 0 : Number(line.slice(at + name.length + 1, end < 0 ? undefined : end)) || 0;
}

/** `-o json` of a map is one object, with a list of the text form's values under each key. */
export function mapJson(header: string, row: RegExp): Dialect['json'] {
  const rowsOf = (item: Json, key: string): PrintedLine[] =>
    textsOf(item[key]).map((value, index) => ({text: `${key}   ${value}`, at: index === 0 ? `"${key}":` : '",'}));
  return {
    header,
    claims(item) {
      return Object.keys(item).some(key => Array.isArray(item[key]) && row.test(`${key}   ${item[key][0]}`));
    },
    print: item =>
      Object.keys(item)
        .sort()
        .flatMap(key => rowsOf(item, key)),
  };
}

/** JSON shows a port as the map holds it, in network order. */
export const swapped = (value: unknown): number => ((Number(value) & 0xff) << 8) | (Number(value) >> 8);
