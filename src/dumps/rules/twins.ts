// A table of iptables-nft stands in `nft list ruleset` too, less exactly.

import type {Chain, Table} from '../../model/rule.ts';
import {disputeOver, reconcile} from './reconcile.ts';
import {LazyChain, type ReadContext} from './source.ts';

/** Whether nft shows the very table that iptables printed. The legacy back end has tables of its own. */
export function isSameTable(table: Table, ofNft: Table): boolean {
  if (table.name !== ofNft.name || table.families.join() !== ofNft.families.join()) return false;
  if (table.backend !== 'iptables') return table.backend === 'iptables-nft';
  const shown = [...table.chains.values()].filter(chain => !chain.base || chain.rules.length > 0);
  return shown.length > 0 && shown.every(chain => ofNft.chains.has(chain.name));
}

const OF_IPTABLES = /(?:-j |^(?:\d+[KMGT]? +)*)(ACCEPT|DROP)(?: |$)/;
const OF_NFT = /(?<!jump |goto )(?<=^| )(accept|drop)(?: comment "")?(?: # handle \d+)?$/;

/** All that both tools are sure to print alike. nft spells out that TPROXY accepts. */
function verdictOf({text}: {readonly text: string}): string {
  const bare = text.replace(/"(?:[^"\\]|\\.){0,512}"|\/\* .* \*\//g, '""');
  const [, verdict = ''] = OF_IPTABLES.exec(bare) ?? OF_NFT.exec(bare) ?? [];
  return bare.includes('tproxy ') ? '' : verdict.toLowerCase();
}

/** A large cluster's nat table has no verdicts to compare, so its chains are only counted. */
function looksAlike(chain: Chain, other: Chain, isNat: boolean): boolean {
  if (!(chain instanceof LazyChain && other instanceof LazyChain)) return true;
  if (chain.base?.policy !== other.base?.policy) return false;
  return isNat ? chain.length === other.length : chain.readsLike(other, verdictOf);
}

/** Takes from nft the chains that a partial iptables dump lacks, and compares those that both show in full. */
export function withTwin(table: Table, ofNft: Table, context: ReadContext): Table {
  const changed = new Map<string, Chain>();
  const dispute = disputeOver(`table ${table.name}`, context);
  for (const [name, other] of ofNft.chains) {
    const chain = table.chains.get(name);
    if (!chain || chain.partial) {
      if (!table.whole) changed.set(name, other);
    } else if (!other.partial && !looksAlike(chain, other, table.name === 'nat'))
      changed.set(name, reconcile(chain, other, verdictOf, dispute.differ));
  }
  if (changed.size === 0) return table;
  const chains = new Map([...table.chains, ...changed]);
  const baseChains = [...chains.values()].filter(chain => chain.base);
  const borrows = [...changed].some(([name, chain]) => chain === ofNft.chains.get(name));
  const whole = (table.whole || ofNft.whole) && !dispute.isOpen;
  return {...table, chains, baseChains, whole, caveat: borrows ? ofNft.caveat : table.caveat};
}
