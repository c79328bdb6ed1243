// ip xfrm policy and ip xfrm state, also with -s, -o and nokeys. Of an algorithm only the name and the sizes are read.

import {type Address, parseAddress, parsePrefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import {type Association, ESP, type Masked, type XfrmPolicy, type XfrmState} from '../../model/ciphers.ts';
import {ADDRESS, dialect, type LineReader} from '../dialect.ts';
import {after, wordsOf} from '../words.ts';

const TRANSFORMS: Readonly<Record<string, number>> = {esp: ESP, ah: 51, comp: 108};
/** For a paste that has lost its indentation. */
const DETAILS =
  /^\s|^(?:dir|socket|tmpl|proto|level|mark|output-mark|if_id|replay-window|aead|enc|auth|auth-trunc|encap|anti-replay|sel|lastused) /;

const commandOf = (object: string): RegExp =>
  new RegExp(`^ip(?: -\\w+)* x(?:frm)? ${object}(?: (?:list|ls|show))?(?: nokeys)?$`);

/** With -s a number is followed by itself in the other base: `1(0x00000001)`. */
function numberAfter(words: readonly string[], key: string): number | undefined {
  const number = Number(after(words, key)?.replace(/\(.*/, ''));
  return Number.isNaN(number) ? undefined : number;
}

function maskedAfter(words: readonly string[], key: string): Masked | undefined {
  const [value, mask = 0xffffffff] = after(words, key)?.split('/').map(Number) ?? [];
  return value === undefined ? undefined : {value, mask};
}

function endAfter(words: readonly string[], key: string): Address | undefined {
  const address = parseAddress(after(words, key) ?? '');
  return address === '0.0.0.0' || address === '::' ? '' : address;
}

function associationIn(words: readonly string[]): Association | undefined {
  const [src, dst] = [endAfter(words, 'src'), endAfter(words, 'dst')];
  return src === undefined || dst === undefined ? undefined : {src, dst, protocol: ESP, mode: 'transport', reqid: 0};
}

function readTransform(association: Association, words: readonly string[]): void {
  association.protocol = TRANSFORMS[words[1]] ?? ESP;
  association.mode = after(words, 'mode') ?? association.mode;
  association.reqid = numberAfter(words, 'reqid') ?? 0;
  association.spi = numberAfter(words, 'spi') || undefined;
}

/** `-o` puts a backslash for each line break. */
const byWords =
  (read: (words: readonly string[], place: Place) => boolean): LineReader =>
  (line, place) =>
    line.split('\\').every(part => read(wordsOf(part.trim()), place));

function policyIn(words: readonly string[], place: Place): XfrmPolicy | undefined {
  const [src, dst] = [parsePrefix(words[1] ?? ''), parsePrefix(words[3] ?? '')];
  const named = after(words, 'proto');
  const protocol = named ? protocolNumber(named) : undefined;
  if (!src || !dst || (named && protocol === undefined)) return undefined;
  const [sport, dport, device] = [numberAfter(words, 'sport'), numberAfter(words, 'dport'), after(words, 'dev')];
  const selector = {src, dst, protocol, sport, dport, device};
  return {...selector, direction: 'socket', priority: 0, blocks: false, interfaceId: 0, templates: [], place};
}

export const xfrmPolicy = dialect({
  name: 'ip xfrm policy',
  claims: new RegExp(String.raw`^src ${ADDRESS}/\d+ dst \S+/\d`),
  command: commandOf('p\\w*'),
  printedBy: /^ip .*\bx(?:frm)? p/,
  holds: /^\s+\S/,
  details: DETAILS,
  remnant: /^(?:tmpl )?src \S+ dst /,
  block: /^src /,
  grammar: {marksOnly: true},
  doubt(node) {
    if (node.xfrmPolicies) node.xfrmPolicies.whole = false;
  },
  open(node, {partial, command}) {
    node.xfrmPolicies ??= {all: [], whole: false};
    const policies = node.xfrmPolicies;
    policies.whole ||= !partial && !/ (?:get|dir|src|dst|index)\b/.test(command);
    let policy: XfrmPolicy | undefined;
    return byWords((words, place) => {
      const [first] = words;
      if (first === 'src') {
        policy = policyIn(words, place);
        if (policy) policies.all.push(policy);
      }
      if (!policy) return first !== 'src';
      const template = policy.templates.at(-1);
      if (first === 'dir') {
        policy.direction = (['in', 'out', 'fwd'] as const).find(each => each === words[1]) ?? 'socket';
        policy.priority = numberAfter(words, 'priority') ?? 0;
        policy.blocks = after(words, 'action') === 'block';
      } else if (first === 'tmpl') {
        const association = associationIn(words);
        // Without its template it would pass for a policy that lets packets go in clear.
        if (association) policy.templates.push(association);
        else policy.direction = 'socket';
        return !!association;
      } else if (first === 'proto' && template) readTransform(template, words);
      else if (first === 'level' && template) template.optional = words[1] === 'use';
      else if (first === 'mark') policy.mark = maskedAfter(words, first);
      else if (first === 'if_id') policy.interfaceId = numberAfter(words, first) ?? 0;
      return true;
    });
  },
});

/** The bytes of IV, and the block that the payload is padded to (RFC 3602, 3686, 4106, 4309, 4543, 7634). */
const LAYOUTS: readonly (readonly [RegExp, {iv: number; block: number}])[] = [
  [/^rfc(?:3686|4106|4309|4543|7539esp)\(/, {iv: 8, block: 4}],
  [/^cbc\((?:aes|camellia|serpent|twofish)/, {iv: 16, block: 16}],
  [/^cbc\((?:des|blowfish|cast5)/, {iv: 8, block: 8}],
  [/cipher_null/, {iv: 0, block: 4}],
];

function readAlgorithm(state: XfrmState, words: readonly string[]): void {
  const [role, name = ''] = words;
  if (role !== 'auth-trunc') Object.assign(state, LAYOUTS.find(([shape]) => shape.test(name))?.[1]);
  const bits = words.at(-1) ?? '';
  if (role !== 'enc' && /^\d{2,3}$/.test(bits)) state.trailer = Number(bits) / 8;
}

export const xfrmState = dialect({
  name: 'ip xfrm state',
  claims: new RegExp(String.raw`^src ${ADDRESS} dst ${ADDRESS}\s*(?:$|\\)`),
  command: commandOf('s\\w*'),
  printedBy: /^ip .*\bx(?:frm)? s/,
  holds: /^\s+\S/,
  details: DETAILS,
  remnant: /^src \S+ dst /,
  block: /^src /,
  grammar: {marksOnly: true, prints: /^(?:<<Keys|\(\d+ bits|\(hidden|\(0x)/},
  doubt(node) {
    if (node.xfrmStates) node.xfrmStates.whole = false;
  },
  open(node, {partial, command}) {
    node.xfrmStates ??= {all: [], whole: false};
    const states = node.xfrmStates;
    states.whole ||= !partial && !/ (?:get|src|dst|spi|reqid)\b/.test(command);
    let state: XfrmState | undefined;
    return byWords((words, place) => {
      const [first] = words;
      if (first === 'src') {
        const association = associationIn(words);
        state = association && {...association, interfaceId: 0, place};
      }
      if (!state) return first !== 'src';
      if (first === 'proto') {
        readTransform(state, words);
        // One without an SPI only holds the place of a state that IKE has been asked for.
        if (state.spi) states.all.push(state);
      } else if (['aead', 'enc', 'auth-trunc'].includes(first)) readAlgorithm(state, words);
      else if (first === 'encap' && words[2]?.startsWith('espinudp'))
        state.ports = {sport: numberAfter(words, 'sport') ?? 0, dport: numberAfter(words, 'dport') ?? 0};
      else if (first === 'if_id') state.interfaceId = numberAfter(words, first) ?? 0;
      state.mark ??= maskedAfter(words, 'mark');
      state.outputMark ??= maskedAfter(words, 'output-mark');
      return true;
    });
  },
});
