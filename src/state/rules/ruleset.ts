import type {Excerpt} from '../excerpt.ts';
import {callsIpset, isIpsetLine} from './ipset/dump.ts';
import {readIpsets} from './ipset/ipsets.ts';
import {readCall} from './iptables/call.ts';
import {isIptablesLine, readIptables} from './iptables/tables.ts';
import type {Ruleset} from './rule.ts';
import type {ReadContext} from './source.ts';

type Tool = 'iptables' | 'ipset';

/** A dump tells what it is within so many lines. */
const LINES_TO_TELL = 40;

function toolOf(excerpt: Excerpt): Tool | undefined {
  for (const line of excerpt.lines.slice(0, LINES_TO_TELL)) {
    if (isIptablesLine(line)) return 'iptables';
    if (isIpsetLine(line.trim())) return 'ipset';
  }
  // Silence from a command that prints rules is evidence too.
  if (excerpt.lines.some(line => line.trim() !== '')) return undefined;
  if (readCall(excerpt)) return 'iptables';
  return callsIpset(excerpt) ? 'ipset' : undefined;
}

export const isRulesDump = (excerpt: Excerpt): boolean => toolOf(excerpt) !== undefined;

/** Reads all the rule dumps of one node. Rules and members are compiled on first use, so `skip` may be called later. */
export function readRuleset(excerpts: readonly Excerpt[], context: ReadContext): Ruleset {
  const of = (tool: Tool): Excerpt[] => excerpts.filter(excerpt => toolOf(excerpt) === tool);
  const {tables, completeFamilies} = readIptables(of('iptables'), context);
  return {tables, ipsets: readIpsets(of('ipset'), context), completeFamilies: [...new Set(completeFamilies)]};
}
