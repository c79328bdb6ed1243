// net/xfrm/xfrm_policy.c: which policy takes a packet on its way out, and whether one admits it on its way in.

import {familyOf, sameEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {
  type Association,
  associationOf,
  cipherOfDevice,
  IKE_PORTS,
  policyFor,
  stateFor,
  templateOf,
  type XfrmPolicy,
} from '../../model/ciphers.ts';
import {deviceSetting} from '../../model/devices.ts';
import {Facing, facingOf} from '../../model/topology/topology.ts';
import {drop, guessOnce, leaveOpen, type Run, record, type Way} from '../engine/run.ts';
import type {DataPlane} from '../engine/stages.ts';
import {devicesOf, lookUp} from '../linux/routing.ts';
import type {Header} from '../walk.ts';

/** What IPsec has done with a packet on this node, and is going to. */
export type Ipsec = {
  /** Before any NAT, which is how policies for the way in see it. */
  readonly received?: Header;
  /** The state that it came by, or whether it came by any; undefined where nothing tells. */
  readonly cameBy?: Partial<Association> | boolean;
  /** The policy that has taken it, and the way that it would go without. */
  readonly bundle?: {readonly policy: XfrmPolicy; readonly plainWay: Way};
  /** As it was when the policies were last asked. */
  readonly asked?: Header;
};

/** Undefined if a device has an ID and no dump shows it. */
export function interfaceIdOf({node}: Run, device: string | undefined): number | undefined {
  const own = node.interfaces.get(device ?? '');
  return own?.kind === 'xfrm' ? own.interfaceId : 0;
}

const isSwitchedOff = ({node, header}: Run, device: string | undefined, name: string): boolean =>
  deviceSetting(node, device, name, familyOf(header.dst))?.value === '1';

/** An IKE daemon gives its sockets policies of their own. */
const isIke = ({protocol, sport, dport}: Header): boolean =>
  protocol === Proto.Udp && IKE_PORTS.includes(sport ?? 0) && IKE_PORTS.includes(dport ?? 0);

/** Drops the packet and returns false if a policy blocks it. From here on, rules see the outer packet's interface. */
export function askPolicies(run: Run): boolean {
  const {node, header, mark, ipsec} = run;
  if (!node.xfrmPolicies || run.inner?.envelope.kind === 'esp') return true;
  const way = ipsec.bundle?.plainWay ?? run.way;
  const isExempt = way.local || isSwitchedOff(run, way.device, 'disable_xfrm') || (run.iif === '' && isIke(header));
  const policy = isExempt ? undefined : policyFor(node, 'out', header, {mark, device: way.device});
  const wanted = associationOf(policy, header);
  run.way = way;
  run.ipsec = {...ipsec, asked: header, bundle: policy && wanted && {policy, plainWay: way}};
  if (wanted && wanted.dst !== header.dst) {
    const outer = {...header, ...wanted, sport: null, dport: null};
    const outputMark = stateFor(node, wanted, 0, mark)?.outputMark?.value ?? 0;
    const [device] = devicesOf(lookUp(run, {header: outer, mark: outputMark, iif: 'lo'}));
    run.way = {...way, device: device ?? way.device};
  }
  if (policy?.blocks && !node.xfrmPolicies.whole) leaveOpen(run, {about: 'policies-listed'});
  if (policy?.blocks) drop(run, 'ipsec-policy', {evidence: [policy.place], flaw: 'blocks'});
  return !policy?.blocks;
}

/** nf_nat_proto.c asks again once NAT has changed the source. */
function askAfterNat(run: Run): void {
  const {asked, bundle} = run.ipsec;
  if (!asked || sameEnd('src', asked, run.header) || !askPolicies(run)) return;
  if (bundle && !run.ipsec.bundle) record(run, {kind: 'bypass', policy: bundle.policy, before: asked});
}

const AFTER_SOURCE_NAT = 100.5;

export const xfrm: DataPlane = {
  stages: node => (node.xfrmPolicies ? [{at: 'POSTROUTING', priority: AFTER_SOURCE_NAT, act: askAfterNat}] : []),
};

function policyOnWayIn(run: Run, direction: 'in' | 'fwd'): XfrmPolicy | undefined {
  const {node, ipsec, header, mark, iif} = run;
  return policyFor(node, direction, ipsec.received ?? header, {mark, interfaceId: interfaceIdOf(run, iif)});
}

/** Undefined where nothing at all tells. A capture shows a decrypted packet just as one that came in clear. */
function cameBy(run: Run): Partial<Association> | false | (() => Partial<Association> | false) {
  const {node, ipsec, iif} = run;
  if (typeof ipsec.cameBy === 'object') return ipsec.cameBy;
  if (iif === '' || iif === 'lo' || !ipsec.received) return false;
  const policy = policyOnWayIn(run, 'in') ?? policyOnWayIn(run, 'fwd');
  const wanted = associationOf(policy, ipsec.received);
  if (ipsec.cameBy || cipherOfDevice(node, iif) === 'esp') return wanted ?? {};
  const isFromInside = iif !== undefined && facingOf(node, iif) !== Facing.Network;
  // Transport mode needs no policy on the way in.
  const {src} = ipsec.received;
  const mayCome = wanted || node.xfrmStates?.all.some(state => state.mode === 'transport' && state.src === src);
  if (ipsec.cameBy === false || isFromInside || (!mayCome && node.xfrmPolicies?.whole)) return false;
  const premise = {about: 'ipsec-carries', direction: 'in', isWanted: !!wanted} as const;
  return () => guessOnce(run, premise, {key: `ipsec in ${!!run.inner}`, usually: !!wanted}) && (wanted ?? {});
}

function leavesBy(run: Run): ReturnType<typeof cameBy> {
  const {node, ipsec, header, mark, way} = run;
  const wanted = associationOf(ipsec.bundle?.policy, header);
  if (wanted) return stateFor(node, wanted, 0, mark) ?? wanted;
  if (node.xfrmPolicies?.whole || way.local || run.inner?.envelope.kind === 'esp') return false;
  const premise = {about: 'ipsec-carries', direction: 'out', isWanted: false} as const;
  return () => guessOnce(run, premise, {key: `ipsec out ${!!run.inner}`, usually: !!run.options.leavesInEsp}) && {};
}

/** For the matches of rules: something of the state that carries the packet, which is `none` if none does. */
export function ofCarrier<Value, None>(
  run: Run,
  direction: 'in' | 'out',
  read: (carrier: Partial<Association>) => Value,
  none: None,
): Value | None | (() => Value | None) {
  const carrier = direction === 'in' ? cameBy(run) : leavesBy(run);
  const judge = (found: Partial<Association> | false): Value | None => (found ? read(found) : none);
  return typeof carrier === 'function' ? () => judge(carrier()) : judge(carrier);
}

/** __xfrm_policy_check. Drops the packet and returns false unless it came the way that its policy asks for. */
export function passesPolicies(run: Run, direction: 'in' | 'fwd'): boolean {
  const {node, iif, header} = run;
  const policies = node.xfrmPolicies;
  const isExempt = iif === 'lo' || isSwitchedOff(run, iif, 'disable_policy') || (direction === 'in' && isIke(header));
  if (!policies || isExempt || interfaceIdOf(run, iif) === undefined) return true;
  // A vti device lends its key to the packet as a mark, which is not followed.
  if (node.interfaces.get(iif ?? '')?.kind?.startsWith('vti')) return true;
  const policy = policyOnWayIn(run, direction);
  const template = templateOf(policy);
  const flaw = policy?.blocks ? 'blocks' : flawOf(run, template);
  if (!flaw) return true;
  if (!policies.whole) leaveOpen(run, {about: 'policies-listed'});
  drop(run, 'ipsec-policy', {evidence: policy ? [policy.place] : [], flaw});
  return false;
}

function flawOf(run: Run, template: ReturnType<typeof templateOf>): 'clear' | 'unasked' | 'other' | undefined {
  const known = typeof run.ipsec.cameBy === 'object' ? run.ipsec.cameBy : undefined;
  if (!template) return known?.mode === 'tunnel' ? 'unasked' : undefined;
  if (template.optional) return undefined;
  const carrier = cameBy(run);
  if (!(typeof carrier === 'function' ? carrier() : carrier)) return 'clear';
  return template.reqid && known?.reqid !== undefined && known.reqid !== template.reqid ? 'other' : undefined;
}
