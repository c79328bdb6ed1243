import type {Chain} from '../../../model/rule.ts';
import {isVerdictMap} from '../../nft/scope.ts';
import {readBase} from '../../nft/tables.ts';
import {unquote} from '../../nft/tokens.ts';
import {refused, unmodelled} from '../change.ts';
import {allRules, flushChain, type OpenTable, putChain, removeChain, targetsOf} from '../tables.ts';
import {type Command, chainNamed, clausesOf, finish, readTable, unlisted} from './table.ts';

type Base = NonNullable<Chain['base']>;

const CONNTRACK_PRIORITY = -200;
const HOOKS_OF_PRIORITY = new Map([
  ['dstnat', /PREROUTING|OUTPUT/],
  ['srcnat', /POSTROUTING|INPUT/],
]);

function checkedBase(text: string): Base {
  const base = /^type \w+ hook \w+ priority -?\w+(?: ?[+-] ?\d+)?$/.test(text) ? readBase(text) : undefined;
  if (!base) throw unmodelled(`"${text}"`);
  const {type, hook, priority} = base;
  if ((type === 'nat' && hook === 'FORWARD') || (type === 'route' && hook !== 'OUTPUT'))
    throw refused(`no chain of type ${type} can be on that hook`);
  if (type === 'nat' && priority <= CONNTRACK_PRIORITY)
    throw refused(`a nat chain needs a priority above ${CONNTRACK_PRIORITY}`);
  for (const [name, hooks] of HOOKS_OF_PRIORITY)
    if (text.includes(name) && !hooks.test(hook)) throw refused(`the priority ${name} is not for that hook`);
  return base;
}

/** To add a chain that exists changes at most its policy. */
function addChain({change: {place}, tokens}: Command, table: OpenTable, name: string): void {
  const existing = table.chains.get(name);
  let declared: Base | undefined;
  let policy: Base['policy'];
  for (const clause of clausesOf(tokens).map(words => words.join(' '))) {
    if (!clause.startsWith('policy')) declared = checkedBase(clause);
    else if (/^policy (?:accept|drop)$/.test(clause)) policy = clause.endsWith('drop') ? 'drop' : 'accept';
    else throw refused('a policy is accept or drop');
  }
  if (!existing && !table.whole) throw unlisted(`whether table ${table.name} has a chain ${name}`);
  const base = existing ? existing.base : declared;
  if (declared && (['type', 'hook', 'priority'] as const).some(key => declared[key] !== base?.[key]))
    throw refused(`the chain ${name} exists, and keeps its type, hook and priority`);
  if (policy && !base) throw refused('only a chain with a hook has a policy');
  if (existing && !policy) return;
  const chain = existing ?? {name, place, partial: false, rules: []};
  putChain(table, chain, {place, base: base && {...base, policy: policy ?? 'accept', disputedBy: undefined}});
}

function isLedTo(table: OpenTable, name: string): boolean {
  const verdicts = [...table.sets.values()].filter(isVerdictMap).flatMap(map => map.entries);
  return (
    targetsOf(allRules(table)).includes(name) || verdicts.some(({data}) => (data as {chain?: string}).chain === name)
  );
}

export function changeChain(command: Command): void {
  const {verb, tokens} = command;
  const {table} = readTable(command);
  const name = unquote(tokens.next());
  if (verb === 'create' && table.chains.has(name)) throw refused(`the chain ${name} exists`);
  if (verb === 'add' || verb === 'create') {
    addChain(command, table, name);
    return;
  }
  finish(tokens);
  if (verb === 'destroy' && table.whole && !table.chains.has(name)) return;
  const chain = chainNamed(table, name);
  if (verb === 'flush') flushChain(table, chain);
  else if (!chain.base && !table.whole) throw unlisted('all the rules that may jump to it');
  else if (!chain.base && isLedTo(table, name)) throw refused(`a rule or map still leads to ${name}`);
  else removeChain(table, name);
}
