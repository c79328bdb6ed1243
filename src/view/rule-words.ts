// What a rule tested and did, in an operator's words.

import {addressAt, formatEnd, formatEndpoint, formatPrefix, type Prefix} from '../base/address.ts';
import {distinctPlaces} from '../base/problem.ts';
import {protocolName} from '../base/protocols.ts';
import {percent} from '../base/words.ts';
import {placesOf, sideOf} from '../dataplane/steps.ts';
import type {AddressChoice, Done, NatStep, Reason, RuleStep} from '../dataplane/walk.ts';
import {serviceLabel} from '../findings/claims.ts';
import {CtState, type Field, type Value, type Verdict} from '../model/rule.ts';
import {covers} from '../model/value-set.ts';
import {bpfDetail} from './cilium/steps.ts';
import type {Translation} from './finding.ts';

const NAMES: Partial<Record<Field, string>> = {
  saddr: 'source',
  daddr: 'destination',
  sport: 'source port',
  dport: 'port',
  protocol: 'protocol',
  iif: 'input interface',
  oif: 'output interface',
  ctOriginalSaddr: 'original source',
  ctOriginalDaddr: 'original destination',
  ctOriginalSport: 'original source port',
  ctOriginalDport: 'original port',
  mark: 'mark',
  ctMark: 'connection mark',
};

const STATES = [
  [CtState.Invalid, 'INVALID'],
  [CtState.New, 'NEW'],
  [CtState.Established, 'ESTABLISHED'],
  [CtState.Related, 'RELATED'],
  [CtState.Untracked, 'UNTRACKED'],
  [CtState.Dnat, 'DNAT'],
  [CtState.Snat, 'SNAT'],
] as const;

export const hex = (value: number): string => `0x${value.toString(16)}`;
export const mapName = (name: string): string => (name && !name.startsWith('{') ? `the map ${name}` : 'the map');

function show(field: Field, value: Value): string {
  if (typeof value === 'string') return value || 'none';
  if (typeof value === 'number') {
    if (field === 'protocol') return protocolName(value);
    return field === 'mark' || field === 'ctMark' ? hex(value) : String(value);
  }
  if ('from' in value) return `${value.from}-${value.to}`;
  if ('startsWith' in value) return `${value.startsWith}*`;
  return 'length' in value ? formatPrefix(value as Prefix) : `${addressAt(value.low)}-${addressAt(value.high)}`;
}

const stateText = (state: number): string =>
  `the connection is ${STATES.flatMap(([bit, name]) => (state & bit ? name : [])).join(', ')}`;

function valueText({field, actual, header, match: {values}}: Reason & {kind: 'value'}): string | undefined {
  if (typeof actual !== 'string' && typeof actual !== 'number') return undefined;
  if (field === 'ctState') return stateText(Number(actual));
  if (field === 'ctDirection') return `it goes ${actual === 0 ? 'to the server' : 'back to the client'}`;
  if (field === 'saddrType' || field === 'daddrType')
    return `${field === 'saddrType' ? `source ${header.src}` : `destination ${header.dst}`} is ${actual === 'unicast' ? 'not local' : actual}`;
  const [name, shown, hit] = [NAMES[field], show(field, actual), values.find(value => covers(value, actual))];
  if (!name) return undefined;
  if (field === 'mark' || field === 'ctMark' || hit === actual) return `${name} is ${shown}`;
  if (hit !== undefined) return `${name} ${shown} is in ${show(field, hit)}`;
  const list =
    values
      .slice(0, 4)
      .map(value => show(field, value))
      .join(', ') + (values.length > 4 ? ', …' : '');
  return `${name} ${shown} is ${values.some(value => typeof value === 'object' && !('startsWith' in value)) ? 'outside' : 'not'} ${list}`;
}

function lookupText({table, name, key, values, isIn, entry}: Reason & {kind: 'lookup'}): string {
  const only = key.length === 1 ? key[0] : undefined;
  if (only && 'modulus' in only && entry) return `drawn, 1 of ${only.modulus}`;
  if (only && 'field' in only && only.field === 'ctState' && typeof values[0] === 'number' && isIn)
    return stateText(values[0]);
  const parts = key.map((operand, index) =>
    'field' in operand ? show(operand.field, values[index] ?? '?') : `the draw ${values[index]}`,
  );
  const subject = only && 'field' in only ? `${NAMES[only.field] ?? only.field} ${parts[0]}` : parts.join(' ');
  return `${subject} is ${isIn ? '' : 'not '}in ${table === 'map' ? mapName(name) : `the set ${name}`}${isIn && !entry ? ' (assumed)' : ''}`;
}

/** Undefined where there is no more to say than the match itself. */
function reasonText(reason: Reason): string | undefined {
  if (reason.kind !== 'match') return reason.kind === 'value' ? valueText(reason) : lookupText(reason);
  const {match, holds, assumed} = reason;
  if (match.kind === 'chance')
    return `${holds ? 'drawn' : 'not drawn'}, at ${percent(match.negated ? 1 - match.probability : match.probability)}`;
  return assumed ? `${holds ? '' : 'fails '}${match.text} (assumed)` : undefined;
}

/** Why the rule matched, or did not. */
export const becauseOf = ({reasons, leadsToUnseen, failed}: RuleStep): string[] => [
  ...reasons.flatMap(
    reason =>
      reasonText(reason) ??
      (failed || reason.kind === 'lookup' ? [] : `${reason.holds ? '' : 'fails '}${reason.match.text}`),
  ),
  ...(leadsToUnseen ? ['the chain is in no dump'] : []),
];

export function verdictText(verdict: Verdict): string {
  if ('chain' in verdict) return `${verdict.kind} ${verdict.chain}`;
  const name = verdict.kind.toUpperCase();
  if (verdict.kind === 'reject') return `${name} with ${verdict.with}`;
  if (!('to' in verdict)) return name;
  const {address, port} = verdict.to;
  if (address) return `${name} to ${formatEndpoint(address, port ?? null)}`;
  return port === undefined ? name : `${name} to port ${port}`;
}

function effectText({effect, value}: Done): string {
  switch (effect.kind) {
    case 'mark':
      return `${NAMES[effect.target]} ${hex(value ?? 0)}`;
    case 'notrack':
      return 'NOTRACK';
    case 'zone':
      return `conntrack zone ${effect.id}`;
    case 'ttl':
      return `TTL ${value ?? `${effect.value < 0 ? '' : '+'}${effect.value}`}`;
    case 'tos':
      return `TOS ${hex(value ?? 0)}`;
    case 'tproxy':
      return `TPROXY to port ${value}`;
    case 'changeSet':
      return `${effect.adds ? 'add to' : 'delete from'} the set ${effect.name}`;
    default:
      return effect.kind === 'aside' ? effect.does : 'unknown';
  }
}

export const actionsOf = ({effects, verdict}: RuleStep): string =>
  [...effects.map(effectText), ...(verdict ? [verdictText(verdict)] : [])].join(', ') || 'counted or logged';

export const choiceText = (choice: AddressChoice): string =>
  choice.from === 'network'
    ? 'the same host in the other network'
    : `the address of ${choice.device ?? 'the interface'}${choice.instead ? `, as ${choice.instead} has none` : ''}`;

/** How NAT came by its address, if the rule does not give it. */
export function natDetail({choice, service, turn, bpf}: NatStep): string | undefined {
  if (bpf) return bpfDetail(bpf);
  if (!service || !turn) return choice && choiceText(choice);
  return `${serviceLabel(service)}, ${service.scheduler}, ${turn.join(' of ')}`;
}

export function translationOf(node: string, step: NatStep): Translation {
  const side = sideOf(step);
  return {
    kind: step.type,
    node,
    from: formatEnd(step.before, side),
    to: formatEnd(step.addressKnown ? step.after : {...step.after, [side]: ''}, side),
    rule: {file: step.place.file, line: step.place.line},
    path: step.path ? distinctPlaces(step.path) : placesOf([step.markedBy, step.via]),
  };
}
