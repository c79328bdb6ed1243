import {type AddressRange, addressAt, familyOf} from '../../../base/address.ts';
import {Proto, protocolName} from '../../../base/protocols.ts';
import type {UfwRule} from '../../../model/firewall.ts';
import type {Field, Rule} from '../../../model/rule.ts';
import {valuesOf} from '../../../model/rule-parts.ts';
import {directionOf} from '../admit.ts';
import {on, sh} from '../command.ts';
import {type ByRules, IF_WANTED, jumpOf, matchedBefore, type Terms} from './terms.ts';

const WAYS = {
  INPUT: {traffic: 'incoming', column: 'IN', kind: []},
  FORWARD: {traffic: 'routed', column: 'FWD', kind: ['route']},
  OUTPUT: {traffic: 'outgoing', column: 'OUT', kind: []},
};

const USERS = /^ufw6?-user-(?:input|forward|output)$/;

const rangeOf = ({low, high}: AddressRange): string => {
  const address = addressAt(low);
  return `${address}/${(familyOf(address) === 4 ? 32 : 128) - (high - low).toString(2).replace(/^0$/, '').length}`;
};

function shown(rule: Rule, field: Field): string | undefined {
  return valuesOf(rule, field)
    ?.map(value => {
      if (typeof value !== 'object') return field === 'protocol' ? protocolName(Number(value)) : value;
      return 'from' in value ? `${value.from}:${value.to}` : 'low' in value ? rangeOf(value) : `${value.startsWith}+`;
    })
    .join();
}

/** As it is typed after `ufw`. */
function spelled(rule: Rule, action: string, hook: string | undefined): string {
  const part = (word: string, field: Field, otherwise?: string): string[] => {
    const value = shown(rule, field) ?? otherwise;
    return value ? [word, value] : [];
  };
  const [port, protocol] = [shown(rule, 'dport'), shown(rule, 'protocol')];
  const devices = [...part('in on', 'iif'), ...part('out on', 'oif')];
  const head = [
    ...(hook === 'FORWARD' ? ['route'] : []),
    action,
    ...(hook === 'OUTPUT' && !devices[0] ? ['out'] : devices),
  ];
  const from = [...part('from', 'saddr', shown(rule, 'sport') && 'any'), ...part('port', 'sport')];
  if (port && from.length + devices.length === 0 && !shown(rule, 'daddr'))
    return [...head, `${port}/${protocol}`].join(' ');
  return [
    ...head,
    ...part('proto', 'protocol'),
    ...from,
    ...part('to', 'daddr', port && 'any'),
    ...part('port', 'dport'),
  ].join(' ');
}

/** Its row in `ufw status`, if only one fits. */
function rowOf(rows: readonly UfwRule[], rule: Rule, actions: readonly string[], isSix: boolean): UfwRule | undefined {
  const [port, protocol, source] = (['dport', 'protocol', 'saddr'] as const).map(field => shown(rule, field));
  const fitting = rows.filter(
    ({to, action, from}) =>
      actions.includes(action) &&
      /\(v6\)|:.*:/.test(`${to} ${from.split(/\s/)[0]}`) === isSix &&
      from.split(/\s/)[0] === (source ?? 'Anywhere') &&
      (!port || to.split(' ').some(word => word === port || word === `${port}/${protocol}`)),
  );
  return fitting.length === 1 ? fitting[0] : undefined;
}

export function inUfwTerms({walk, drop, state, isAnswer}: ByRules): Terms | undefined {
  const way = WAYS[drop.hook as keyof typeof WAYS];
  if (!way) return undefined;
  const users = drop.via.findLast(({chains}) => USERS.test(chains.at(-1) ?? ''));
  const fix = (): string | undefined => {
    const direction = directionOf(walk, drop, isAnswer);
    if (!direction || direction.isAnswer || direction.port === null || direction.protocol === Proto.Sctp)
      return undefined;
    const {protocol, src, dst, port} = direction;
    const flow = ['proto', protocolName(protocol), ...(src ? ['from', src] : []), 'to', dst, 'port', port];
    const allow = ['allow', ...(drop.hook === 'OUTPUT' ? ['out'] : []), ...flow];
    // ufw will not prepend what differs from a rule only in its action.
    if (users && spelled(users.rule, 'allow', drop.hook) === [...way.kind, ...allow].join(' '))
      return `${IF_WANTED} replace that rule. ${on(walk.node, sh`ufw ${[...way.kind, ...allow]}`)} That outlasts a reboot.`;
    return `${IF_WANTED} allow it first. ${on(walk.node, sh`ufw ${[...way.kind, 'prepend', ...allow]}`)} That admits only this source to this port, past ufw's other rules, and outlasts a reboot.`;
  };
  if (users) {
    const action = /-user-limit$/.test(drop.chain) ? 'limit' : drop.answer ? 'reject' : 'deny';
    const columns = [action.toUpperCase(), `${action.toUpperCase()} ${way.column}`];
    const row = rowOf(state.ufwRules ?? [], users.rule, columns, drop.chain.startsWith('ufw6'));
    return {told: `The ufw rule "${spelled(users.rule, action, drop.hook)}" stops it.`, fix, evidence: [row?.place]};
  }
  // Without this jump, ufw is off and has left its empty chains behind, or the drop comes before the operator's rules.
  if (matchedBefore(walk, drop).some(step => USERS.test(jumpOf(step) ?? '')))
    return {
      told: `No ufw rule allows it, and ufw's default for ${way.traffic} traffic is ${drop.answer ? 'reject' : 'deny'}.`,
      fix,
    };
  if (!drop.via.some(({chains}) => /^ufw6?-before-/.test(chains.at(-1) ?? ''))) return undefined;
  const file = `/etc/ufw/before${drop.chain.startsWith('ufw6') ? 6 : ''}.rules`;
  return {
    told: `ufw stops it ahead of the rules that "ufw status" lists.`,
    fix: () =>
      `${IF_WANTED} accept it above that rule in ${file}, and reload ufw. A rule made with "ufw allow" would come too late.`,
  };
}
