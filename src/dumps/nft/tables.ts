import {FAMILIES, type Family} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {type Chain, HOOKS, type Rule, type Table} from '../../model/rule.ts';
import {type Excerpt, isFiltered, placeOf, toolCall} from '../dump.ts';
import {PRIORITIES} from '../rules/names.ts';
import {disputeOver} from '../rules/reconcile.ts';
import type {ReadContext} from '../rules/source.ts';
import {byWord} from '../words.ts';
import {compileRule} from './compile.ts';
import {type DumpedRule, type DumpedTable, opensBlock, readTableDumps} from './dump.ts';
import {TableScope} from './scope.ts';
import {mergeTable, reconcileChains} from './views.ts';

const REFUSED = new Map([
  [/^\{? *"nftables" *:/, 'the JSON of `nft -j` is not read; save the output of `nft list ruleset`'],
  [
    /^add (table|chain|rule) (ip6?|inet) /,
    'this is a script for nft, not its state; save the output of `nft list ruleset`',
  ],
]);

export const isNftLine = (line: string): boolean =>
  opensBlock(line) || [...REFUSED.keys()].some(pattern => pattern.test(line));

/** What follows `list`: `ruleset`, `table`, `chain`, … */
export function listedByNft(excerpt: Excerpt): string | undefined {
  const words = toolCall(excerpt, /(^|\/)nft$/);
  return / list (\w+)/.exec(words?.join(' ') ?? '')?.[1];
}

export const FAMILIES_OF = byWord<readonly Family[]>({ip: [4], ip6: [6], inet: FAMILIES});

export function readBase(text: string): Chain['base'] {
  const [, type, hookName, name, sign, offset = '0'] =
    /^type (filter|nat|route) hook (\w+) priority (-?\w+)(?: ?([+-]) ?(\d+))?/.exec(text) ?? [];
  const hook = HOOKS.find(each => each.toLowerCase() === hookName);
  const priority = (PRIORITIES.get(name) ?? Number(name)) + Number(`${sign ?? ''}${offset}`);
  if (!hook || Number.isNaN(priority)) return undefined;
  return {hook, type: type as 'filter', priority, policy: /policy drop/.test(text) ? 'drop' : 'accept'};
}

function readDump(excerpt: Excerpt, context: ReadContext): DumpedTable[] {
  const first = excerpt.lines.findIndex(line => isNftLine(line.trim()));
  const refusal = [...REFUSED].find(([pattern]) => pattern.test(excerpt.lines[first]?.trim() ?? ''));
  if (refusal) {
    context.skip(excerpt, first, refusal[1]);
    return [];
  }
  const listed = listedByNft(excerpt);
  const isTerse = excerpt.command?.some(word => /^(-[a-z]*t[a-z]*|--terse)$/.test(word));
  const tables = readTableDumps(excerpt, context);
  for (const table of tables) {
    // Without the command, a table with a single chain or set may be `nft list chain`.
    table.intact &&= listed
      ? /^(ruleset|table)$/.test(listed)
      : tables.length > 1 || table.chains.size + table.sets.size !== 1;
    if (listed === 'chains') for (const chain of table.chains.values()) chain.partial = true;
    if (isTerse) for (const set of table.sets.values()) set.partial = true;
  }
  return tables;
}

/** iptables-nft names its tables and built-in chains as iptables does. */
const isOfIptables = (dump: DumpedTable, baseChains: readonly Chain[]): boolean =>
  /^(filter|nat|mangle|raw|security)$/.test(dump.name) && baseChains.some(chain => chain.name === chain.base?.hook);

function buildTable(views: readonly DumpedTable[], families: readonly Family[], context: ReadContext): Table {
  const dump = mergeTable(views, context);
  const scope = new TableScope(families, context, dump.dormant);
  for (const set of dump.sets.values()) scope.declare(set);
  const compile = (source: DumpedRule): Rule => compileRule(source, scope);
  for (const view of views) {
    for (const chain of view.chains.values()) {
      chain.compile = compile;
      if (!chain.hook || dump.dormant) continue;
      chain.base = readBase(chain.hook.text);
      if (!chain.base && chain.length > 0)
        context.skip(chain.excerpt, chain.hook.index, 'chains on this hook are not walked');
    }
  }
  const dispute = disputeOver(`table ${dump.family ?? ''} ${dump.name}`, context);
  const chains = reconcileChains(dump, views, dispute.differ);
  const baseChains = [...chains.values()].filter(chain => chain.base);
  return {
    name: dump.name,
    backend: 'nftables',
    families,
    place: placeOf(dump.excerpt, dump.index),
    chains,
    baseChains,
    whole: dump.intact && !dispute.isOpen,
    caveat: isOfIptables(dump, baseChains)
      ? 'nft shows the rules of iptables-nft inexactly, and may lose a match or a `!`; iptables-save is exact'
      : undefined,
    sets: scope.sets,
  };
}

export function readNft(excerpts: readonly Excerpt[], context: ReadContext): {tables: Table[]; showsAll: boolean} {
  const all: DumpedTable[] = [];
  const complete: {excerpt: Excerpt; dumps: DumpedTable[]}[] = [];
  for (const excerpt of excerpts) {
    const dumps = readDump(excerpt, context);
    const listed = listedByNft(excerpt);
    const isAll = listed ? excerpt.command?.at(-1) === 'ruleset' && !excerpt.command.includes('-j') : dumps.length > 1;
    if (isAll && !isFiltered(excerpt) && dumps.every(dump => dump.intact)) complete.push({excerpt, dumps});
    for (const dump of dumps) all.push(dump);
  }
  // A chain that was cut out of its table is of the table that has a chain of its name.
  const homeOf = (dump: DumpedTable): DumpedTable =>
    (dump.family ? dump : all.find(other => other.family && other.chains.has([...dump.chains.keys()][0]))) ?? dump;
  const keyOf = ({family, name}: DumpedTable): string => `${family} ${name}`;
  const tables = [...groupBy(all, dump => keyOf(homeOf(dump))).values()].flatMap(views => {
    const dump = homeOf(views[0]);
    const families = FAMILIES_OF.get(dump.family ?? 'inet');
    // A dump of the whole ruleset says that a table which it lacks is empty.
    const absences = complete
      .filter(({excerpt, dumps}) => listedByNft(excerpt) && !dumps.some(other => views.includes(other)))
      .map(({excerpt}) => ({...dump, excerpt, index: 0, intact: true, chains: new Map(), sets: new Map()}));
    if (families) return buildTable([...absences, ...views], families, context);
    const why = `tables of the ${dump.family} family are not walked, but may drop packets`;
    if ([...dump.chains.values()].some(chain => chain.length > 0)) context.skip(dump.excerpt, dump.index, why);
    return [];
  });
  return {tables, showsAll: complete.length > 0};
}
