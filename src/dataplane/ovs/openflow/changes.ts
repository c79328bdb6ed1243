import {ones, VLAN_PRESENT} from '../../../model/openflow/fields.ts';
import type {Action} from '../../../model/openflow/flow.ts';
import {hasLayer, known, merged, numberIn, read, sliceOf, without, ZERO} from './packet.ts';
import type {Lookup} from './passage.ts';
import {portBits} from './ports.ts';
import {type Deferred, type State, write} from './state.ts';

export const CT_FIELDS = /^ct_/;

export type Change =
  | Action<'set' | 'set-port' | 'move' | 'push' | 'pop' | 'check-length' | 'ct-clear'>
  | Action<'push-vlan' | 'pop-vlan' | 'set-vlan'>;

/** False if the TTL has run out. */
export function decrementTtl(state: State, doer: Deferred): boolean {
  const ttl = numberIn(state.packet, 'nw_ttl');
  if (ttl !== undefined && ttl <= 1 && hasLayer(state.packet, 'ip')) return false;
  write(state, doer, sliceOf('nw_ttl'), ttl === undefined ? {value: 0n, mask: ones(8)} : known(ttl - 1));
  return true;
}

/** Carries out an action that does nothing but change the packet or the stack. */
export function change(state: State, action: Change, by: Lookup): void {
  const doer = {action, by};
  const {packet, stack, last} = state;
  const [outerTag, innerTag] = [sliceOf('vlan_tci'), sliceOf('vlan_tci1')];
  switch (action.kind) {
    case 'set':
      write(state, doer, action.to, known(action.value), {only: action.mask});
      return;
    case 'set-port':
      write(state, doer, action.to, portBits(state.bridge, action.name));
      return;
    case 'check-length': {
      const length = numberIn(packet, 'frame_length');
      write(
        state,
        doer,
        action.to,
        length === undefined ? {value: 0n, mask: 1n} : known(Number(length > action.length)),
      );
      return;
    }
    case 'move':
      if (hasLayer(packet, action.from.needs))
        write(state, doer, action.to, read(packet, action.from), {origin: {from: action.from, after: last}});
      return;
    case 'push': {
      const bytes = (stack?.head.bytes ?? 0) + Math.ceil(action.from.bits / 8) + 1;
      state.stack = {head: {bits: read(packet, action.from), from: action.from, after: last, bytes}, tail: stack};
      return;
    }
    case 'pop':
      if (stack) write(state, doer, action.to, stack.head.bits, {origin: stack.head});
      state.stack = stack?.tail;
      return;
    case 'push-vlan':
      write(state, doer, innerTag, read(packet, outerTag));
      write(state, doer, outerTag, known(VLAN_PRESENT));
      return;
    case 'pop-vlan':
      write(state, doer, outerTag, read(packet, innerTag));
      write(state, doer, innerTag, ZERO);
      return;
    case 'set-vlan':
      write(
        state,
        doer,
        outerTag,
        merged(read(packet, outerTag), action.mask | VLAN_PRESENT, known(action.value | VLAN_PRESENT)),
      );
      return;
    case 'ct-clear':
      state.packet = without(packet, CT_FIELDS);
  }
}
