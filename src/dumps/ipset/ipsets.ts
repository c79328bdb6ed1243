import {type Family, familyOf} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Ipset, IpsetDimension, SetEntry} from '../../model/rule.ts';
import {indexEntries, LazySet, once, width} from '../../model/value-set.ts';
import {type Excerpt, placeOf} from '../dump.ts';
import type {Difference} from '../rules/reconcile.ts';
import {agreedMembers, readMembers} from '../rules/sets.ts';
import type {ReadContext} from '../rules/source.ts';
import {readSetDumps, type SetDump} from './dump.ts';
import {dimensionsOf, hasFlag, readKey, typeOfMember} from './members.ts';

/** Counters, timeouts and comments do not make it another member. */
const keyOf = (text: string): string => text.split(' ')[0] + (hasFlag(text, 'nomatch') ? ' nomatch' : '');

/** Makes one set of several dumps of it. */
function mergeSet(views: readonly SetDump[], context: ReadContext): SetDump {
  const main = views.findLast(view => !view.partial) ?? views.findLast(view => view.type) ?? views[0];
  if (views.length === 1) return main;
  const subject = `ipset ${main.name}`;
  const retyped = views.find(({type}) => type && type !== main.type);
  if (retyped) {
    context.disagree(subject, placeOf(main.excerpt, main.index), placeOf(retyped.excerpt, retyped.index), 'unknown');
    return {...main, members: [], partial: true};
  }
  const differ: Difference = (here, there) => context.disagree(subject, here, there, 'unknown');
  const {agreed, disputed} = agreedMembers(views, keyOf, differ);
  // An exception may undo any member.
  const members = disputed.some(({text}) => hasFlag(text, 'nomatch')) ? [] : agreed;
  return {...main, members, partial: main.partial || disputed.length > 0};
}

export const headerOption = (dump: SetDump, name: string): string | undefined =>
  new RegExp(`\\b${name} (\\S+)`).exec(dump.header)?.[1];

function familyOfSet(dump: SetDump, dimensions: readonly IpsetDimension[]): Family | null {
  if (dimensions[0] !== 'address') return null;
  if (dump.type) return headerOption(dump, 'family') === 'inet6' ? 6 : 4;
  return familyOf(dump.members[0].text.split(/[, ]/)[0]);
}

function compileSet(dump: SetDump, type: string, dimensions: IpsetDimension[], context: ReadContext): Ipset {
  const {name, excerpt} = dump;
  const exceptions = new Set<SetEntry>();
  const members = once(() => {
    const netmask = headerOption(dump, 'netmask');
    const entries: SetEntry[] = [];
    const isWhole = readMembers(dump, context, (text, place) => {
      const entry = {key: readKey(text, dimensions, netmask), data: undefined, text, place};
      if (hasFlag(text, 'nomatch')) exceptions.add(entry);
      else entries.push(entry);
    });
    // Members of a set with timeouts come and go.
    return {entries, partial: !isWhole || headerOption(dump, 'timeout') !== undefined};
  });
  const search = once(() => indexEntries([...members().entries, ...exceptions]));
  const networks = once(() =>
    indexEntries([...members().entries, ...exceptions].map(entry => ({...entry, key: [entry.key[0]]}))),
  );
  const markMask = headerOption(dump, 'markmask');
  const find: Ipset['find'] = key => {
    const entry = search()(markMask ? [key[0], (Number(key[1]) & Number(markMask)) >>> 0] : key);
    if (!entry || exceptions.has(entry)) return undefined;
    // The kernel stops at the narrowest network that holds the address, even if only with other interfaces.
    const network = dimensions.includes('interface') ? networks()([key[0]]) : undefined;
    return network && width(network.key[0]) < width(entry.key[0]) ? undefined : entry;
  };
  const set = new LazySet(name, type, placeOf(excerpt, dump.index), members);
  return Object.assign(set, {family: familyOfSet(dump, dimensions), dimensions, find});
}

/** A `list:set` holds what its members hold. It is partial unless all of them are known and have the same dimensions. */
function compileList(dump: SetDump, sets: ReadonlyMap<string, Ipset>): Ipset {
  const named = dump.members.map(member => sets.get(member.text.split(' ')[0]));
  const dimensions = named.find(set => set !== undefined)?.dimensions ?? ['address'];
  const alike = named.filter((set): set is Ipset => set?.dimensions.join() === dimensions.join());
  const list = new LazySet(dump.name, 'list:set', placeOf(dump.excerpt, dump.index), () => ({
    entries: alike.flatMap(set => set.entries),
    partial: dump.partial || alike.length < named.length || alike.some(set => set.partial),
  }));
  const find: Ipset['find'] = key => alike.map(set => set.find(key)).find(entry => entry !== undefined);
  return Object.assign(list, {family: null, dimensions, find});
}

type Origin = {readonly dump: SetDump; readonly context: ReadContext};

const origins = new WeakMap<Ipset, Origin>();

/** What a set was made from. */
export const originOf = (set: Ipset): Origin => origins.get(set) as Origin;

/** Puts a set among the others, in place of any of its name. A `list:set` must come after its members. */
export function putIpset(sets: Map<string, Ipset>, {dump, context}: Origin): void {
  const type = dump.type ?? (dump.members.length > 0 ? typeOfMember(dump.members[0].text) : undefined);
  const dimensions = type === undefined ? undefined : dimensionsOf(type);
  const set =
    type === 'list:set' ? compileList(dump, sets) : type && dimensions && compileSet(dump, type, dimensions, context);
  if (set) {
    sets.set(dump.name, set);
    origins.set(set, {dump, context});
  } else {
    const why = type ? `ipsets of type ${type} are not modelled` : 'it shows no members; run `ipset save`';
    context.skip(dump.excerpt, dump.index, why);
  }
}

export function readIpsets(excerpts: readonly Excerpt[], context: ReadContext): Map<string, Ipset> {
  const all = excerpts.flatMap(excerpt => readSetDumps(excerpt, context));
  const dumps = [...groupBy(all, dump => dump.name).values()].map(views => mergeSet(views, context));
  const sets = new Map<string, Ipset>();
  const isList = ({type}: SetDump): number => Number(type === 'list:set');
  for (const dump of dumps.sort((a, b) => isList(a) - isList(b))) putIpset(sets, {dump, context});
  return sets;
}
