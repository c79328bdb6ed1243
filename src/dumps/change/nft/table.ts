// Finds, makes and removes the tables that nft commands work on.
import type {NodeState} from '../../../model/node.ts';
import type {Chain, Table} from '../../../model/rule.ts';
import {scopeOf, TableScope} from '../../nft/scope.ts';
import {FAMILIES_OF} from '../../nft/tables.ts';
import {splitAt, type Tokens, unquote} from '../../nft/tokens.ts';
import {Unreadable} from '../../rules/steps.ts';
import {type Change, orMeant, refused, STRICTLY, undumped, unmodelled} from '../change.ts';
import {flushChain, isInUse, type OpenTable, openTable} from '../tables.ts';

/** `tokens` stands behind the family. */
export type Command = {
  readonly change: Change;
  readonly verb: string;
  readonly object: string;
  readonly family: string | undefined;
  readonly tokens: Tokens;
};

export const unlisted = (what: string): Unreadable => undumped(what, 'nft -a list ruleset');

export function finish(tokens: Tokens): void {
  if (!tokens.done) throw new Unreadable(`"${tokens.peek()}" is not understood there`);
}

/** What stands between the braces that end a command, clause by clause. Comments are left out. */
export function clausesOf(tokens: Tokens): string[][] {
  const clauses = tokens.done ? [] : splitAt(tokens.block(), ';');
  finish(tokens);
  return clauses.filter(words => words.length > 0 && !(words[0] === 'comment' && words.length === 2));
}

const familyName = ({families}: Table): string => (families.length > 1 ? 'inet' : families[0] === 4 ? 'ip' : 'ip6');
const isOfNft = ({backend}: Table): boolean => backend === 'nftables' || backend === 'iptables-nft';

function requireBackend(tables: readonly Table[]): void {
  const untold = tables.find(table => table.backend === 'iptables' && isInUse(table));
  if (untold) throw undumped(`whether table ${untold.name} of iptables is one of nftables`, 'iptables-nft-save');
}

function findTable({change, family = 'ip'}: Command, name: string): Table | undefined {
  if (!FAMILIES_OF.has(family)) throw unmodelled(`the ${family} family`);
  const alike = change.node.rules.tables.filter(table => table.name === name && familyName(table) === family);
  const found = alike.find(isOfNft);
  if (!found) requireBackend(alike);
  return found;
}

function noTable({change: {node}, family = 'ip'}: Command, name: string): Unreadable {
  const tables = node.rules.tables.filter(isOfNft);
  const other = tables.find(table => table.name === name);
  const hint = other
    ? `; there is ${familyName(other)} ${name}`
    : orMeant(
        name,
        tables.map(table => table.name),
      );
  if (node.rules.showsNftables) return refused(`there is no table ${family} ${name}${hint}`);
  return unlisted(`a table ${family} ${name}${hint && ` (${hint.slice(2)})`}`);
}

function opened(node: NodeState, found: Table): {table: OpenTable; scope: TableScope} {
  const scope = scopeOf(found) ?? new TableScope(found.families, STRICTLY);
  if (scope.isDormant) throw unmodelled('a change to a dormant table');
  return {table: Object.assign(openTable(node, found), {sets: scope.sets}), scope};
}

/** Reads the name of a table that must exist. */
export function readTable(command: Command): {table: OpenTable; scope: TableScope} {
  const name = unquote(command.tokens.next());
  const found = findTable(command, name);
  if (!found) throw noTable(command, name);
  return opened(command.change.node, found);
}

export function lacking(table: Table, object: string, name: string, names: Iterable<string>): Unreadable {
  if (!table.whole) return unlisted(`a ${object} ${name} in table ${table.name}`);
  return refused(`table ${table.name} has no ${object} ${name}${orMeant(name, names)}`);
}

export function chainNamed(table: Table, name: string): Chain {
  const chain = table.chains.get(name);
  if (!chain) throw lacking(table, 'chain', name, table.chains.keys());
  return chain;
}

function removeTables(node: NodeState, isDoomed: (table: Table) => boolean): void {
  node.rules = {...node.rules, tables: node.rules.tables.filter(table => !isDoomed(table))};
}

export function changeTable(command: Command): void {
  const {change, verb, family = 'ip', tokens} = command;
  const {node, place} = change;
  const name = unquote(tokens.next());
  if (clausesOf(tokens).length > 0) throw unmodelled('a table with flags or contents in braces');
  const found = findTable(command, name);
  if (found && verb === 'create') throw refused(`the table ${family} ${name} exists`);
  if (verb === 'add' || verb === 'create') {
    const empty = {name, place, chains: new Map(), baseChains: [], sets: new Map(), whole: true};
    opened(node, found ?? {...empty, backend: 'nftables', families: FAMILIES_OF.get(family) ?? []});
  } else if (!found) {
    if (verb !== 'destroy' || !node.rules.showsNftables) throw noTable(command, name);
  } else if (verb === 'flush') {
    if (!found.whole) throw unlisted(`all of table ${name}`);
    const {table} = opened(node, found);
    for (const chain of table.chains.values()) flushChain(table, chain);
  } else removeTables(node, table => table === found);
}

export function flushRuleset({change: {node}, family, tokens}: Command): void {
  finish(tokens);
  if (family && !FAMILIES_OF.has(family)) throw unmodelled(`the ${family} family`);
  const isMeant = (table: Table): boolean => familyName(table) === (family ?? familyName(table));
  if (!node.rules.tables.some(isOfNft) && !node.rules.showsNftables) throw unlisted('the ruleset');
  requireBackend(node.rules.tables.filter(isMeant));
  removeTables(node, table => isMeant(table) && isOfNft(table));
}
