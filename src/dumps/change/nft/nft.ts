// The commands of nft: VERB OBJECT [FAMILY] TABLE …
import {splitAt, Tokens, tokenize} from '../../nft/tokens.ts';
import {Unreadable} from '../../rules/steps.ts';
import {byWord} from '../../words.ts';
import {type Change, orMeant, Refusal, refused, unmodelled} from '../change.ts';
import {changeChain} from './chain.ts';
import {changeRule} from './rule.ts';
import {changeElements, changeSet} from './set.ts';
import {type Command, changeTable, flushRuleset} from './table.ts';

const VERBS = /^(?:add|create|insert|replace|delete|destroy|flush)$/;
const ON_WHOLE = /^(?:add|create|delete|destroy|flush)$/;
const OBJECTS = byWord<readonly [verbs: RegExp, apply: (command: Command) => void]>({
  ruleset: [/^flush$/, flushRuleset],
  table: [ON_WHOLE, changeTable],
  chain: [ON_WHOLE, changeChain],
  'set map': [ON_WHOLE, changeSet],
  element: [/^(?:add|create|delete|destroy)$/, changeElements],
  rule: [/^(?:add|insert|replace|delete|destroy)$/, changeRule],
});
/** They only shape what nft prints. */
const PRINTING_OPTION = /^(?:-[aenNs]+|--(?:handle|echo|numeric|stateless|))$/;

/** A line break ends a command or clause, but not in a list of elements. */
function commandsOf(text: string): string[][] {
  const words = tokenize(text.replace(/(?<![{,]\s*)\n(?!\s*})/g, ';'));
  let depth = 0;
  const marked = words.map(word => {
    depth += Number(word === '{') - Number(word === '}');
    return word === ';' && depth === 0 ? '' : word;
  });
  if (depth !== 0) throw refused('a brace has no partner; the shell needs each ; in quotes or behind a backslash');
  return splitAt(marked, '').filter(command => command.length > 0);
}

function apply(change: Change, words: readonly string[]): void {
  const tokens = new Tokens(words);
  const verb = VERBS.test(tokens.peek()) ? tokens.next() : 'add';
  const object = tokens.next();
  const [verbs, work] = OBJECTS.get(object) ?? [];
  if (!verbs || !work) throw new Unreadable(`"${object}" is not modelled${orMeant(object, OBJECTS.keys())}`);
  if (!verbs.test(verb)) throw refused(`nft cannot ${verb} a ${object}`);
  const family = /^(?:ip6?|inet|bridge|netdev|arp)$/.test(tokens.peek()) ? tokens.next() : undefined;
  work({change, verb, object, family, tokens});
}

export function changeNft(change: Change): void {
  const words = change.words.slice(1).filter(word => !PRINTING_OPTION.test(word));
  if (words[0]?.startsWith('-')) throw unmodelled(`nft ${words[0]}`);
  const commands = commandsOf(words.join(' '));
  if (commands.length === 0) throw refused('it holds no command');
  for (const [at, command] of commands.entries()) {
    try {
      apply(change, command);
    } catch (error) {
      // nft would undo the earlier ones, which the model cannot, so nothing may go on after `||`.
      throw at > 0 && error instanceof Refusal ? new Unreadable(error.message) : error;
    }
  }
}
