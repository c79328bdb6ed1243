// Finds things in tables without compiling them: a large cluster has 100,000 chains, of which few differ.

import type {Place} from '../../../base/problem.ts';
import {placeOf} from '../../../dumps/dump.ts';
import {LazyChain} from '../../../dumps/rules/source.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Chain, Table} from '../../../model/rule.ts';

export const textAt = (chain: Chain, at: number): string =>
  (chain instanceof LazyChain ? chain.source(at) : chain.rules[at]).text;

export function placeAt(chain: Chain, at: number): Place {
  if (!(chain instanceof LazyChain)) return chain.rules[at].place;
  const {excerpt, index} = chain.source(at);
  return placeOf(excerpt, index);
}

export function textsOf(chain: Chain): string[] {
  const texts = new Array<string>((chain instanceof LazyChain ? chain : chain.rules).length);
  for (let at = 0; at < texts.length; at++) texts[at] = textAt(chain, at);
  return texts;
}

export const mentions = (chain: Chain, word: string): boolean => textsOf(chain).some(text => text.includes(word));

/** The partner's table of that name. The back end counts only where one of the two has the table in several. */
export function twinOf(table: Table, node: NodeState, partner: NodeState): Table | undefined {
  const [own, theirs] = [node, partner].map(({rules}) =>
    rules.tables.filter(({name, families}) => name === table.name && families.join() === table.families.join()),
  );
  return own.length === 1 && theirs.length === 1 ? theirs[0] : theirs.find(({backend}) => backend === table.backend);
}
