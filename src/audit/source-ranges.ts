import {type Address, addressAt, formatPrefix, inRange, type Prefix} from '../base/address.ts';
import type {Place} from '../base/place.ts';
import {listOf} from '../base/words.ts';
import {sideOf} from '../kernel/connection.ts';
import type {Walk} from '../kernel/walk.ts';
import {walkNode} from '../kernel/walk-node.ts';
import type {NodeState} from '../state/node.ts';
import {type Check, doorOf, knock, STRANGERS} from './check.ts';
import {describeFrontend, frontendsOf, KUBECTL, rangesOf} from './frontends.ts';

const outside = (ranges: readonly Prefix[], stranger: Address): Address | undefined =>
  ranges.some(range => range.length === 0)
    ? undefined
    : [stranger, ...ranges.flatMap(({low}) => (low % 2n ** 128n === 0n ? [] : addressAt(low - 1n)))].find(
        address => !ranges.some(range => inRange(range, address)),
      );

const getsThrough = ({ending, steps}: Walk): boolean =>
  ending.kind !== 'dropped' && steps.some(step => step.kind === 'nat' && sideOf(step) === 'dst');

/** The rules that the packet matched up to its translation. A jump to a chain with no rules, the likely gap, comes first. */
function rulesPassed(node: NodeState, {steps}: Walk): {places: Place[]; emptyChain?: string} {
  const end = steps.findIndex(step => step.kind === 'nat');
  const rules = steps.slice(0, end).filter(step => step.kind === 'rule');
  const isEmpty = (name: string, chain: string): boolean =>
    node.rules.tables.some(table => table.name === name && table.chains.get(chain)?.rules.length === 0);
  const gap = rules.find(
    ({table, effect, because, chains}) => isEmpty(table, effect.slice(5)) && (because.length > 0 || chains.length > 2),
  );
  const translation = steps[end].kind === 'nat' ? [steps[end].place] : [];
  return {
    places: [...(gap ? [gap] : []), ...rules].map(({rule}) => rule.place).concat(translation),
    emptyChain: gap?.effect.slice(5),
  };
}

export const sourceRanges: Check = ({cluster, report, skip}) => {
  if (cluster.objects.services.some(({abridged, type}) => abridged && type === 'LoadBalancer'))
    skip('source ranges', KUBECTL);
  for (const frontend of frontendsOf(cluster)) {
    const ranges = rangesOf(frontend);
    const client = ranges.length > 0 && outside(ranges, STRANGERS[frontend.family]);
    if (!client || !frontend.address) continue;
    const leaks: {node: NodeState; walk: Walk}[] = [];
    for (const node of cluster.nodes.values()) {
      const door = doorOf(cluster, node, frontend.family);
      const arrival = knock(door, frontend.port.protocol, frontend.address, frontend.number, client);
      const walks = walkNode(node, arrival, {localAddresses: door.own});
      const walk = walks.find(one => one.probability > 0 && getsThrough(one));
      if (walk && (walk.blind || !walks.every(getsThrough)))
        skip('source ranges', 'whole dumps of all tables and ipsets', node);
      else if (walk) leaks.push({node, walk});
    }
    if (leaks.length === 0) continue;
    const {places, emptyChain} = rulesPassed(leaks[0].node, leaks[0].walk);
    const gap = emptyChain ? ` It is sent to the chain ${emptyChain}, which is empty.` : '';
    report({
      code: 'unenforced-source-ranges',
      node: leaks[0].node.name,
      message: `${describeFrontend(frontend)} should admit only ${listOf(ranges.map(formatPrefix))}, but any other client gets through on ${listOf(leaks.map(({node}) => node.name))}.${gap}`,
      fix: 'Enforce the ranges at the load balancer, or run a kube-proxy that drops such packets itself (1.25 or later).',
      evidence: places,
    });
  }
};
