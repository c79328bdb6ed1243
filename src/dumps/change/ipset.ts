import {familyOf, parsePrefix} from '../../base/address.ts';
import type {Ipset} from '../../model/rule.ts';
import {actionsOf} from '../../model/rule-parts.ts';
import {covers} from '../../model/value-set.ts';
import type {SetDump} from '../ipset/dump.ts';
import {headerOption, originOf, putIpset} from '../ipset/ipsets.ts';
import {dimensionsOf, readKey} from '../ipset/members.ts';
import {matchesOf} from '../rules/signature.ts';
import {byWord} from '../words.ts';
import {type Change, excerptOf, needed, orMeant, refused, STRICTLY, undumped, unmodelled} from './change.ts';
import {allRules} from './tables.ts';

type Command = {
  readonly change: Change;
  /** A copy of the node's, which takes their place if all goes well. */
  readonly sets: Map<string, Ipset>;
  readonly name: string;
  readonly rest: readonly string[];
  /** `-exist` */
  readonly isLenient: boolean;
};

const OLD_TYPES = byWord({iphash: 'hash:ip', nethash: 'hash:net'});
const HEADER =
  /^(?: (?:family (?:inet6?|ipv[46])|(?:hashsize|maxelem|bucketsize|timeout|size|range) \S+|counters|comment))*$/;
const MEMBER_OPTIONS = /^(?: (?:timeout \d+|comment .*|nomatch))*$/;

function setNamed({sets}: Command, name: string): Ipset {
  if (sets.size === 0) throw undumped(`an ipset ${name}`, 'ipset save');
  return needed(sets.get(name), `there is no ipset ${name}${orMeant(name, sets.keys())}`);
}

function put({sets}: Command, set: Ipset, changed: Partial<SetDump>): void {
  const {dump, context} = originOf(set);
  putIpset(sets, {dump: {...dump, type: set.type, ...changed}, context});
}

function create({change, sets, name, rest: [typed = '', ...options], isLenient}: Command): void {
  const type = OLD_TYPES.get(typed) ?? typed;
  const header = ['', ...options].join(' ').replace('family ipv6', 'family inet6');
  if (type !== 'list:set' && !(/^(?:hash|bitmap):/.test(type) && dimensionsOf(type)))
    throw unmodelled(`the type "${type}"`);
  if (!HEADER.test(header)) throw unmodelled(`"${header.trim()}"`);
  if (type.startsWith('bitmap') !== header.includes('range'))
    throw refused('a bitmap, and nothing else, takes a range');
  const existing = sets.get(name);
  if (existing && !(isLenient && existing.type === type)) throw refused(`the ipset ${name} exists`);
  const dump = {name, type, header, excerpt: excerptOf(change), index: 0, partial: false, members: []};
  if (!existing) putIpset(sets, {dump, context: STRICTLY});
}

function identityOf({type, dimensions}: Ipset, text: string): string {
  if (type === 'list:set') return text.split(' ')[0];
  return readKey(text, dimensions)
    .map(value => (typeof value === 'object' && 'low' in value ? `${value.low}-${value.high}` : value))
    .join();
}

/** ipset makes several members of a range, but for a prefix where the type has `net`. */
function checkMember(command: Command, set: Ipset, text: string): void {
  if (set.type === 'list:set') {
    if (setNamed(command, text).type === 'list:set') throw refused('a list holds no list');
    return;
  }
  const {dump} = originOf(set);
  if (headerOption(dump, 'netmask')) throw unmodelled('a change to an ipset with a netmask');
  const kinds = set.type.split(':')[1].split(',');
  for (const [at, part] of text.split(',').entries()) {
    const prefix = set.dimensions[at] === 'address' ? parsePrefix(part) : undefined;
    if (prefix && familyOf(prefix.address) !== set.family)
      throw refused(`${set.name} holds IPv${set.family} addresses`);
    if ((kinds[at] !== 'iface' && /\d-\d/.test(part)) || (kinds[at] === 'ip' && prefix?.low !== prefix?.high))
      throw unmodelled(`a range in an ipset of type ${set.type}`);
    if (prefix?.length === 0 && !/iface|net,.*net/.test(set.type)) throw refused('an ipset holds no /0');
  }
  const range = headerOption(dump, 'range');
  const [value] = readKey(text, set.dimensions);
  if (range && typeof value !== 'object' && !covers(readKey(range, set.dimensions.slice(0, 1))[0], value))
    throw refused(`${set.name} holds only ${range}`);
}

const editMembers = (adds: boolean) => (command: Command) => {
  const {change, name, rest, isLenient} = command;
  const set = setNamed(command, name);
  const {dump} = originOf(set);
  const [member, ...options] = rest;
  checkMember(command, set, needed(member, 'it names no member'));
  if (!MEMBER_OPTIONS.test(['', ...options].join(' '))) throw unmodelled(`"${options.join(' ')}"`);
  const unsupported = ['timeout', 'comment'].find(word => options.includes(word) && !dump.header.includes(word));
  if (unsupported) throw refused(`${name} was made without ${unsupported}`);
  if (options.includes('nomatch') && !set.type.includes('net')) throw refused('nomatch needs a type with net');
  const identity = identityOf(set, member);
  const others = dump.members.filter(({text}) => identityOf(set, text) !== identity);
  const isThere = others.length < dump.members.length;
  if (!adds && !isThere && dump.partial) throw undumped(`${member} in ${name}`, 'ipset save');
  if (isThere === adds && !isLenient) throw refused(`${member} is ${adds ? 'already' : 'not'} in ${name}`);
  const text = options.includes('nomatch') ? `${member} nomatch` : member;
  put(command, set, {members: adds ? [...others, {text, index: 0, excerpt: excerptOf(change)}] : others});
};

function meant(command: Command): Ipset[] {
  if (command.rest.length > 0) throw refused(`unknown argument ${command.rest[0]}`);
  if (command.name) return [setNamed(command, command.name)];
  if (command.sets.size === 0) throw undumped('the ipsets', 'ipset save');
  return [...command.sets.values()];
}

function flush(command: Command): void {
  for (const set of meant(command)) put(command, set, {members: [], partial: false});
}

function destroy(command: Command): void {
  const {change, sets} = command;
  const doomed = meant(command);
  for (const {name} of doomed) sets.delete(name);
  const rules = change.node.rules.tables.flatMap(allRules);
  const used = new Set([
    ...[...rules.flatMap(matchesOf), ...rules.flatMap(actionsOf)].flatMap(part =>
      part.kind === 'inIpset' || part.kind === 'changeSet' ? part.name : [],
    ),
    ...listsIn(sets).flatMap(list => originOf(list).dump.members.map(({text}) => identityOf(list, text))),
  ]);
  for (const {name} of doomed) if (used.has(name)) throw refused(`a rule or list still uses ${name}`);
}

function swap(command: Command): void {
  const [one, other] = [command.name, needed(command.rest[0], 'it takes two names')].map(name =>
    setNamed(command, name),
  );
  if (one.dimensions.join() !== other.dimensions.join() || one.family !== other.family)
    throw refused('their types differ');
  put(command, one, {name: other.name});
  put(command, other, {name: one.name});
}

const listsIn = (sets: Command['sets']): Ipset[] => [...sets.values()].filter(({type}) => type === 'list:set');

const VERBS = byWord({
  'create c n new -N --create': create,
  'add a -A --add': editMembers(true),
  'del d -D --del': editMembers(false),
  'flush f -F --flush': flush,
  'destroy x -X --destroy': destroy,
  'swap w -W --swap': swap,
});

export function changeIpset(change: Change): void {
  const isExist = (word: string): boolean => /^(?:--?exist|-!)$/.test(word);
  const [, verb = '', name = '', ...rest] = change.words.filter(
    word => !isExist(word) && !/^--?q(?:uiet)?$/.test(word),
  );
  const apply = VERBS.get(verb);
  if (!apply) throw unmodelled(`ipset ${verb}`);
  const {node} = change;
  const command = {change, sets: new Map(node.rules.ipsets), name, rest, isLenient: change.words.some(isExist)};
  apply(command);
  for (const list of listsIn(command.sets)) put(command, list, {});
  node.rules = {...node.rules, ipsets: command.sets};
}
