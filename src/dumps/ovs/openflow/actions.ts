import {parseAddress} from '../../../base/address.ts';
import {LIMITS} from '../../../base/problem.ts';
import {fieldNamed, type Slice} from '../../../model/openflow/fields.ts';
import {type Action, type Actions, type Nat, PORTS} from '../../../model/openflow/flow.ts';
import {parseLearn} from './learn.ts';
import {
  arrow,
  isPortField,
  nameAndValue,
  parseBits,
  parseNumber,
  parsePort,
  parseSlice,
  parseTable,
  reservedPort,
  splitList,
} from './values.ts';

type Parsed = {[Kind in keyof Actions]: {readonly kind: Kind} & Actions[Kind]}[keyof Actions];
/** Undefined: the argument is not understood. */
type Reader = (argument: string, nested: (text: string) => Action[]) => Parsed | undefined;

const optionsOf = (text: string): Map<string, string> => new Map(splitList(text).map(nameAndValue));

/** Builds an action from a part, if that could be read. */
const given = <Part>(part: Part | undefined, build: (part: Part) => Parsed | undefined): Parsed | undefined =>
  part === undefined ? undefined : build(part);

function set(value: string, to: Slice | undefined): Parsed | undefined {
  if (!to) return undefined;
  const port = isPortField(to) ? parsePort(value) : undefined;
  if (typeof port === 'string') return {kind: 'set-port', to, name: port};
  // From OpenFlow 1.1 on, reserved ports have 16 more ones in front.
  return given(parseBits(port === undefined ? value : String(port & 0xffff), to), bits => ({kind: 'set', to, ...bits}));
}

const setting =
  (name: string): Reader =>
  value =>
    set(value, fieldNamed(name));
const setVlan =
  (shift: bigint, mask: bigint): Reader =>
  value =>
    given(parseNumber(value), number => ({kind: 'set-vlan', value: (BigInt(number) << shift) & mask, mask}));

function output(text: string): Parsed | undefined {
  if (text.startsWith('port=')) return output(optionsOf(text).get('port') ?? '');
  if (text.endsWith(']')) return given(parseSlice(text), from => ({kind: 'output-field', from}));
  return given(parsePort(text), port => (port === PORTS.CONTROLLER ? controller('') : {kind: 'output', port}));
}

function controller(text: string): Parsed {
  const options = optionsOf(text);
  const userdata =
    options
      .get('userdata')
      ?.split('.')
      .map(byte => Number.parseInt(byte, 16)) ?? [];
  return {kind: 'controller', userdata, pause: options.has('pause')};
}

function resubmit(text: string): Parsed | undefined {
  const [portText = '', tableText = '', flag] = splitList(text);
  const [port, table] = [parsePort(portText), parseTable(tableText)];
  if ((portText && port === undefined) || (tableText && table === undefined) || (flag ?? 'ct') !== 'ct')
    return undefined;
  return {kind: 'resubmit', port: port === PORTS.IN_PORT ? undefined : port, table, withOriginal: flag === 'ct'};
}

const NAT_RANGE = /^(?:\[(.+?)](?:-\[(.+?)])?|([\d.]+)(?:-([\d.]+))?)(?::(\d+)(?:-(\d+))?)?$/;

function parseNat(text: string): Nat | undefined {
  const options = optionsOf(text);
  const side = (['src', 'dst'] as const).find(each => options.has(each));
  const flags = [...options.keys()].filter(flag => flag !== side);
  const range = side && options.get(side);
  if (!range) return {side, flags};
  // IPv6 addresses have brackets only before a port.
  const [, low6, high6, low4, high4, from, to = from] = NAT_RANGE.exec(range) ?? ['', ...range.split('-', 2)];
  const [low, high] = [low6 ?? low4, high6 ?? high4 ?? low6 ?? low4].map(parseAddress);
  if (!low || !high) return undefined;
  return {side, flags, addresses: [low, high], ports: from ? [Number(from), Number(to)] : undefined};
}

const CT_OPTIONS = new Set(['commit', 'force', 'table', 'zone', 'nat', 'exec', 'alg']);

const ct: Reader = (text, nested) => {
  const options = optionsOf(text);
  const [zoneText = '0', tableText, natText] = ['zone', 'table', 'nat'].map(name => options.get(name));
  const zone = parseNumber(zoneText) ?? parseSlice(zoneText);
  const table = tableText === undefined ? undefined : parseTable(tableText);
  const nat = natText === undefined ? undefined : parseNat(natText);
  if (zone === undefined || (tableText && table === undefined) || (natText && !nat)) return undefined;
  if ([...options.keys()].some(name => !CT_OPTIONS.has(name))) return undefined;
  const exec = nested(options.get('exec') ?? '');
  return {kind: 'ct', commit: options.has('commit'), force: options.has('force'), table, zone, nat, exec};
};

function conjunction(text: string): Parsed | undefined {
  const [id, clause, clauses] = /^(\d+), ?(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  return given(id, () => ({kind: 'conjunction', id, clause, clauses}));
}

const MOST_LINKS = 1024;

/** `multipath(fields,basis,algorithm,links,argument,field)` */
function multipath(text: string): Parsed | undefined {
  const words = splitList(text);
  const links = parseNumber(words[3]) ?? 0;
  if (links === 0 || links > MOST_LINKS) return undefined;
  return given(parseSlice(words[5] ?? ''), to => ({
    kind: 'hash',
    among: Array.from({length: links}, (_, at) => at),
    to,
  }));
}

/** `bundle(fields,basis,algorithm,ofport,members:1,2)`; `bundle_load` has a field before the members. */
function bundle(text: string): Parsed | undefined {
  const [, algorithm, field, list] = /^\w+,\d+,(\w+),ofport,(?:(.+),)?(?:members|slaves):(.+)$/.exec(text) ?? [];
  const members = splitList(list ?? '').flatMap(member => parsePort(member) ?? []);
  const to = field ? parseSlice(field) : undefined;
  if (members.length === 0 || (field && !to)) return undefined;
  return {kind: 'hash', among: algorithm === 'active_backup' ? members.slice(0, 1) : members, to};
}

const plain =
  (kind: 'ct-clear' | 'dec-ttl' | 'push-vlan' | 'pop-vlan' | 'clear-actions' | 'exit' | 'aside'): Reader =>
  () => ({kind});

const READERS: Readonly<Record<string, Reader>> = {
  output,
  enqueue: text => output(splitList(text)[0]?.replace(/:\d+$/, '') ?? ''),
  controller,
  CONTROLLER: controller,
  group: text => given(parseNumber(text), id => ({kind: 'group', id})),
  resubmit,
  goto_table: text => given(parseTable(text), table => ({kind: 'goto', table})),
  set_field: text => set(arrow(text)[0], fieldNamed(arrow(text)[1])),
  load: text => set(arrow(text)[0], parseSlice(arrow(text)[1])),
  move: text => {
    const [from, to] = arrow(text).map(parseSlice);
    return from && to && {kind: 'move', from, to};
  },
  push: text => given(parseSlice(text), from => ({kind: 'push', from})),
  pop: text => given(parseSlice(text), to => ({kind: 'pop', to})),
  mod_dl_src: setting('eth_src'),
  mod_dl_dst: setting('eth_dst'),
  mod_nw_src: setting('nw_src'),
  mod_nw_dst: setting('nw_dst'),
  mod_nw_tos: setting('nw_tos'),
  mod_nw_ecn: setting('nw_ecn'),
  mod_nw_ttl: setting('nw_ttl'),
  mod_tp_src: setting('tp_src'),
  mod_tp_dst: setting('tp_dst'),
  set_tunnel: setting('tun_id'),
  set_tunnel64: setting('tun_id'),
  write_metadata: setting('metadata'),
  mod_vlan_vid: setVlan(0n, 0xfffn),
  set_vlan_vid: setVlan(0n, 0xfffn),
  mod_vlan_pcp: setVlan(13n, 0xe000n),
  set_vlan_pcp: setVlan(13n, 0xe000n),
  push_vlan: plain('push-vlan'),
  pop_vlan: plain('pop-vlan'),
  strip_vlan: plain('pop-vlan'),
  dec_ttl: plain('dec-ttl'),
  clone: (text, nested) => ({kind: 'clone', actions: nested(text)}),
  write_actions: (text, nested) => ({kind: 'write-actions', actions: nested(text)}),
  clear_actions: plain('clear-actions'),
  exit: plain('exit'),
  conjunction,
  ct,
  ct_clear: plain('ct-clear'),
  multipath,
  bundle,
  bundle_load: bundle,
  meter: text => given(parseNumber(text), id => ({kind: 'meter', id})),
  learn: text => ({kind: 'learn', ...parseLearn(text)}),
  ...Object.fromEntries(
    ['note', 'sample', 'set_queue', 'pop_queue', 'fin_timeout'].map(name => [name, plain('aside')]),
  ),
};

function parseAction(text: string, depth: number): Parsed | undefined {
  const [, length, bit] = /^check_pkt_larger\((\d+)\)->(.+)$/.exec(text) ?? [];
  if (bit) return given(parseSlice(bit), to => ({kind: 'check-length', length: Number(length), to}));
  const [name, argument] = nameAndValue(text);
  if (depth > LIMITS.ruleNesting) return undefined;
  if (Object.hasOwn(READERS, name)) return READERS[name](argument, inner => parseActions(inner, depth + 1));
  return (reservedPort(text) ?? parseNumber(text)) === undefined ? undefined : output(text);
}

export function parseActions(text: string, depth = 0): Action[] {
  const actions = splitList(text).flatMap((word): Action | [] =>
    word === 'drop' ? [] : {...(parseAction(word, depth) ?? {kind: 'unknown'}), text: word},
  );
  // The datapath runs what follows `check_pkt_larger` in a list on a copy of the packet.
  const at = actions.findIndex(({kind}) => kind === 'check-length');
  return at < 0
    ? actions
    : [...actions.slice(0, at), {kind: 'clone', text: actions[at].text, actions: actions.slice(at)}];
}
