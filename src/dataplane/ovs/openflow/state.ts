import {type Field, maskOf, type Slice} from '../../../model/openflow/fields.ts';
import {type Action, type Bits, type FlowBridge, type FlowPort, PORTS} from '../../../model/openflow/flow.ts';
import type {List} from '../../engine/run.ts';
import {hasLayer, merged, numberIn, shifted, without, withValues, ZERO} from './packet.ts';
import type {Entry, Lookup, Packet, Write} from './passage.ts';
import {portOf} from './ports.ts';

export type Pushed = {
  readonly bits: Bits;
  readonly from: Slice;
  readonly after: Write | undefined;
  readonly bytes: number;
};

/** One copy of a packet on its way. Every field holds an immutable value, so a shallow copy is a clone. */
export type State = {
  bridge: FlowBridge;
  /** The port by which it came into `bridge`. */
  entered: FlowPort;
  /** As flows see it. */
  packet: Packet;
  /** NAT changes the real packet at once, but flows see that only after recirculation. */
  translated: ReadonlyMap<Field, {readonly seen: Bits; readonly real: Bits}>;
  last: Write | undefined;
  stack: List<Pushed>;
  actionSet: readonly Deferred[];
};

/** An action, and the lookup whose flow or bucket has it. */
export type Deferred = {readonly action: Action; readonly by: Lookup};

export const sameBits = (a: Bits = ZERO, b: Bits = ZERO): boolean => a.value === b.value && a.mask === b.mask;

/** The packet as it would leave now. */
export function realPacket({packet, translated}: State): Packet {
  if (translated.size === 0) return packet;
  const result = new Map(packet);
  for (const [field, {seen, real}] of translated) if (sameBits(packet.get(field), seen)) result.set(field, real);
  return result;
}

/** The port that `in_port` stands for, which flows can change. */
export function inPortOf({bridge, entered}: Pick<State, 'bridge' | 'entered'>, packet: Packet): FlowPort {
  const number = numberIn(packet, 'in_port');
  return number === undefined || number === entered.number ? entered : (portOf(bridge, number) ?? {number});
}

const DSCP_BITS = 0xfcn;

/** Writes the bits, or `only` some of them, into the slice. Like Open vSwitch, it skips a header that is not there. */
export function write(
  state: State,
  {action, by}: Deferred,
  to: Slice,
  bits: Bits,
  {only, origin}: {only?: bigint; origin?: Pick<Pushed, 'from' | 'after'>} = {},
): void {
  if (!hasLayer(state.packet, to.needs)) return;
  const {field, offset} = to;
  const wanted = only === undefined ? maskOf(to) : only << BigInt(offset);
  const mask = field === 'nw_tos' ? wanted & DSCP_BITS : wanted;
  state.packet = new Map(state.packet).set(field, merged(state.packet.get(field), mask, shifted(bits, offset)));
  const source = origin && {field: origin.from.field, shift: origin.from.offset - offset, after: origin.after};
  state.last = {field, mask, action, by, previous: state.last, source};
  by.writes.push(state.last);
}

export function entering({bridge, port, packet}: Entry): State {
  const fields = withValues(packet, {in_port: port.number, actset_output: PORTS.UNSET});
  return {
    bridge,
    entered: port,
    packet: fields,
    translated: new Map(),
    last: undefined,
    stack: undefined,
    actionSet: [],
  };
}

/** What a patch port does not carry over. */
const BRIDGE_METADATA = /^(?:xxreg|tun_|ct_|metadata$)/;

/** The other bridge's flows do not see a NAT either, until they recirculate. */
export function acrossPatch({packet, translated}: State, entry: Entry): State {
  const seen = new Map(without(entry.packet, BRIDGE_METADATA));
  for (const field of translated.keys()) seen.set(field, packet.get(field) ?? ZERO);
  return {...entering({...entry, packet: seen}), translated};
}
