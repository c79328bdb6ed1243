import {memo} from '../../base/maps.ts';
import {ALL_BITS} from '../../dumps/rules/steps.ts';
import type {NodeState} from '../../model/node.ts';
import type {Match, Operand, Rule} from '../../model/rule.ts';

const union = (masks: readonly number[]): number => masks.reduce((bits, mask) => bits | mask, 0);

const readBy = (operand: Operand): number =>
  'field' in operand && (operand.field === 'mark' || operand.field === 'ctMark') ? (operand.mask ?? ALL_BITS) : 0;

function testedBy(node: NodeState, match: Match): number {
  if (match.kind === 'is') return readBy(match.operand);
  if (match.kind === 'inSet') return union(match.key.map(readBy));
  if (match.kind === 'inIpset') return node.rules.ipsets.get(match.name)?.dimensions.includes('mark') ? ALL_BITS : 0;
  return 'of' in match ? union(match.of.map(part => testedBy(node, part))) : 0;
}

function usedBy(node: NodeState, step: Rule['steps'][number]): number {
  if ('match' in step) return testedBy(node, step.match);
  if (step.action.kind === 'map') return union(step.action.key.map(readBy));
  return step.action.kind === 'zone' && step.action.id === 'mark' ? ALL_BITS : 0;
}

/**
 * The bits of a mark on which anything on the node depends. A copy between the packet's mark and the connection's
 * moves no bit, so one mask serves both. This compiles every rule.
 */
export const liveMarkBits = memo((node: NodeState): number => {
  const rules = node.rules.tables.flatMap(table => [...table.chains.values()].flatMap(chain => chain.rules));
  return union([
    ...rules.map(rule => union(rule.steps.map(step => usedBy(node, step)))),
    ...(node.routingRules ?? []).map(rule => rule.mark?.mask ?? 0),
    ...[...(node.xfrmPolicies?.all ?? []), ...(node.xfrmStates?.all ?? [])].map(({mark}) => mark?.mask ?? 0),
    node.ipvs?.some(service => service.firewallMark !== undefined) ? ALL_BITS : 0,
  ]);
});
