// Finds the table that an iptables command changes.
import type {Family} from '../../../base/address.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Table} from '../../../model/rule.ts';
import {baseOf} from '../../iptables/merge.ts';
import {hooksOf} from '../../iptables/placement.ts';
import {Unreadable} from '../../rules/steps.ts';
import {type Change, refused, undumped} from '../change.ts';
import {isInUse, type OpenTable, openTable, putChain} from '../tables.ts';

type Backend = Exclude<Table['backend'], 'nftables'>;

/** nft shows the tables of iptables-nft under their own names. */
function backendOf({backend, name, families, baseChains}: Table): Backend | undefined {
  if (backend !== 'nftables') return backend;
  const isOfIptables = hooksOf(name).length > 0 && baseChains.every(chain => chain.name === chain.base?.hook);
  return isOfIptables && families.length === 1 ? 'iptables-nft' : undefined;
}

/** What plain `iptables` stands for: the back end of a plain `iptables-save`, or else the only one in use. */
function plainBackend({rules: {tables, plainBackend}}: NodeState, tool: string): Backend {
  if (plainBackend) return plainBackend;
  const inUse = tables.filter(table => backendOf(table) && isInUse(table));
  const [only, second] = new Set((inUse.length > 0 ? inUse : tables).flatMap(table => backendOf(table) ?? []));
  if (!second) return only ?? 'iptables';
  if (tables.some(({backend}) => backend === 'iptables')) return 'iptables';
  throw new Unreadable(
    `both back ends have rules, and no dump tells which one ${tool} stands for; write ${tool}-nft or ${tool}-legacy`,
  );
}

/** Whether the dumps would have shown the table, had the node any. */
function isKnownAbsent({rules}: NodeState, backend: Backend, family: Family): boolean {
  if (!rules.completeFamilies.includes(family)) return false;
  // iptables-nft warns of legacy tables. The legacy tool says nothing of the others.
  const showsOnlyLegacy = rules.tables.length > 0 && rules.tables.every(table => table.backend === 'iptables-legacy');
  return backend !== 'iptables-nft' || !showsOnlyLegacy || rules.showsNftables === true;
}

export function tableFor({node, words: [tool], place}: Change, name: string, family: Family): OpenTable {
  if (hooksOf(name).length === 0) throw refused(`there is no table ${name}`);
  const named = /-(?:nft|legacy)$/.exec(tool)?.[0];
  const backend = named ? (`iptables${named}` as Backend) : plainBackend(node, tool);
  const alike = node.rules.tables.filter(table => table.name === name && table.families.includes(family));
  const isUntold = (table: Table): boolean =>
    table.backend === 'iptables' && !node.rules.unread?.some(each => each.backend === backend);
  const shown = alike.find(table => backendOf(table) === backend) ?? alike.find(isUntold);
  if (!shown && !isKnownAbsent(node, backend, family)) throw undumped(`the table ${name}`, `${tool}-save`);
  const empty = {name, backend, families: [family], place, chains: new Map(), baseChains: [], whole: true};
  const table = openTable(node, shown ?? {...empty, sets: new Map()});
  // The built-in chains come into being when they are first used.
  for (const hook of table.whole ? hooksOf(name) : []) {
    if (!table.chains.has(hook))
      putChain(table, {name: hook, place: table.place, partial: false, rules: [], base: baseOf(name, hook, 'accept')});
  }
  return table;
}
