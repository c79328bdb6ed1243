import {type Lookup, lengthOf, lookupsOf, namesOf, successOf} from '../../analysis/stream/lookups.ts';
import {isSearch, stemOf} from '../../analysis/stream/search-path.ts';
import {counted, duration, listOf} from '../../base/words.ts';
import type {Definition} from '../definition.ts';

const MOST_NAMES = 8;

const costing = (microseconds: number): string => (microseconds >= 0 ? `, which cost ${duration(microseconds)}` : '');

function storyOf(lookup: Lookup): string {
  const [names, found] = [namesOf(lookup), successOf(lookup)];
  const vain = names.filter(name => name !== found?.name);
  const cost = found
    ? (lookup.find(({name}) => name === found.name) ?? found).ask.start - lookup[0].ask.start
    : lengthOf(lookup);
  const isCut = lookup.some(({name}) => name === '');
  const list = `${listOf(vain, MOST_NAMES)}${isCut ? ', and what the capture cuts off' : ''}`;
  const tried = `${isCut ? 'more than ' : ''}${counted(vain.length, 'name')} in vain${costing(cost)}: ${list}.`;
  return found
    ? `Before ${found.name || 'it found the name'}, the resolver followed its search path and tried ${tried}`
    : `For ${stemOf(names)}, the resolver followed its search path and tried ${tried} None is seen to resolve.`;
}

function fixFor(lookup: Lookup): string {
  const stem = stemOf(namesOf(lookup));
  const name = successOf(lookup)?.name;
  const dots = stem.split('.').length - 1;
  const ndots =
    name === stem && dots > 0
      ? ` Or set ndots to ${dots} (resolv.conf, or the pod's dnsConfig); names with that many dots that do need the search path then take one query more.`
      : '';
  return name
    ? `Write the name in full, with a trailing dot: "${name}.".${ndots}`
    : 'Check the name. Written in full, with a trailing dot, it is tried only as it stands.';
}

/** Told on each connection of the lookup, since each is there because of it. */
export const dnsSearchPath: Definition = {
  code: 'dns-search-path',

  ofConnection(connection) {
    const lookups = lookupsOf(connection);
    const lookup = lookups.length > 0 && lookups.find(one => isSearch(namesOf(one)));
    return lookup && {node: null, isNote: true, message: storyOf(lookup), fix: () => fixFor(lookup)};
  },
};
