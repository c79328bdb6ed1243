import {type Address, addressAt, addressValue, familyOf, PORT_OF, type Side} from '../../base/address.ts';
import {hasPorts, isIcmp} from '../../base/protocols.ts';
import {selectAddress} from '../../model/addresses.ts';
import type {NatAction, NatTo} from '../../model/rule.ts';
import {assume, drop, type Run, record, testsClientPort} from '../engine/run.ts';
import {translateAgain, vetDestination, withAddress} from '../engine/translate.ts';
import {findService} from '../ipvs/ipvs.ts';
import {sideOf} from '../steps.ts';
import type {AddressChoice, NatStep, RuleStep} from '../walk.ts';
import {bindingsOf, isReply, statusOf} from './ct-view.ts';

type Choice = {readonly address: Address | undefined; readonly choice?: AddressChoice};

export const sideAt = ({hook}: Run): Side => (hook === 'PREROUTING' || hook === 'OUTPUT' ? 'dst' : 'src');

function masqueradeAddress({node, way, header, oif}: Run): Choice {
  const chosen = selectAddress(node, oif, header.dst, way.via);
  const instead = chosen && chosen.device !== oif ? oif : undefined;
  return {address: chosen?.address, choice: {from: 'device', device: chosen?.device ?? oif, instead}};
}

function redirectAddress({node, hook, header, iif}: Run): Choice {
  const family = familyOf(header.dst);
  if (hook === 'OUTPUT') return {address: family === 4 ? '127.0.0.1' : '::1'};
  const own = node.interfaces.get(iif ?? '')?.addresses.filter(({prefix}) => familyOf(prefix.address) === family);
  const first = family === 6 ? (own?.find(({scope}) => scope === 'global') ?? own?.[0]) : own?.[0];
  return {address: first?.prefix.address, choice: {from: 'device', device: iif}};
}

function chooseAddress(run: Run, action: NatAction, now: Address): Choice {
  const {kind, to} = action;
  if (kind === 'MASQUERADE') return masqueradeAddress(run);
  if (kind === 'REDIRECT') return redirectAddress(run);
  const {address = now, lastAddress = address} = to;
  if (lastAddress === address) return {address};
  const value = addressValue(now);
  if (to.keepsHost) {
    const hostBits = addressValue(lastAddress) - addressValue(address);
    return {
      address: value < 0n ? undefined : addressAt(addressValue(address) | (value & hostBits)),
      choice: {from: 'network'},
    };
  }
  if (kind === 'SNAT' && addressValue(address) <= value && value <= addressValue(lastAddress)) return {address: now};
  assume(run, {about: 'first-of-range', action});
  return {address};
}

function choosePort({port, lastPort = port}: NatTo, random: boolean, now: number | null): number | null {
  if (port === undefined || lastPort === undefined) return random ? null : now;
  if (port === lastPort) return port;
  return !random && now !== null && port <= now && now <= lastPort ? now : null;
}

/** Makes the connection's binding for one end. A binding that changes nothing leaves no step. */
export function bind(run: Run, action: NatAction, via: readonly RuleStep[], markedBy: readonly RuleStep[]): void {
  const side = sideAt(run);
  const before = run.header;
  const {to, randomPort} = action;
  const {address, choice} = chooseAddress(run, action, before[side]);
  const ported = hasPorts(before.protocol);
  // A destination port is drawn only from a range that the rule gives.
  const drawsPort = randomPort && (side === 'src' || to.port !== undefined);
  // The identifier of a ping stands in for a port, at either end.
  const drawsIdentifier = isIcmp(before.protocol) && (randomPort || to.port !== undefined);
  const port = ported ? choosePort(to, drawsPort, before[PORT_OF[side]]) : before[PORT_OF[side]];
  const ports = ported && to.port !== undefined && to.lastPort ? {from: to.port, to: to.lastPort} : undefined;
  if (ports && side === 'src') testsClientPort(run, [ports.from, ports.to + 1]);
  const after = withAddress(before, side, address ?? before[side], port);
  const changed =
    address !== before[side] || port !== before[PORT_OF[side]] || (ported && drawsPort) || drawsIdentifier;
  const [{status, done}, bit] = [run.connection, statusOf(side)];
  run.header = after;
  run.connection = {...run.connection, translated: after, status: changed ? status | bit : status, done: done | bit};
  if (!changed) return;
  const lastAddress = to.keepsHost ? undefined : to.lastAddress;
  const addressKnown = address !== undefined;
  if (!addressKnown) assume(run, {about: 'unknown-address', action: action.kind, choice});
  record(run, {
    kind: 'nat',
    hook: run.hook,
    type: action.kind !== 'NETMAP' ? action.kind : side === 'dst' ? 'DNAT' : 'SNAT',
    by: 'rule',
    before,
    after,
    addressKnown,
    ports: ports && ports.from !== ports.to ? ports : undefined,
    lastAddress,
    place: via[via.length - 1].rule.place,
    via,
    markedBy,
    choice,
  });
  // IPVS may still take it further.
  if (side === 'dst' && addressKnown && !lastAddress && !findService(run)) vetDestination(run);
}

/** Drops a later packet that leaves by another interface than the one whose address MASQUERADE took. */
function leavesMasquerade(run: Run, of: NatStep): boolean {
  if (of.type !== 'MASQUERADE' || isReply(run.connection) || run.inner) return false;
  const steps = run.connection.flow?.opening?.steps ?? [];
  const way = steps.slice(0, steps.indexOf(of)).findLast(step => step.kind === 'route' || step.kind === 'bridge');
  const first = way?.kind === 'bridge' ? way.bridge : way?.local ? 'lo' : way?.device;
  if (!first || !run.oif || first === run.oif) return false;
  drop(run, 'masquerade-moved', {evidence: [of.place], first, now: run.oif});
  return true;
}

/** Applies a binding of the first packet to a later one, or backwards to a reply. */
export function rebind(run: Run, of: NatStep): void {
  if (!leavesMasquerade(run, of)) translateAgain(run, of);
}

/** The rule's binding that conntrack applies to a later packet at this hook. */
export function bindingAt(run: Run): NatStep | undefined {
  const reply = isReply(run.connection);
  return bindingsOf(run.connection.flow).find(step => step.by === 'rule' && (sideOf(step) === sideAt(run)) !== reply);
}
