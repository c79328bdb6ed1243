// What nft or the kernel would refuse in a rule that the reader of dumps takes.
import {addressAt, type Family, familyOf} from '../../../base/address.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Action, Chain, Field, Operand, Rule, Table, Value} from '../../../model/rule.ts';
import {actionsOf} from '../../../model/rule-parts.ts';
import {ICMP_CODES} from '../../nft/datatypes.ts';
import {isVerdictMap} from '../../nft/scope.ts';
import {fieldOf, matchesOf} from '../../rules/signature.ts';
import {deviceNamed, refused} from '../change.ts';
import {checkReach, type Limit, requireModelled, targetsOf} from '../tables.ts';
import {chainNamed, lacking} from './table.ts';

const TERMINAL = /^(?:accept|drop|return|continue|jump|goto|reject|[sd]nat|masquerade|redirect)$/;
const ENDS_RULE = /^(?:accept|drop|return|jump|goto|reject|[SD]NAT|MASQUERADE|REDIRECT)$/;

export function familyOfValue(value: Value): Family | undefined {
  if (typeof value === 'string') return familyOf(value);
  return typeof value === 'object' && 'low' in value ? familyOf(addressAt(value.low)) : undefined;
}

/** The values that the rule insists on for a field. */
const required = (rule: Rule, field: Field): Value[] =>
  matchesOf(rule).flatMap(match =>
    match.kind === 'is' && fieldOf(match) === field && !match.negated && match.values.length === 1 ? match.values : [],
  );

function checkEnd({steps}: Rule, words: readonly string[]): void {
  const outside = words
    .join(' ')
    .replace(/"[^"]*"|\{[^}]*}| comment \S+$/g, '')
    .split(' ');
  const end = outside.findIndex((word, at) => TERMINAL.test(word) && !/^(?:status|type|,|!|!=)$/.test(outside[at - 1]));
  const goesOn =
    (end >= 0 &&
      outside
        .slice(end + 2 - Number(!/^(?:jump|goto)$/.test(outside[end])))
        .some(word => /^(?:counter|log)$/.test(word))) ||
    steps.slice(0, -1).some(step => 'action' in step && ENDS_RULE.test(step.action.kind));
  if (goesOn) throw refused('nothing but a comment may follow a verdict or NAT');
}

function checkProtocols(rule: Rule, {families}: Table): void {
  const named = new Set([...required(rule, 'family'), ...(families.length > 1 ? [] : families)]);
  if (named.size > 1 || new Set(required(rule, 'protocol')).size > 1) throw refused('its protocols conflict');
  const [family] = named;
  const addresses = matchesOf(rule).flatMap(match =>
    match.kind === 'is' && /addr$/.test(fieldOf(match) ?? '') ? match.values : [],
  );
  const actions = actionsOf(rule);
  const targets = actions.flatMap(action => ('to' in action ? action.to : []));
  if (!family && targets.some(to => to.address)) throw refused('in an inet table, NAT needs `ip` or `ip6` before `to`');
  addresses.push(...targets.flatMap(to => to.address ?? []));
  if (family && addresses.some(value => familyOfValue(value) !== family))
    throw refused(`it needs IPv${family} addresses`);
  if (
    targets.some(to => to.port !== undefined) &&
    !/\b(?:tcp|udp|sctp|dccp|th|l4proto|protocol|nexthdr)\b/.test(rule.text)
  )
    throw refused('a port needs a match of the protocol before it');
  const isKnown = (answer: string): boolean =>
    answer === 'tcp-reset' || Object.values(ICMP_CODES).some(codes => codes.has(answer.replace(/^icmp6?-/, '')));
  if (actions.some(action => action.kind === 'reject' && !isKnown(action.with))) throw refused('unknown reject type');
}

/** The type of set that a part of a key needs, where it is plain. */
function typeFor(operand: Operand, family: Value | undefined): RegExp {
  const field = 'field' in operand ? operand.field : '';
  if (/addr$/.test(field)) return new RegExp(`^ipv${family ?? '.'}_addr$|^(?:ip6?|ct) `);
  return /port$/.test(field) ? /^inet_service$|port$|proto-/ : /./;
}

function checkSets(rule: Rule, words: readonly string[], table: Table): void {
  for (const name of words.filter(word => word[0] === '@').map(word => word.slice(1)))
    if (!table.sets.has(name)) throw lacking(table, 'set', name, table.sets.keys());
  const family = table.families.length > 1 ? required(rule, 'family')[0] : table.families[0];
  for (const step of rule.steps) {
    const lookup = 'match' in step ? step.match : step.action;
    const set = (lookup.kind === 'inSet' || lookup.kind === 'map') && table.sets.get(lookup.name);
    if (!set) continue;
    const [key, data] = set.type.split(' : ');
    const parts = key.split(' . ');
    const fitsKey =
      parts.length === lookup.key.length && parts.every((part, at) => typeFor(lookup.key[at], family).test(part));
    const isVmap = words[words.indexOf(`@${set.name}`) - 1] === 'vmap';
    if (!fitsKey || (lookup.kind === 'map' && (!data || isVmap !== isVerdictMap(set))))
      throw refused(`${set.name} is of type ${set.type}, which does not fit there`);
  }
}

const HOOKS_OF: Partial<Record<Action['kind'], Limit[1]>> = {
  reject: ['PREROUTING', 'INPUT', 'FORWARD', 'OUTPUT'],
  tproxy: ['PREROUTING'],
};

const limitsOf = (rule: Rule): Limit[] =>
  actionsOf(rule).flatMap(({kind}): Limit[] => (HOOKS_OF[kind] ? [[kind, HOOKS_OF[kind]]] : []));

export function checkTarget(table: Table, name: string): void {
  if (chainNamed(table, name).base) throw refused(`nothing can jump to ${name}, which is on a hook`);
}

export const checkPlace = (rule: Rule, chain: Chain, table: Table): void => checkReach(rule, chain, table, limitsOf);

/** Throws unless nft would take the rule into that chain, and hopline can walk it. */
export function checkRule(rule: Rule, words: readonly string[], chain: Chain, table: Table, node: NodeState): void {
  requireModelled(rule);
  checkEnd(rule, words);
  checkSets(rule, words, table);
  checkProtocols(rule, table);
  for (const match of matchesOf(rule)) {
    const names = match.kind === 'is' && /^(?:meta )?[io]if /.test(match.text) ? match.values : [];
    for (const name of names) if (name !== 'lo') deviceNamed(node, typeof name === 'string' ? name : match.text);
  }
  for (const name of targetsOf([rule])) checkTarget(table, name);
  checkPlace(rule, chain, table);
}
