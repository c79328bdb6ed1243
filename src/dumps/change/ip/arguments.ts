// The words of an ip command, most of which may be cut short.
import {type Family, familyOf, type Prefix, parsePrefix} from '../../../base/address.ts';
import {emptyNode, type NodeState} from '../../../model/node.ts';
import type {Dialect} from '../../dialect.ts';
import {tableName} from '../../linux/ip-route.ts';
import {Unreadable} from '../../rules/steps.ts';
import {parseCount, wordsOf} from '../../words.ts';
import {type Change, needed, refused, undumped} from '../change.ts';

/** `rest` is what follows the verb. `family` is that of `-4` or `-6`. */
export type Command = Change & {readonly verb: string; readonly rest: readonly string[]; readonly family?: Family};

/** Reads `t|able lookup, …`: any word from `t` to `table` stands for `table`, and so does `lookup`. */
export function spellings(list: string): ReadonlyMap<string, string> {
  const meanings = new Map<string, string>();
  for (const forms of list.split(', ').map(wordsOf)) {
    for (const form of forms) {
      const whole = form.replace('|', '');
      for (let length = form.includes('|') ? form.indexOf('|') : whole.length; length <= whole.length; length++)
        meanings.set(whole.slice(0, length), forms[0].replace('|', ''));
    }
  }
  return meanings;
}

export type Arguments = Map<string, string>;

/** Makes a reader of keywords with a value, of `flags`, and of one word that needs no keyword and stands for `bare`. */
export function argumentsOf(valued: string, flags: string, bare?: string): (words: readonly string[]) => Arguments {
  const [keywords, flagWords] = [valued, flags].map(spellings);
  return words => {
    const found: Arguments = new Map();
    for (let at = 0; at < words.length; at++) {
      const [word, keyword, flag] = [words[at], keywords.get(words[at]), flagWords.get(words[at])];
      if (keyword && found.has(keyword)) throw new Unreadable(`${keyword} is given twice`);
      if (keyword) found.set(keyword, needed(words[++at], `${word} needs a value`));
      else if (flag) found.set(flag, '');
      else if (bare && !found.has(bare)) found.set(bare, word);
      else throw new Unreadable(`"${word}" is mistyped, or not modelled`);
    }
    return found;
  };
}

/** The arguments of those names, as a dump prints them. */
export const printed = (given: Arguments, names: string): string =>
  wordsOf(names)
    .flatMap(name => (given.has(name) ? `${name} ${given.get(name)}`.trim() : []))
    .join(' ');

export function numberIn(given: Arguments, name: string): number | undefined {
  return given.has(name) ? needed(parseCount(given.get(name)), `${name} takes a number`) : undefined;
}

/** ip reads `10.1/16` as 10.1.0.0/16. */
export function readPrefix(text: string, family?: Family): Prefix {
  const whole = /^(?:default|all|any)$/.test(text) ? `${family === 6 ? '::' : 0}/0` : text;
  const padded = whole.replace(/^\d+(?:\.\d+){0,2}(?=\/)/, start =>
    [...start.split('.'), 0, 0, 0].slice(0, 4).join('.'),
  );
  const prefix = parsePrefix(padded);
  if (prefix && familyOf(prefix.address) === (family ?? familyOf(prefix.address))) return prefix;
  throw refused(`${text} is no ${family ? `IPv${family} ` : ''}address or prefix`);
}

/** Which number a name stands for is in /etc/iproute2/rt_tables, so a name is known only from a dump. */
export function readTable({routes = [], routingRules = []}: NodeState, text: string): string {
  const name = tableName(String(parseCount(text) ?? text)).replace(/^0$/, 'main');
  const isShown = routes.some(({table}) => table === name) || routingRules.some(({target}) => target === name);
  if (isShown || /^(?:\d+|main|local|default)$/.test(name)) return name;
  throw undumped(`a table named ${name}, whose number would do as well`, 'ip route show table all');
}

/** A node that has nothing but what the reader of dumps makes of one line. */
export function readAsDump(dialect: Dialect, line: string, {place}: Change, family: Family): NodeState {
  const node = emptyNode('');
  const source = {
    command: `ip -${family} show`,
    partial: false,
    filtered: false,
    isJson: false,
    place,
    lines: [line],
    resolveHost: () => undefined,
  };
  const result = dialect.open(node, source)(line, place);
  if (result !== true) throw new Unreadable(result || 'it is not understood');
  return node;
}
