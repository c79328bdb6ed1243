// A tunnel whose packets are told as steps of other connections is no connection of its own.

import {carriersIn, tunnelKey} from '../analysis/cipher/carriers.ts';
import {encryptionsOf} from '../analysis/cipher/encryptions.ts';
import type {Kind, Survey} from './survey.ts';

/** All that these say of a carrier is that it got no answer, which a connection inside it says better. */
const VAGUE = ['unanswered', 'lost-between-nodes', 'lost-in-node'];
/** Many of a kind may be needed to find one that can be paired. */
const MOST_TRIED = 4;

/** A carrier stays if nothing is seen inside it, or if it has a fault that nothing inside it tells of. */
export function withoutCarriers(survey: Survey, ids: readonly number[]): readonly number[] {
  const {traffic} = survey.scene;
  const carriers = carriersIn(traffic);
  if (carriers.size === 0) return ids;
  const inside = new Map<string, Set<Kind>>();
  const tries = new Map<string, number>();
  for (const id of ids) {
    const kind = survey.kinds[id];
    const tried = tries.get(kind.story) ?? 0;
    if (carriers.has(id) || tried === MOST_TRIED) continue;
    tries.set(kind.story, tried + 1);
    const {request, reply} = survey.connection(id);
    for (const {cipher, outer} of [request, reply].flatMap(hops => encryptionsOf(traffic, hops))) {
      const key = tunnelKey(cipher, outer);
      inside.set(key, (inside.get(key) ?? new Set<Kind>()).add(kind));
    }
  }
  return ids.filter(id => {
    const kinds = carriers.get(id)?.keys.flatMap(key => [...(inside.get(key) ?? [])]) ?? [];
    const isTold = (code: string): boolean =>
      kinds.some(({codes, hasFault}) => codes.includes(code) || (hasFault && VAGUE.includes(code)));
    return (
      kinds.length === 0 ||
      survey.kinds[id].findings.some(({isNote, definition}) => !isNote && !isTold(definition.code))
    );
  });
}
