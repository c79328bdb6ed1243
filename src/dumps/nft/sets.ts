// The elements of sets and maps, named or anonymous.
import type {Place} from '../../base/place.ts';
import type {Action, SetEntry, Value, ValueSet} from '../../model/rule.ts';
import {LazySet} from '../../model/value-set.ts';
import {placeOf} from '../excerpt.ts';
import {readMembers} from '../rules/sets.ts';
import type {ReadContext} from '../rules/source.ts';
import {reasonOf, Unreadable} from '../rules/steps.ts';
import {type Datatype, datatypeNamed} from './datatypes.ts';
import type {DumpedSet} from './dump.ts';
import {readKey} from './selectors.ts';
import {splitAt, Tokens, tokenize, unquote} from './tokens.ts';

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

function keyTypes({type, byExample}: DumpedSet): Datatype[] {
  const [key] = type.split(' : ');
  if (!byExample) return key.split(' . ').map(datatypeNamed);
  try {
    return readKey(new Tokens(tokenize(key))).map(selector => selector.type);
  } catch (error) {
    reasonOf(error);
    return key.split(' . ').map(() => unquote);
  }
}

export function compileSet<Data>(dump: DumpedSet, readData: DataReader<Data>, context: ReadContext): ValueSet<Data> {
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
