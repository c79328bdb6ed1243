import type {Field} from '../../../model/openflow/fields.ts';
import type {Action} from '../../../model/openflow/flow.ts';
import {CT_FIELDS, change} from './changes.ts';
import {familyIn, hasLayer, read, without, ZERO} from './packet.ts';
import type {CtRequest, Lookup, Packet} from './passage.ts';
import {realPacket, type State, sameBits} from './state.ts';

/** Runs `exec` on a copy, to learn what it sets. */
export function ctRequest(state: State, action: Action<'ct'>, by: Lookup): CtRequest {
  const copy = {...state};
  const start = by.writes.length;
  for (const each of action.exec) if (each.kind === 'set' || each.kind === 'move') change(copy, each, by);
  const setIn = (field: Field): CtRequest['mark'] => {
    const mask = by.writes.slice(start).reduce((sum, write) => (write.field === field ? sum | write.mask : sum), 0n);
    const bits = copy.packet.get(field) ?? ZERO;
    return {value: bits.value & mask, mask, unknown: bits.mask & mask};
  };
  const zone = typeof action.zone === 'number' ? {value: action.zone, mask: 0n} : read(state.packet, action.zone);
  return {
    action,
    by,
    zone: zone.mask ? undefined : Number(zone.value),
    packet: without(realPacket(state), CT_FIELDS),
    mark: setIn('ct_mark'),
    label: setIn('ct_label'),
  };
}

const TRANSLATABLE = ['nw_src', 'nw_dst', 'ipv6_src', 'ipv6_dst', 'tp_src', 'tp_dst'];

/** The actions after `ct` have the packet untracked, and see its old addresses though it has the new ones. */
export function passConntrack(state: State, result: Packet): void {
  const changed = TRANSLATABLE.filter(field => !sameBits(state.packet.get(field), result.get(field)));
  state.translated = new Map(
    changed.map(field => [field, {seen: state.packet.get(field) ?? ZERO, real: result.get(field) ?? ZERO}]),
  );
  state.packet = without(state.packet, CT_FIELDS);
}

/** For `resubmit(,N,ct)`: the packet and conntrack's original tuple change places. Undefined if it has none. */
export function withOriginalTuple(packet: Packet): Packet | undefined {
  if (!hasLayer(packet, 'ip') || !packet.get('ct_nw_proto')?.value) return undefined;
  const ip = familyIn(packet) === 4 ? 'nw' : 'ipv6';
  const swapped = new Map(packet);
  const pairs = [`${ip}_src`, `${ip}_dst`, 'nw_proto', 'tp_src', 'tp_dst'].map(field => [field, `ct_${field}`]);
  if (hasLayer(packet, 'icmp')) pairs.splice(-2, 2, ['icmp_type', 'ct_tp_src'], ['icmp_code', 'ct_tp_dst']);
  for (const [a, b] of pairs) swapped.set(a, packet.get(b) ?? ZERO).set(b, packet.get(a) ?? ZERO);
  return swapped;
}
