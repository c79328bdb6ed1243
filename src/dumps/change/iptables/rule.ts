// A rule as somebody types it: what iptables makes of it, and what it would refuse.
import {type Family, familyOf, formatPrefix, parsePrefix} from '../../../base/address.ts';
import {protocolNumber} from '../../../base/protocols.ts';
import type {Chain, Hook, Rule, Table} from '../../../model/rule.ts';
import {actionsOf} from '../../../model/rule-parts.ts';
import {ownsOption, ruleCompiler} from '../../iptables/compile.ts';
import {SAVED} from '../../iptables/dialect.ts';
import type {Option} from '../../iptables/extension.ts';
import {MATCH_BY_NAME, MATCHES, TARGET_BY_NAME} from '../../iptables/extensions.ts';
import {readOptions} from '../../iptables/words.ts';
import {signatureOf} from '../../rules/signature.ts';
import {Unreadable} from '../../rules/steps.ts';
import {byWord} from '../../words.ts';
import {type Change, orMeant, refused, STRICTLY, undumped, unmodelled} from '../change.ts';
import {checkReach, type Limit, requireModelled} from '../tables.ts';

/** A match or the target, with the options that are its own. */
type Extension = {readonly name: string; readonly options: Option[]};
export type Spec = {
  readonly basic: Option[];
  readonly matches: Extension[];
  target?: Extension & {readonly verb: string};
};

const SHORT = byWord({
  's src source': 's',
  'd dst destination': 'd',
  'p protocol': 'p',
  'i in-interface': 'i',
  'o out-interface': 'o',
  'f fragment': 'f',
  'm match': 'm',
  'j jump': 'j',
  'g goto': 'g',
  'c set-counters': 'c',
  '4 ipv4 6 ipv6': 'c',
});
const PROTOCOL_MATCHES = new Map(
  Object.entries({tcp: 6, udp: 17, sctp: 132, dccp: 33, udplite: 136, icmp: 1, icmp6: 58}).map(([name, n]) => [
    n,
    name,
  ]),
);
const OPTIONS_OF_TARGET = byWord({
  'ACCEPT DROP RETURN NOTRACK TRACE': /^$/,
  REJECT: /^reject-with$/,
  DNAT: /^(?:to|to-dest(?:ination)?|random|persistent)$/,
  SNAT: /^(?:to|to-source|random(?:-fully)?|persistent)$/,
  'MASQUERADE REDIRECT': /^(?:to|to-ports?|random(?:-fully)?)$/,
});
const HOOKS_OF = byWord<readonly Hook[]>({
  owner: ['OUTPUT', 'POSTROUTING'],
  mac: ['PREROUTING', 'INPUT', 'FORWARD'],
  'rpfilter TPROXY': ['PREROUTING'],
});
const LACKS_DEVICE = byWord({'PREROUTING INPUT': 'o', 'OUTPUT POSTROUTING': 'i'});
const REJECTIONS = byWord({
  'tcp-reset tcp-rst': 'tcp-reset',
  ...Object.fromEntries(
    ['net', 'host', 'port', 'proto'].map(what => [
      `icmp-${what}-unreachable ${what}-unreach`,
      `icmp-${what}-unreachable`,
    ]),
  ),
  ...Object.fromEntries(
    ['net', 'host', 'admin'].map(what => [`icmp-${what}-prohibited ${what}-prohib`, `icmp-${what}-prohibited`]),
  ),
});

function protocolMatch({basic}: Spec): string | undefined {
  const protocol = basic.find(({name, negated}) => name === 'p' && !negated);
  return protocol && PROTOCOL_MATCHES.get(protocolNumber(protocol.value) ?? -1);
}

function owns(match: string, option: Option): boolean {
  const extension = MATCH_BY_NAME.get(match);
  return extension ? ownsOption(extension, option) : false;
}

/** An option goes to the last match that has it, or else loads the match of the protocol, as in iptables. */
function ownerOf(spec: Spec, option: Option, last: Extension | undefined): Extension {
  const loaded = spec.matches.findLast(({name}) => owns(name, option));
  if (loaded) return loaded;
  const implied = protocolMatch(spec);
  if (implied && owns(implied, option)) return spec.matches[spec.matches.push({name: implied, options: []}) - 1];
  const isOfMatch = MATCHES.some(extension => ownsOption(extension, option));
  if (last && !MATCH_BY_NAME.has(last.name) && last !== spec.target) return last;
  // `--set` and `--mask` are words of both matches and targets.
  if (spec.target && (!isOfMatch || (last === spec.target && /^(?:mask|set|mode)$/.test(option.name))))
    return spec.target;
  if (!isOfMatch && last) return last;
  const [name] = [...MATCH_BY_NAME].find(([, extension]) => ownsOption(extension, option)) ?? [];
  const cure = name === 'tcp' ? '-p tcp or -p udp' : name === 'icmp' ? '-p icmp' : `-m ${name}`;
  throw refused(`unknown option --${option.name}${name ? `; it needs ${cure} before it` : ''}`);
}

export function readSpec(text: string): Spec {
  const spec: Spec = {basic: [], matches: []};
  let last: Extension | undefined;
  for (const option of readOptions(text)) {
    const {value, negated} = option;
    const name = SHORT.get(option.name);
    if (option.name === '' || (name && name !== 'c' && value.includes(' ')))
      throw refused(`bad argument ${option.name ? value.split(' ')[1] : value}`);
    if (name === 'c') continue;
    if (name && name !== 'f' && value === '') throw refused(`${option.text} needs a value`);
    if (name === 'm') last = spec.matches[spec.matches.push({name: value.replace('icmpv6', 'icmp6'), options: []}) - 1];
    else if (name === 'j' || name === 'g') {
      if (spec.target) throw refused('a rule has one target');
      spec.target = {name: value, options: [], verb: name};
      last = spec.target;
    } else if (!name) ownerOf(spec, option, last).options.push(option);
    else if (spec.basic.some(other => other.name === name)) throw refused(`-${name} is given twice`);
    else spec.basic.push({name, value, negated, text: `${negated ? '! ' : ''}-${name} ${value}`.trim()});
  }
  return spec;
}

/** iptables makes a rule for each address of a list, and leaves out what any packet matches. */
function choicesOf(option: Option, family: Family): string[] {
  const {name, value, negated, text} = option;
  if (name !== 's' && name !== 'd') return [text];
  if (negated && value.includes(',')) throw refused('! is not allowed with several addresses');
  return value.split(',').map(host => {
    const prefix = parsePrefix(/^0+(?:\.0+)*\/0$/.test(host) && family === 4 ? '0.0.0.0/0' : host);
    if (!prefix && /^[a-z][\w.-]*$/i.test(host))
      throw new Unreadable(`hopline looks up no names; give the address of ${host}`);
    if (!prefix || familyOf(prefix.address) !== family) throw refused(`${host} is no IPv${family} address`);
    return prefix.length === 0 && !negated ? '' : `${negated ? '! ' : ''}-${name} ${formatPrefix(prefix)}`;
  });
}

function targetText({target}: Spec, family: Family): string {
  if (!target) return '';
  const {verb, name, options} = target;
  if (name !== 'REJECT')
    return [`-${verb}`, name, ...options.map(({text}) => text.replace('--to-dest ', '--to '))].join(' ');
  const typed = options[0]?.value ?? `icmp${family === 6 ? 6 : ''}-port-unreachable`;
  const answer = family === 6 && typed.startsWith('icmp6-') ? typed : REJECTIONS.get(typed);
  if (!answer || (family === 6 && answer.startsWith('icmp-'))) throw refused(`unknown reject type ${typed}`);
  return `-j REJECT --reject-with ${answer}`;
}

/** The rules that the options stand for. */
export function compileSpec(spec: Spec, table: Table, {text, place}: Change): Rule[] {
  const [family] = table.families;
  const compile = ruleCompiler(STRICTLY, name => table.chains.has(name));
  const matches = spec.matches.map(({name, options}) => ['-m', name, ...options.map(option => option.text)].join(' '));
  const heads = spec.basic
    .toSorted((a, b) => 'sdiopf'.indexOf(a.name) - 'sdiopf'.indexOf(b.name))
    .reduce((all, option) => all.flatMap(head => choicesOf(option, family).map(choice => [...head, choice])), [
      [],
    ] as string[][]);
  return heads.map(head => {
    const options = [...head, ...matches, targetText(spec, family)].filter(Boolean).join(' ');
    return {...compile(options, 0), packets: undefined, place, text};
  });
}

function checkTarget({target}: Spec, table: Table, {words: [tool]}: Change): void {
  if (!target) return;
  const {name, options, verb} = target;
  const chain = table.chains.get(name);
  const extension = verb === 'j' ? TARGET_BY_NAME.get(name) : undefined;
  if (chain?.base) throw refused('no rule can jump to a built-in chain');
  if (!chain && !extension) {
    if (options.length > 0) throw unmodelled(`the target ${name}`);
    if (!table.whole) throw undumped(`a chain ${name}`, `${tool}-save`);
    throw refused(
      `table ${table.name} has no chain ${name}${orMeant(name, [...TARGET_BY_NAME.keys(), ...table.chains.keys()])}`,
    );
  }
  const stray = options.find(option => chain || OPTIONS_OF_TARGET.get(name)?.test(option.name) === false);
  if (stray) throw refused(`unknown option --${stray.name}`);
  if (extension?.tables?.includes(table.name) === false)
    throw refused(`${name} is not allowed in table ${table.name}; it needs -t ${extension.tables[0]}`);
}

function checkProtocol(spec: Spec, rule: Rule, family: Family): void {
  const protocol = protocolMatch(spec);
  const hasPorts = protocol !== undefined && !protocol.startsWith('icmp');
  for (const {name, options} of spec.matches) {
    if ([...PROTOCOL_MATCHES.values()].includes(name) && name !== protocol)
      throw refused(`-m ${name} needs -p ${name}`);
    if (name === 'multiport' && !hasPorts) throw refused('-m multiport needs -p tcp or -p udp');
    const list =
      name !== 'multiport' && options.find(option => /port$/.test(option.name) && option.value.includes(','));
    if (list) throw refused(`--${list.name} takes one port or range; a list needs -m multiport`);
  }
  for (const action of actionsOf(rule)) {
    if (action.kind === 'reject' && action.with === 'tcp-reset' && protocol !== 'tcp')
      throw refused('tcp-reset needs -p tcp');
    if (!('to' in action)) continue;
    if (action.to.port !== undefined && !protocol) throw refused('a port needs -p tcp or -p udp');
    if (action.to.address && familyOf(action.to.address) !== family)
      throw refused(`${action.to.address} is no IPv${family} address`);
  }
}

const limitsOf = ({text}: Rule): Limit[] =>
  [...text.matchAll(/ -[mj] (\w+)/g)].flatMap(([, name]): Limit[] => {
    const hooks = HOOKS_OF.get(name);
    return hooks ? [[name, hooks]] : [];
  });

/** Throws unless iptables would take the rule into that chain, and hopline can walk it. */
export function checkRule(spec: Spec, rule: Rule, chain: Chain, table: Table, change: Change): void {
  checkTarget(spec, table, change);
  requireModelled(rule);
  checkProtocol(spec, rule, table.families[0]);
  const device = spec.basic.find(({name}) => name === LACKS_DEVICE.get(chain.name));
  if (device) throw refused(`-${device.name} cannot be used in ${chain.name}`);
  const {ipsets} = change.node.rules;
  for (const step of rule.steps) {
    if (!('match' in step) || step.match.kind !== 'inIpset' || ipsets.has(step.match.name)) continue;
    const {name} = step.match;
    throw ipsets.size > 0
      ? refused(`there is no ipset ${name}${orMeant(name, ipsets.keys())}`)
      : undumped(`an ipset ${name}`, 'ipset save');
  }
  checkReach(rule, chain, table, limitsOf);
}

/** The matches and the target by name, where the rule's text has them. What they compile to does not tell `-j LOG` from nothing. */
function namesIn(text: string): string | undefined {
  const bare = text.replace(/"(?:[^"\\]|\\.)*"/g, '');
  if (!/(?:^| )(?:-[AIDR]|--(?:append|insert|delete|replace)) /.test(bare)) return undefined;
  const matches = [...bare.matchAll(/ (?:-m|--match) (\S+)/g)].map(([, name]) => name);
  return [...matches.filter(name => !/^(?:tcp|udp|sctp|dccp|icmp)/.test(name)), SAVED.target(bare)].join();
}

/** Options that change no walk, such as the rate of a limit, are not compared. */
export function indexOfRule(wanted: Rule, {rules}: Chain, {caveat, backend}: Table): number {
  const sight = caveat && backend !== 'nftables' ? 'no interfaces' : 'all';
  const names = namesIn(wanted.text);
  const alike = rules.filter(
    rule =>
      rule.comment === wanted.comment &&
      signatureOf(rule, sight) === signatureOf(wanted, sight) &&
      (namesIn(rule.text) ?? names) === names,
  );
  if (sight !== 'all' && alike.length > 1)
    throw undumped('the interfaces that tell these rules apart', 'iptables-save');
  return rules.indexOf(alike[0]);
}
