import type {Family} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {Action, Match, SetEntry, Test, Value, ValueSet} from '../../model/rule.ts';
import {LazySet} from '../../model/value-set.ts';
import {placeOf} from '../dump.ts';
import {readMembers} from '../rules/sets.ts';
import type {ReadContext} from '../rules/source.ts';
import {reasonOf, type Step, toMatch, Unreadable} from '../rules/steps.ts';
import {type Datatype, datatypeNamed} from './datatypes.ts';
import type {DumpedSet} from './dump.ts';
import {IPV4, IPV6, readKey, type Selector} from './selectors.ts';
import {splitAt, Tokens, tokenize, unquote} from './tokens.ts';

/** What a rule knows of its table. */
export type Scope = {
  readonly families: readonly Family[];
  /** Undefined if the dump lacks it. Without a reader, as the table lists it. */
  setNamed<Data>(name: string, readData?: DataReader<Data>): ValueSet<Data> | undefined;
};

/** A rule in the making. */
export class Draft {
  readonly steps: Step[] = [];
  comment: string | undefined;
  packets: number | undefined;

  constructor(
    readonly tokens: Tokens,
    readonly scope: Scope,
    readonly place: Place,
    /** The name given to the chain that stands in braces after its `jump`. */
    readonly innerChain: string | undefined,
  ) {}

  /** Adds a test that nft implies, unless the table or the rule has made it already. */
  need(match: Match): void {
    if (match === (this.scope.families.length > 1 ? undefined : this.scope.families[0] === 4 ? IPV4 : IPV6)) return;
    if (!this.steps.some(step => 'match' in step && step.match.text === match.text)) this.steps.push({match});
  }

  needAll(key: readonly Selector[]): void {
    for (const selector of key) for (const match of selector.needs) this.need(match);
  }

  test(test: Test, text: string, negated = false): void {
    this.steps.push({match: toMatch(test, text, negated)});
  }

  act(action: Action): void {
    this.steps.push({action});
  }

  /** Reads `{ … }`. */
  entries<Data>(key: readonly Selector[], readData: DataReader<Data>): SetEntry<Data>[] {
    const types = key.map(selector => selector.type);
    return readElements(this.tokens.block(), types, readData, this.place);
  }

  anonymous<Data>(entries: SetEntry<Data>[]): ValueSet<Data> {
    return new LazySet('', 'anonymous', this.place, {entries, partial: false});
  }

  /** Reads `@name` or `{ … }`. A verdict map is shared; others are read anew for what the rule does with them. */
  map(key: readonly Selector[], readData: DataReader<Action>, isVerdictMap = false): Action {
    const operands = key.map(selector => selector.operand);
    if (this.tokens.peek()[0] !== '@') {
      return {kind: 'map', key: operands, name: '', map: this.anonymous(this.entries(key, readData))};
    }
    const name = this.tokens.next().slice(1);
    return {kind: 'map', key: operands, name, map: this.scope.setNamed(name, isVerdictMap ? undefined : readData)};
  }
}

/** Reads the statement that begins at the next token into the draft, or throws Unreadable. */
export type Statement = (draft: Draft) => void;

// The elements of sets and maps, named or anonymous.

/** Reads what follows the colon of a map's element. Null leaves the element out. */
export type DataReader<Data> = (words: readonly string[]) => Data | null;

export const noData: DataReader<undefined> = () => undefined;
export const readAsText: DataReader<string | undefined> = words => words.join(' ') || undefined;

/** To `continue` is the same as to have no entry. */
export const readVerdict: DataReader<Action> = ([kind, chain]) => {
  if (kind === 'accept' || kind === 'drop' || kind === 'return') return {kind};
  if ((kind === 'jump' || kind === 'goto') && chain) return {kind, chain: unquote(chain)};
  if (kind === 'continue') return null;
  throw new Unreadable(`"${kind ?? ''}" is no verdict`);
};

/** The key of the catch-all element `*` is empty. Counters, timeouts and comments follow the key and are passed over. */
function readElementKey(words: readonly string[], types: readonly Datatype[]): Value[] {
  if (words[0] === '*') return [];
  let at = 0;
  return types.map((type, position) => {
    if (at >= words.length || (position > 0 && words[at++] !== '.'))
      throw new Unreadable("it does not fit its set's type");
    let value = type(words[at++] ?? '');
    for (; words[at] === '|'; at += 2) value = Number(value) | Number(type(words[at + 1] ?? ''));
    return value;
  });
}

/** Reads `KEY [: DATA], …`. */
export function readElements<Data>(
  tokens: readonly string[],
  types: readonly Datatype[],
  readData: DataReader<Data>,
  place: Place,
): SetEntry<Data>[] {
  const entries = splitAt(tokens, ',').map(words => {
    const colon = words.indexOf(':');
    const data = words.length > 0 ? readData(colon < 0 ? [] : words.slice(colon + 1)) : null;
    return data === null ? null : {key: readElementKey(words, types), data, text: words.join(' '), place};
  });
  return entries.every(entry => entry !== null) ? entries : entries.filter(entry => entry !== null);
}

export const elementTokens = (line: string): string[] => tokenize(line).filter(token => token !== '}' && token !== ';');

/** The members of a set, with one element in each. */
export const singleMembers = ({members}: DumpedSet): DumpedSet['members'] =>
  members.flatMap(member =>
    splitAt(elementTokens(member.text), ',').flatMap(words =>
      words.length > 0 ? {...member, text: words.join(' ')} : [],
    ),
  );

export function keyTypes({type, byExample}: DumpedSet): Datatype[] {
  const [key] = type.split(' : ');
  if (!byExample) return key.split(' . ').map(datatypeNamed);
  try {
    return readKey(new Tokens(tokenize(key))).map(selector => selector.type);
  } catch (error) {
    reasonOf(error);
    return key.split(' . ').map(() => unquote);
  }
}

export function compileSet<Data>(dump: DumpedSet, readData: DataReader<Data>, context: ReadContext): LazySet<Data> {
  const {name, type, excerpt} = dump;
  return new LazySet(name, type, placeOf(excerpt, dump.index), () => {
    const entries: SetEntry<Data>[] = [];
    if (type === '') return {entries, partial: true};
    const types = keyTypes(dump);
    const isWhole = readMembers(dump, context, (text, place) => {
      for (const entry of readElements(elementTokens(text), types, readData, place)) entries.push(entry);
    });
    return {entries, partial: !isWhole};
  });
}
