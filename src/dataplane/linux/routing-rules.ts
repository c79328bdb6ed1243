import {type Family, familyOf, inRange} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {hasPorts} from '../../base/protocols.ts';
import type {NodeState, RoutingRule} from '../../model/node.ts';
import {isWholeTable, type Selection} from '../../model/route-table.ts';
import {guess, guessOnce, type Run, testsClientPort} from '../engine/run.ts';
import {EPHEMERAL} from '../netfilter/sets.ts';
import type {Premises} from '../premises.ts';
import type {Header} from '../walk.ts';

// net/core/fib_rules.c

export type Query = {
  readonly header: Header;
  readonly mark: number;
  /** `lo` for a packet of the node's own, and for most lookups of the way back. */
  readonly iif: string | undefined;
  readonly vrf?: string;
  readonly hasSocket?: boolean;
  /** It ends at a route that is thrown or suppressed. */
  readonly stops?: boolean;
} & Pick<Selection, 'ignoresLinks' | 'prefers'>;

export type Policy = Omit<RoutingRule, 'place'> & {readonly place?: Place};

const lookingUp = (priority: number, target: string): Policy => ({priority, not: false, action: 'lookup', target});

/** The kernel adds the second with the first VRF. */
const DEFAULT_RULES: readonly Policy[] = [
  lookingUp(0, 'local'),
  {...lookingUp(1000, ''), forVrf: true},
  lookingUp(32766, 'main'),
  lookingUp(32767, 'default'),
];

export function rulesOf(node: NodeState, family: Family): readonly Policy[] {
  const rules = node.routingRules?.filter(rule => (rule.family ?? family) === family) ?? [];
  return rules.length > 0 ? rules : DEFAULT_RULES;
}

export const showsRules = (node: NodeState, family: Family): boolean => rulesOf(node, family) !== DEFAULT_RULES;

/** Whether the dumps show the routing rules, and each table that those lead to. */
export const showsAllRouting = (node: NodeState, family: Family): boolean =>
  showsRules(node, family) &&
  rulesOf(node, family).every(
    ({action, target = ''}) =>
      action !== 'lookup' || target === 'local' || target === 'default' || isWholeTable(node, target, family),
  );

export const routesBySource = (node: NodeState): boolean => !!node.routingRules?.some(rule => rule.from?.length);

/** IPv4 routing reads only the three bits of RFC 1349. */
export function hasTos(run: Run, header: Header, tos: number): boolean {
  if (header.tos !== undefined) return (header.tos & (familyOf(header.dst) === 4 ? 0x1c : 0xfc)) === tos;
  return guessOnce(run, {about: 'tos', tos}, {key: `tos ${tos}`, usually: false});
}

/** True or false, or what the dumps leave open. */
type Fit = boolean | Premises['routing-rule']['lack'];

function portFits(run: Run, range: Policy['sport'], {protocol}: Header, port: number | null): Fit {
  if (!range) return true;
  testsClientPort(run, [range.from, range.to + 1]);
  if (port !== null) return range.from <= port && port <= range.to;
  const last = EPHEMERAL.first + EPHEMERAL.count - 1;
  if (!hasPorts(protocol) || range.to < EPHEMERAL.first || range.from > last) return false;
  return (range.from <= EPHEMERAL.first && last <= range.to) || 'port';
}

/** A packet that passes through has no socket, and counts as root's. */
function socketFits({oif, uids}: Policy, {hasSocket: isOwn = false, vrf}: Query): Fit {
  if (oif && !(isOwn && oif === vrf)) return isOwn && {boundTo: oif};
  if (!uids) return true;
  return isOwn ? 'user' : uids.from === 0;
}

export function selects(run: Run, rule: Policy, query: Query): boolean {
  const {header, mark, iif, vrf} = query;
  const plain =
    (!rule.forVrf || vrf !== undefined) &&
    (!rule.from || rule.from.length === 0 || inRange(rule.from, header.src)) &&
    (!rule.to || inRange(rule.to, header.dst)) &&
    (!rule.mark || ((mark ^ rule.mark.value) & rule.mark.mask) === 0) &&
    (rule.protocol === undefined || rule.protocol === header.protocol);
  if (!plain) return rule.not;
  const fits: Fit[] = [
    !rule.iif || (iif === undefined ? 'interface' : rule.iif === iif),
    portFits(run, rule.sport, header, header.sport),
    portFits(run, rule.dport, header, header.dport),
    socketFits(rule, query),
    rule.unmodelled ? {unmodelled: rule.unmodelled} : true,
  ];
  if (fits.includes(false) || (rule.tos && !hasTos(run, header, rule.tos))) return rule.not;
  const open = fits.find(fit => typeof fit !== 'boolean');
  if (!open) return !rule.not;
  return guess(
    run,
    {about: 'routing-rule', priority: rule.priority, lack: open},
    {key: `ip rule ${rule.priority}`, usually: rule.not},
  );
}
