import type {Action} from '../../../model/openflow/flow.ts';
import type {Deferred} from './state.ts';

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
