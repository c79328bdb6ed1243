import type {Family} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import type {Ruleset} from '../../model/rule.ts';
import type {Excerpt} from '../dump.ts';
import {callsIpset, isIpsetLine} from '../ipset/dump.ts';
import {readIpsets} from '../ipset/ipsets.ts';
import {readCall} from '../iptables/call.ts';
import {isIptablesLine, readIptables} from '../iptables/tables.ts';
import {isNftLine, listedByNft, readNft} from '../nft/tables.ts';
import type {ReadContext} from './source.ts';
import {isSameTable, withTwin} from './twins.ts';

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

/** Reads all the rule dumps of one node. Rules and members are compiled on first use, so `skip` may be called later. */
export function readRuleset(excerpts: readonly Excerpt[], outer: ReadContext): Ruleset {
  let isDisputed = false;
  const disagree: ReadContext['disagree'] = (...difference) => {
    isDisputed = true;
    outer.disagree(...difference);
  };
  const context = {...outer, disagree};
  const byTool = groupBy(excerpts, toolOf);
  const iptables = readIptables(byTool.get('iptables') ?? [], context);
  const nft = readNft(byTool.get('nft') ?? [], context);
  const twins = new Map(iptables.tables.map(table => [table, nft.tables.find(other => isSameTable(table, other))]));
  const doubles = new Set(twins.values());
  const tables = [
    ...[...twins].map(([table, twin]) => (twin ? withTwin(table, twin, context) : table)),
    ...nft.tables.filter(table => !doubles.has(table)),
  ];
  const unread = iptables.unread.filter(({backend}) => backend !== 'nftables' || nft.tables.length === 0);
  const shown = new Set<Family>(nft.showsAll ? [4, 6] : iptables.completeFamilies);
  for (const {family} of unread) shown.delete(family);
  return {
    tables,
    completeFamilies: isDisputed ? [] : [...shown],
    ...(nft.showsAll && {showsNftables: true}),
    ...(iptables.plainBackend && {plainBackend: iptables.plainBackend}),
    ipsets: readIpsets(byTool.get('ipset') ?? [], outer),
    unread: unread.length > 0 ? unread : undefined,
  };
}
