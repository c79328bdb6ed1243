// add, insert, replace and delete rule.
import {counted} from '../../../base/words.ts';
import type {Chain, Rule} from '../../../model/rule.ts';
import {compileRule} from '../../nft/compile.ts';
import {unquote} from '../../nft/tokens.ts';
import {readNumber} from '../../rules/values.ts';
import {excerptOf, refused} from '../change.ts';
import {isExact, putChain} from '../tables.ts';
import {checkRule} from './check.ts';
import {type Command, chainNamed, finish, readTable, unlisted} from './table.ts';

const handleOf = ({text}: Rule): string | undefined => / # handle (\d+)$/.exec(text)?.[1];

/** The kernel chooses the handle of a new rule, so only those of `nft -a` are known. */
function indexOfHandle({name, rules, partial}: Chain, handle: string): number {
  const at = rules.findIndex(rule => handleOf(rule) === handle);
  if (at >= 0) return at;
  if (partial || !rules.every(handleOf)) throw unlisted(`a rule of ${name} with handle ${handle}`);
  throw refused(`${name} has no rule with handle ${handle}`);
}

function checkedIndex(chain: Chain, index: number): number {
  if (!isExact(chain)) throw unlisted(`which rule of ${chain.name} has that index`);
  if (index >= chain.rules.length)
    throw refused(`${chain.name} has ${counted(chain.rules.length, 'rule')}, and the first has index 0`);
  return index;
}

export function changeRule(command: Command): void {
  const {change, verb, tokens} = command;
  const {table, scope} = readTable(command);
  const chain = chainNamed(table, unquote(tokens.next()));
  const adds = verb === 'add' || verb === 'insert';
  const handle = tokens.option('handle') ?? (adds ? tokens.option('position') : undefined);
  if (!adds && !handle) throw refused(`${verb} takes the rule's handle, which \`nft -a list ruleset\` shows`);
  const index = handle ? undefined : tokens.option('index');
  const at = handle ? indexOfHandle(chain, handle) : index ? checkedIndex(chain, readNumber(index)) : undefined;
  const added: Rule[] = [];
  if (adds || verb === 'replace') {
    if (tokens.done) throw refused('the rule is empty');
    const words = tokens.rest();
    const rule = compileRule({text: words.join(' '), index: 0, excerpt: excerptOf(change)}, scope);
    checkRule(rule, words, chain, table, change.node);
    added.push({...rule, packets: undefined, text: adds ? change.text : `${change.text} # handle ${handle}`});
  } else finish(tokens);
  const start = verb === 'add' ? (at ?? chain.rules.length - 1) + 1 : (at ?? 0);
  putChain(table, chain, {rules: chain.rules.toSpliced(start, adds ? 0 : 1, ...added)});
}
