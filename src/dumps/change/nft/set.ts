// Named sets and maps, and their elements.
import {addressAt} from '../../../base/address.ts';
import {memo} from '../../../base/maps.ts';
import type {SetEntry, Table, Value} from '../../../model/rule.ts';
import {covers} from '../../../model/value-set.ts';
import {datatypeNamed, TYPES} from '../../nft/datatypes.ts';
import {keyTypes, readAsText, readElements, readVerdict, singleMembers} from '../../nft/draft.ts';
import {type DumpedSet, emptySet, readSetClause} from '../../nft/dump.ts';
import {isVerdictMap, type TableScope} from '../../nft/scope.ts';
import {splitAt, Tokens, tokenize, unquote} from '../../nft/tokens.ts';
import {excerptOf, refused, unmodelled} from '../change.ts';
import {allRules} from '../tables.ts';
import {checkPlace, checkTarget, familyOfValue} from './check.ts';
import {type Command, clausesOf, finish, lacking, readTable, unlisted} from './table.ts';

type Member = DumpedSet['members'][number];
type Element = SetEntry<string | undefined> & {readonly member: Member};

const CLAUSE =
  /^(?:type(?:of)? .+|flags (?:(?:interval|timeout|dynamic)(?: , |$))+|auto-merge|counter|(?:timeout|size|gc-interval|policy) \w+)$/;
const ELEMENT_OPTIONS = / (?:(?:timeout|expires) \w+|comment (?:"[^"]*"|\S+)|counter\b)/g;

const parsed = memo((_: Member): {element?: Element} => ({}));

function elementOf(set: DumpedSet, member: Member, {change}: Command): Element {
  const known = parsed(member);
  known.element ??= {...readElements(tokenize(member.text), keyTypes(set), readAsText, change.place)[0], member};
  return known.element;
}

const ends = (value: Value): (string | number)[] => {
  if (typeof value !== 'object') return [value];
  if ('startsWith' in value) return [value.startsWith];
  return 'from' in value ? [value.from, value.to] : [addressAt(value.low), addressAt(value.high)];
};
const meets = (a: Value, b: Value): boolean => covers(a, ends(b)[0]) || covers(b, ends(a)[0]);
const overlaps = (a: Element, b: Element): boolean =>
  a.key.length === b.key.length && a.key.every((value, at) => meets(value, b.key[at]));
const isSame = (a: Element, b: Element): boolean => a.key.map(ends).join(' ') === b.key.map(ends).join(' ');

function checkElement(set: DumpedSet, {key, text}: Element): void {
  const [typed] = text.replace(ELEMENT_OPTIONS, '').split(' : ');
  const types = set.type.split(' : ')[0].split(' . ');
  const fits = (value: Value, at: number): boolean =>
    !/^ipv\d_addr$/.test(types[at]) || types[at] === `ipv${familyOfValue(value)}_addr`;
  if (!key.every(fits) || tokenize(typed).length > Math.max(1, 2 * key.length - 1))
    throw refused(`${text} is not of type ${set.type}`);
  if (!set.flags.includes('interval') && key.some(value => typeof value === 'object'))
    throw refused(`${set.name} needs \`flags interval\` to hold a prefix or range`);
  if (!set.flags.includes('timeout') && / timeout /.test(text)) throw refused(`${set.name} has no timeouts`);
}

function checkData(set: DumpedSet, {data, text}: Element, table: Table): void {
  const [, type] = set.type.split(' : ');
  if (!type !== !data) throw refused(`${text} is not of type ${set.type}`);
  const words = tokenize(data ?? '');
  const verdict = isVerdictMap(set) ? readVerdict(words) : undefined;
  if (verdict && 'chain' in verdict) checkTarget(table, verdict.chain);
  for (const [at, name] of (type?.split(' . ') ?? []).entries()) datatypeNamed(name)(words[2 * at] ?? '');
}

function withElement(set: DumpedSet, elements: Element[], element: Element, {verb}: Command): Element[] {
  const met = elements.filter(other => overlaps(other, element));
  const same = met.find(other => isSame(other, element));
  const merges = set.flags.includes('auto-merge');
  if (verb === 'add' || verb === 'create') {
    if (same && (verb === 'create' || same.data !== element.data)) throw refused(`${set.name} has ${same.text}`);
    if (!same && met.length > 0 && !merges) throw refused(`${element.text} overlaps ${met[0].text}`);
    return same ? elements : [...elements, element];
  }
  if (merges && met.some(other => other !== same)) throw unmodelled('deleting a part of a merged range');
  if (!same && set.partial) throw unlisted(`${element.text} in ${set.name}`);
  if (!same && verb === 'delete') throw refused(`${set.name} has no element ${element.text}`);
  return elements.filter(other => other !== same);
}

const uses = (name: string) => (rule: {readonly text: string}) => rule.text.split(/[\s"';:]/).includes(`@${name}`);

const separated = new WeakSet<DumpedSet>();

function edit(command: Command, set: DumpedSet, words: readonly string[], table: Table, scope: TableScope): void {
  const before = separated.has(set) ? set.members : singleMembers(set);
  const adds = command.verb === 'add' || command.verb === 'create';
  let elements = before.map(member => elementOf(set, member, command));
  const typed = splitAt(words, ',').filter(each => each.length > 0);
  if (typed.length === 0) throw refused('it names no element');
  for (const each of typed) {
    const element = elementOf(set, {text: each.join(' '), index: 0, excerpt: excerptOf(command.change)}, command);
    checkElement(set, element);
    if (adds) checkData(set, element, table);
    elements = withElement(set, elements, element, command);
  }
  separated.add(set);
  scope.refill(
    set,
    elements.map(({member}) => member),
  );
  try {
    for (const chain of adds && isVerdictMap(set) ? table.chains.values() : [])
      for (const rule of chain.rules.filter(uses(set.name))) checkPlace(rule, chain, table);
  } catch (error) {
    scope.refill(set, before);
    throw error;
  }
}

export function changeElements(command: Command): void {
  const {tokens} = command;
  const {table, scope} = readTable(command);
  const name = unquote(tokens.next());
  const set = scope.sourceOf(name);
  if (!set) throw lacking(table, 'set or map', name, table.sets.keys());
  const words = tokens.block();
  finish(tokens);
  edit(command, set, words, table, scope);
}

function addSet(command: Command, name: string, table: Table, scope: TableScope): void {
  const {change, verb, object, tokens} = command;
  const set = emptySet(name, excerptOf(change), 0);
  let elements: string[] = [];
  for (const words of clausesOf(tokens)) {
    const clause = words.join(' ');
    if (clause.startsWith('elements = {')) elements = new Tokens(words.slice(2)).block();
    else if (CLAUSE.test(clause)) readSetClause(set, clause);
    else throw unmodelled(`"${clause}"`);
  }
  if (set.type === '' || set.type.includes(' : ') !== (object === 'map'))
    throw refused(`it lacks the type of a ${object}`);
  const unknown = set.type
    .split(/ [.:] /)
    .find(type => !set.byExample && type !== 'verdict' && !Object.hasOwn(TYPES, type));
  if (unknown) throw unmodelled(`the type ${unknown}`);
  const existing = scope.sourceOf(name);
  if (!existing && !table.whole) throw unlisted(`whether table ${table.name} has a ${object} ${name}`);
  const shape = ({type, flags}: DumpedSet): string => `${type} ${flags.match(/interval|timeout|dynamic/g)?.sort()}`;
  if (existing && (verb === 'create' || shape(existing) !== shape(set))) throw refused(`the ${object} ${name} exists`);
  if (elements.length > 0) edit({...command, verb: 'add'}, existing ?? set, elements, table, scope);
  if (!existing) scope.declare(set);
}

export function changeSet(command: Command): void {
  const {verb, object, tokens} = command;
  const {table, scope} = readTable(command);
  const name = unquote(tokens.next());
  if (verb === 'add' || verb === 'create') {
    addSet(command, name, table, scope);
    return;
  }
  finish(tokens);
  const set = scope.sourceOf(name);
  if (!set && verb === 'destroy' && table.whole) return;
  if (!set) throw lacking(table, object, name, table.sets.keys());
  if (verb === 'flush') scope.refill(set, []);
  else if (allRules(table).some(uses(name))) throw refused(`a rule still uses ${name}`);
  else if (!table.whole) throw unlisted('all the rules that may use it');
  else scope.remove(name);
}
