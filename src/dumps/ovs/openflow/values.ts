import {CT_STATES, fieldNamed, ipValue, macValue, ones, type Slice} from '../../../model/openflow/fields.ts';
import {type Bits, PORTS, type PortId, type TableId} from '../../../model/openflow/flow.ts';
import {parseMac} from '../../dialect.ts';

/** Splits at the commas that are in no parentheses or quotes. */
export function splitList(text: string): string[] {
  if (!/["(]/.test(text)) return text ? text.split(',') : [];
  const items: string[] = [];
  let depth = 0;
  let start = 0;
  for (const {0: mark, index} of text.matchAll(/"(?:[^"\\]|\\.)*"|[(),]/g)) {
    if (mark === '(') depth++;
    else if (mark === ')') depth--;
    else if (mark === ',' && depth === 0) {
      items.push(text.slice(start, index));
      start = index + 1;
    }
  }
  return [...items, text.slice(start)];
}

/** `name`, `name=value`, `name:value` or `name(value)`. */
export function nameAndValue(text: string): [name: string, value: string] {
  const at = text.search(/[=:(]/);
  if (at < 0) return [text, ''];
  return [text.slice(0, at), text.slice(at + 1, text[at] === '(' ? text.lastIndexOf(')') : undefined)];
}

const NUMBER = /^(?:0x[\da-f]+|\d+)$/i;
export const parseNumber = (text = ''): number | undefined => (NUMBER.test(text) ? Number(text) : undefined);

function parseName(text: string): string | undefined {
  if (/^[a-z_][\w.-]*$/i.test(text)) return text;
  return /^"((?:[^"\\]|\\.)+)"$/.exec(text)?.[1].replace(/\\(.)/g, '$1');
}

export const parseTable = (text: string): TableId | undefined => parseNumber(text) ?? parseName(text);

export function reservedPort(text: string): number | undefined {
  const name = text === 'ANY' ? 'NONE' : text;
  return Object.hasOwn(PORTS, name) ? PORTS[name as keyof typeof PORTS] : undefined;
}

export const parsePort = (text: string): PortId | undefined => reservedPort(text) ?? parseTable(text);

export const isPortField = ({field}: Slice): boolean => field === 'in_port' || field === 'actset_output';

/** `reg0`, `NXM_NX_REG0[]`, `NXM_NX_REG0[3]` or `NXM_NX_REG0[0..15]`. */
export function parseSlice(text: string): Slice | undefined {
  const [, name, first, last = first] = /^(\w+)(?:\[(?:(\d+)(?:\.\.(\d+))?)?])?$/.exec(text) ?? [];
  const whole = name === undefined ? undefined : fieldNamed(name);
  if (!whole) return undefined;
  // Only `set_field` reaches the bit above a VLAN's number, which says that there is a tag.
  if (first === undefined) return /vlan_vid$/i.test(name) ? {...whole, bits: 12} : whole;
  const bits = Number(last) - Number(first) + 1;
  return bits > 0 && Number(last) < whole.bits ? {...whole, offset: whole.offset + Number(first), bits} : undefined;
}

const FLAGS: Readonly<Record<string, Readonly<Record<string, number>>>> = {
  ct_state: CT_STATES,
  tcp_flags: {fin: 1, syn: 2, rst: 4, psh: 8, ack: 16, urg: 32, ece: 64, cwr: 128, ns: 256},
  tun_flags: {oam: 1},
};

const FRAGMENTS = new Map<string, Bits>([
  ['no', {value: 0n, mask: 3n}],
  ['yes', {value: 1n, mask: 1n}],
  ['first', {value: 1n, mask: 3n}],
  ['later', {value: 3n, mask: 3n}],
  ['not_later', {value: 0n, mask: 2n}],
]);

/** `+new-est` tests those flags alone, and `new|trk` all of them. */
function parseFlags(text: string, flags: Readonly<Record<string, number>>, all: bigint): Bits | undefined {
  let value = 0n;
  let mask = 0n;
  for (const word of text.split(/(?=[+-])|\|/)) {
    const name = word.replace(/^[+-]/, '');
    if (!Object.hasOwn(flags, name)) return undefined;
    mask |= BigInt(flags[name]);
    if (word[0] !== '-') value |= BigInt(flags[name]);
  }
  return {value, mask: /^[+-]/.test(text) ? mask : all};
}

const DOTTED = /^(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})$/;

function parseScalar(text: string): bigint | undefined {
  if (NUMBER.test(text)) return BigInt(text);
  // A table can have 100,000 addresses, for which the general reader is too slow.
  const bytes = DOTTED.exec(text)?.slice(1).map(Number);
  if (bytes) return bytes.every(byte => byte < 256) ? BigInt(bytes.reduce((sum, byte) => sum * 256 + byte)) : undefined;
  return parseMac(text) ? macValue(text) : ipValue(text);
}

/** A value with an optional mask, counted within the slice. */
export function parseBits(text: string, {field, bits}: Slice): Bits | undefined {
  const all = ones(bits);
  if (field === 'nw_frag') return FRAGMENTS.get(text);
  if (Object.hasOwn(FLAGS, field) && /^\D/.test(text)) return parseFlags(text, FLAGS[field], all);
  const [, space, type] = (field === 'packet_type' && /^\((\d+),(0x[\da-f]+|\d+)\)$/.exec(text)) || [];
  if (type) return {value: (BigInt(space) << 16n) | BigInt(type), mask: all};
  const [valueText, maskText, more] = text.split('/');
  const value = parseScalar(valueText);
  if (value === undefined || value > all || more !== undefined) return undefined;
  if (maskText === undefined) return {value, mask: all};
  const isPrefix = /[.:]/.test(valueText) && /^\d+$/.test(maskText);
  if (isPrefix && Number(maskText) > bits) return undefined;
  const mask = isPrefix ? all ^ ones(bits - Number(maskText)) : parseScalar(maskText);
  return mask === undefined ? undefined : {value: value & mask, mask: mask & all};
}

/** `from->to` */
export function arrow(text: string): [from: string, to: string] {
  const at = text.lastIndexOf('->');
  return at < 0 ? [text, ''] : [text.slice(0, at), text.slice(at + 2)];
}
