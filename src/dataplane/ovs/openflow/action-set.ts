import {type Action, PORTS} from '../../../model/openflow/flow.ts';
import type {Lookup} from './passage.ts';
import {portBits} from './ports.ts';
import type {Deferred, State} from './state.ts';

type Kind = Action['kind'];

/** Of each of these only the last counts. */
const SINGLE: readonly Kind[] = ['pop-vlan', 'push-vlan', 'dec-ttl'];
/** What is not known stays in, so that it is doubted. */
const CUMULATIVE: readonly Kind[] = ['set', 'set-port', 'set-vlan', 'move', 'meter', 'unknown'];
/** Only one action sends the packet on: the last of the first kind that is there. */
const FINAL: readonly (readonly Kind[])[] = [['group'], ['output', 'controller'], ['resubmit'], ['ct-clear'], ['ct']];

/** What an action set or a bucket does, in order: see "Action Sets" in ovs-actions(7). */
export function inSetOrder(set: readonly Deferred[]): Deferred[] {
  const of = (kinds: readonly Kind[]): Deferred[] => set.filter(({action}) => kinds.includes(action.kind));
  const final = FINAL.map(kinds => of(kinds).at(-1)).find(Boolean);
  return final ? [...SINGLE.flatMap(kind => of([kind]).slice(-1)), ...of(CUMULATIVE), final] : of(['unknown']);
}

/** Keeps `actset_output` too, which no output changes once a group has been written. Returns whether one has. */
export function changeSet(
  state: State,
  action: Action<'write-actions' | 'clear-actions'>,
  by: Lookup,
  hadGroup: boolean,
): boolean {
  const isClear = action.kind === 'clear-actions';
  const added = isClear ? [] : action.actions;
  const addsGroup = added.some(({kind}) => kind === 'group');
  const port = isClear || addsGroup ? PORTS.UNSET : added.findLast(each => each.kind === 'output')?.port;
  state.actionSet = isClear ? [] : [...state.actionSet, ...added.map(each => ({action: each, by}))];
  if (port !== undefined && (isClear || !hadGroup))
    state.packet = new Map(state.packet).set('actset_output', portBits(state.bridge, port));
  return !isClear && (hadGroup || addsGroup);
}
