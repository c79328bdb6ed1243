// `iptables -L` without `-v` leaves out `-i` and `-o`. Any row may have them, and some plainly do.
import {type Doubt, is} from '../rules/steps.ts';
import type {DumpedChain, Piece} from './piece.ts';

export const HIDES_INTERFACES =
  '`iptables -L` without `-v` shows no interface matches, so a rule may apply to fewer packets than it seems';

/** A row that would end its chain for every packet. */
const BARE =
  /^(?:\d+ +)?(\S+) +(?:all|0) +(?:-- +)?(?:(?:anywhere|0\.0\.0\.0\/0|::\/0) *){2}(\[goto] *)?(?:\/\* .* \*\/ *|reject-with \S+)*$/;

function reachedFrom(start: string, {chains}: Piece): Set<string> {
  const reached = new Set([start]);
  for (const name of reached)
    for (const {dialect, text} of chains.get(name)?.sources() ?? []) reached.add(dialect.target(text) ?? start);
  return reached;
}

/** Whether anything would be lost if the row at that position took every packet. */
const leavesIdle = (chain: DumpedChain, at: number, target: string): boolean =>
  at + 1 < chain.length || (target === 'ACCEPT' && chain.policy === 'drop');

/**
 * Nobody puts rules behind one that takes every packet, so such a row hides an interface. On the way in or out, a bare
 * ACCEPT is nearly always for `lo`. In forwarding it is for the bridge that packets come from, and a goto is for some interface.
 */
export function doubtBareRows(piece: Piece): void {
  let forwarding: Set<string> | undefined;
  for (const chain of piece.chains.values()) {
    for (let at = 0; at < chain.length; at++) {
      const [, target, isGoto] = BARE.exec(chain.source(at).text) ?? [];
      if (!(isGoto || /^(?:ACCEPT|DROP|REJECT|RETURN)$/.test(target)) || !leavesIdle(chain, at, target)) continue;
      forwarding ??= reachedFrom('FORWARD', piece);
      const source = chain.source(at);
      const isForLoopback = target === 'ACCEPT' && !forwarding.has(chain.name);
      const doubt: Doubt = {
        text: `${target}, line ${source.excerpt.firstLine + source.index}`,
        usually: isGoto !== undefined || (target === 'ACCEPT' && !isForLoopback),
        unless: isForLoopback ? [is('iif', 'lo'), is('oif', 'lo')] : [],
        why: '`iptables -L` without `-v` hides the interface that it is for; `iptables-save` would tell',
      };
      chain.splice(at, 1, {...source, doubt});
    }
  }
}
