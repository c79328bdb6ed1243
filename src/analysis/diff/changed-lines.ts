// The lines that only one side has, and which of them are no more than pods coming and going.

import {groupBy} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../../model/node.ts';
import {type Both, both, other, type When} from './both.ts';
import {type Counterparts, isPassingLink} from './counterparts.ts';
import type {Line} from './lines/line.ts';
import {SOURCES} from './lines/sources.ts';
import {ADDRESS, rewordFor} from './reword.ts';

export type Changed = {
  readonly line: Line;
  readonly when: When;
  readonly pair: Both<NodeState>;
  /** It is about a pod that only this side has, or only a made-up name in it differs. */
  readonly isChurn: boolean;
};

const MOST_GISTS = 2000;

/** The same for the same line on several nodes. */
export const originOf = ({line}: Changed): string => `${line.list} ${line.key}`;

function changedOn(counterparts: Counterparts, pair: Both<NodeState>): Changed[] {
  const reword = counterparts.sides.isTwoNodes ? rewordFor(counterparts, pair) : undefined;
  const found = SOURCES.map(source => source.changes(pair, reword));
  const lines = both(when => found.flatMap(each => each[when]));
  const changed = both(when => {
    const links = new Set([...pair[when].interfaces.keys()].filter(name => isPassingLink(pair, when, name)));
    const isOfPod = ({device = '', key}: Line): boolean =>
      links.has(device) ||
      (key.match(ADDRESS) ?? []).some(address => counterparts.isPassing(when, address)) ||
      (links.size > 0 && key.split(/\W+/).some(word => links.has(word)));
    return lines[when].map(line => ({line, when, pair, isChurn: isOfPod(line)}));
  });
  const rest = both(when => changed[when].filter(({isChurn}) => !isChurn).slice(0, MOST_GISTS));
  // A rule that has only moved is the same on both sides, names and all.
  const keys = both(when => new Set(rest[when].map(originOf)));
  const mayBeRenamed = both(when => rest[when].filter(each => !keys[other(when)].has(originOf(each))));
  const gists = both(when => new Set(mayBeRenamed[when].flatMap(({line}) => line.gist ?? [])));
  for (const each of mayBeRenamed.flat()) each.isChurn = gists[other(each.when)].has(each.line.gist ?? '');
  return changed[0].concat(changed[1]);
}

export class ChangedLines {
  readonly all: readonly Changed[];
  private readonly byLine: Both<Map<number, Changed[]>>;
  private readonly uncited: Both<Map<string, Changed[]>>;

  constructor(counterparts: Counterparts) {
    this.all = counterparts.sides.pairs.flatMap(pair => changedOn(counterparts, pair));
    // A connection from one of two nodes may go on through the other.
    const {isTwoNodes} = counterparts.sides;
    const own = both(when => this.all.filter(each => isTwoNodes || each.when === when));
    this.byLine = both(when => groupBy(own[when], ({line}) => line.place.line));
    const bearing = this.all.filter(({line, isChurn}) => line.bearsOn && !isChurn);
    this.uncited = both(when => groupBy(bearing, ({pair}) => pair[when].name));
  }

  at(when: When, place: Place): readonly Changed[] {
    return this.byLine[when].get(place.line)?.filter(({line}) => line.place.file === place.file) ?? [];
  }

  /** Those of either side that may have a say in a walk on that node without being cited by it. */
  around(when: When, node: string): readonly Changed[] {
    return this.uncited[when].get(node) ?? [];
  }
}
