import type {Excerpt} from '../excerpt.ts';
import {callsIpset, isIpsetLine} from './ipset/dump.ts';
import {readIpsets} from './ipset/ipsets.ts';
import {readCall} from './iptables/call.ts';
import {isIptablesLine, readIptables} from './iptables/tables.ts';
import {isNftLine, listedByNft, readNft} from './nft/tables.ts';
import type {Ruleset, Table} from './rule.ts';
import {mendWarnings, type ReadContext} from './source.ts';

type Tool = 'iptables' | 'ipset' | 'nft';

/** A dump tells what it is within so many lines. */
const LINES_TO_TELL = 40;

function toolOf(excerpt: Excerpt): Tool | undefined {
  for (const line of excerpt.lines.slice(0, LINES_TO_TELL)) {
    const text = line.trim();
    if (isIptablesLine(text)) return 'iptables';
    if (isIpsetLine(text)) return 'ipset';
    if (isNftLine(text)) return 'nft';
  }
  // Silence from a command that prints rules is evidence too.
  if (excerpt.lines.some(line => line.trim() !== '')) return undefined;
  if (readCall(excerpt)) return 'iptables';
  if (listedByNft(excerpt)) return 'nft';
  return callsIpset(excerpt) ? 'ipset' : undefined;
}

export const isRulesDump = (excerpt: Excerpt): boolean => toolOf(excerpt) !== undefined;

/** Whether nft shows the very table that iptables printed. The legacy back end has tables of its own. */
function isSameTable(table: Table, ofNft: Table): boolean {
  if (table.name !== ofNft.name || table.families.join() !== ofNft.families.join()) return false;
  if (table.backend !== 'iptables') return table.backend === 'iptables-nft';
  const shown = [...table.chains.values()].filter(chain => !chain.base || chain.rules.length > 0);
  return shown.length > 0 && shown.every(chain => ofNft.chains.has(chain.name));
}

/** Takes from nft the chains that a partial iptables dump lacks. */
function completed(table: Table, ofNft: Table | undefined): Table {
  if (table.whole || !ofNft) return table;
  const chains = new Map(ofNft.chains);
  for (const [name, chain] of table.chains) if (!chain.partial || !chains.has(name)) chains.set(name, chain);
  const baseChains = [...chains.values()].filter(chain => chain.base);
  return {...table, chains, baseChains, whole: ofNft.whole, caveat: ofNft.caveat};
}

/** Reads all the rule dumps of one node. Rules and members are compiled on first use, so `skip` may be called later. */
export function readRuleset(excerpts: readonly Excerpt[], context: ReadContext): Ruleset {
  const of = (tool: Tool): Excerpt[] => excerpts.filter(excerpt => toolOf(excerpt) === tool).map(mendWarnings);
  const iptables = readIptables(of('iptables'), context);
  const nft = readNft(of('nft'), context);
  const twins = new Map(iptables.tables.map(table => [table, nft.tables.find(other => isSameTable(table, other))]));
  const doubles = new Set(twins.values());
  return {
    tables: [
      ...iptables.tables.map(table => completed(table, twins.get(table))),
      ...nft.tables.filter(table => !doubles.has(table)),
    ],
    ipsets: readIpsets(of('ipset'), context),
    completeFamilies: nft.showsAll ? [4, 6] : [...new Set(iptables.completeFamilies)],
  };
}
