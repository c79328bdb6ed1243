import {isDeepStrictEqual} from 'node:util';
import type {Family} from '../../../base/address.ts';
import type {RoutingRule} from '../../../model/node.ts';
import {ipRule} from '../../linux/ip-rule.ts';
import {parseCount} from '../../words.ts';
import {refused, undumped, unmodelled} from '../change.ts';
import {
  type Arguments,
  argumentsOf,
  type Command,
  numberIn,
  printed,
  readAsDump,
  readPrefix,
  readTable,
} from './arguments.ts';

const ENDINGS = 'nop blackhole unreachable prohibit';
const readRule = argumentsOf(
  'from, to, p|riority pre|ference order, fw|mark, iif dev, oif, tos ds|field, ipproto, sport, dport, uidrange, lookup t|able, goto, suppress_prefixlength sup_pl, prot|ocol',
  `not, type, ${ENDINGS.replaceAll(' ', ', ')}`,
);
const SELECTORS = [
  'from',
  'to',
  'mark',
  'iif',
  'oif',
  'protocol',
  'tos',
  'uids',
  'sport',
  'dport',
  'suppressPrefixLength',
] as const;

function readTyped(command: Command, given: Arguments, family: Family, priority: number): RoutingRule {
  const [from, to] = ['from', 'to'].map(name => {
    const {address, length} = readPrefix(given.get(name) ?? 'all', family);
    return length === 0 ? 'all' : `${address}/${length}`;
  });
  for (const name of ['goto', 'suppress_prefixlength']) numberIn(given, name);
  for (const name of ['fwmark', 'uidrange', 'sport', 'dport'])
    if (
      given
        .get(name)
        ?.split(/[/-]/)
        .some(part => parseCount(part) === undefined)
    )
      throw refused(`${name} takes numbers`);
  const action =
    printed(given, `goto ${ENDINGS}`) || `lookup ${readTable(command.node, given.get('lookup') ?? 'main')}`;
  const selectors = printed(given, 'fwmark iif oif tos ipproto sport dport uidrange suppress_prefixlength');
  const line = `${priority}: ${given.has('not') ? 'not ' : ''}from ${from} to ${to} ${selectors} ${action}`;
  const [rule] = readAsDump(ipRule, line, command, family).routingRules ?? [];
  if (rule.unmodelled) throw unmodelled(`"${rule.unmodelled}"`);
  return rule;
}

/** A goto does nothing while no rule has its priority. */
const resolved = (rules: readonly RoutingRule[]): RoutingRule[] =>
  rules.map(rule => {
    if (rule.action === 'lookup' || !rule.target) return rule;
    return {...rule, action: rules.some(({priority}) => String(priority) === rule.target) ? 'goto' : 'nop'};
  });

const leadsAlike = (a: RoutingRule, b: RoutingRule): boolean =>
  a.target === b.target && (a.action === b.action || (a.action !== 'lookup' && b.action !== 'lookup' && !!a.target));

function edited(command: Command, rules: readonly RoutingRule[], family: Family): RoutingRule[] {
  const given = readRule(command.rest);
  if (given.size === 0) throw refused('it names no rule');
  const asked = numberIn(given, 'priority');
  // With no priority it goes ahead of all but the first (fib_default_rule_pref).
  const rule = readTyped(command, given, family, asked ?? Math.max(0, (rules[1]?.priority ?? 0) - 1));
  if (command.verb === 'add') {
    if (rule.action === 'goto' && Number(rule.target) <= rule.priority) throw refused('a goto leads only forward');
    // The kernel compares addresses only where the new rule has them (fib4_rule_compare).
    const isTwin = (other: RoutingRule): boolean =>
      other.priority === rule.priority &&
      leadsAlike(other, rule) &&
      SELECTORS.every(key =>
        isDeepStrictEqual(other[key], /^(?:from|to|tos)$/.test(key) ? (rule[key] ?? other[key]) : rule[key]),
      );
    if (rules.some(isTwin)) throw refused('a rule like it has that priority');
    return rules.toSpliced(rules.findLastIndex(({priority}) => priority <= rule.priority) + 1, 0, rule);
  }
  const namesAction = printed(given, `lookup goto ${ENDINGS}`) !== '';
  const at = rules.findIndex(
    other =>
      other.priority === (asked ?? other.priority) &&
      (!namesAction || leadsAlike(other, rule)) &&
      SELECTORS.every(key => rule[key] === undefined || isDeepStrictEqual(other[key], rule[key])),
  );
  if (at < 0) throw refused('there is no such rule');
  if (rules.length === 1) throw unmodelled('a node with no routing rule');
  return rules.toSpliced(at, 1);
}

export function changeRule(command: Command): void {
  const {node, family = 4} = command;
  const all = node.routingRules ?? [];
  const own = all.filter(rule => (rule.family ?? family) === family);
  if (own.length === 0) throw undumped(`the IPv${family} routing rules`, `ip${family === 6 ? ' -6' : ''} rule`);
  // A rule whose dump does not tell its family stood for both, and now the two differ.
  const otherFamily: Family = family === 4 ? 6 : 4;
  const others = all.filter(rule => rule.family !== family).map(rule => ({...rule, family: otherFamily}));
  node.routingRules = [...others, ...resolved(edited(command, own, family)).map(rule => ({...rule, family}))];
}
