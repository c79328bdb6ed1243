// net/xfrm: xfrm_output.c, xfrm_input.c and xfrm_interface_core.c.

import {distinctPlaces} from '../../base/problem.ts';
import {Proto} from '../../base/protocols.ts';
import {associationOf, policyFor, sealedSize, stateFor, type XfrmPolicy} from '../../model/ciphers.ts';
import {assume, drop, guessOnce, leaveOpen, plan, type Run} from '../engine/run.ts';
import {prerouting, receive} from '../linux/receive.ts';
import {routeOutput, sourceFor} from '../linux/routing.ts';
import {leaveBy, output} from '../linux/send.ts';
import type {Envelope, Header} from '../walk.ts';
import {outerLength, seal, trackCarrier, unseal} from './carrier.ts';
import {interfaceIdOf} from './policies.ts';

/** States come and go with every rekeying, and a policy may have IKE make one when the first packet needs it. */
function lacksState(run: Run, peer: string): boolean {
  const isListed = run.node.xfrmStates?.whole;
  return !!isListed && guessOnce(run, {about: 'no-xfrm-state', peer}, {key: 'xfrm state', usually: true});
}

/** After POSTROUTING. The outer packet keeps the mark, but only its state's output mark chooses its route. */
export function sendByEsp(run: Run, policy: XfrmPolicy, device?: string): void {
  const {node, header} = run;
  const wanted = associationOf(policy, header);
  if (!wanted) return;
  const state = stateFor(node, wanted, policy.interfaceId, run.mark);
  if (!state && lacksState(run, wanted.dst)) {
    drop(run, 'ipsec-state', {evidence: [policy.place], peer: wanted.dst, direction: 'out'});
    return;
  }
  if (!state) leaveOpen(run, {about: 'bare-esp'});
  const {src, dst, mode, spi} = state ?? wanted;
  const protocol = state?.ports ? Proto.Udp : wanted.protocol;
  const covered = header.length && (mode === 'transport' ? header.length - outerLength(0, 0, dst) : header.length);
  const length = covered && outerLength(sealedSize('esp', covered, state)[1], protocol, dst);
  const outer: Header = {protocol, src, dst, sport: null, dport: null, ...state?.ports, ttl: 64, length};
  seal(run, {kind: 'esp', outer, spi, mode}, device, distinctPlaces([state?.place, policy.place]));
  const {value = 0, mask = 0} = state?.outputMark ?? {};
  const mark = ((run.mark & ~mask) | (value & mask)) >>> 0;
  run.mark = mask ? mark : 0;
  if (!routeOutput(run)) return;
  run.mark = mark;
  if (!src) run.header = {...outer, src: sourceFor(run)};
  plan(run, trackCarrier, output);
}

/** An xfrm interface asks the policies with its own ID, and sends nothing in clear. */
export function sendByInterface(run: Run, device: string): void {
  const {node, header, mark} = run;
  const interfaceId = interfaceIdOf(run, device);
  const policy = interfaceId ? policyFor(node, 'out', header, {mark, interfaceId}) : undefined;
  if (policy && associationOf(policy, header)) sendByEsp(run, policy, device);
  else if (interfaceId && node.xfrmPolicies?.whole) {
    const evidence = distinctPlaces([policy?.place, run.way.route?.place, node.interfaces.get(device)?.place]);
    drop(run, 'ipsec-policy', {evidence, flaw: policy?.blocks ? 'blocks' : 'none', device});
  } else {
    assume(run, {about: 'end-of-model', device, kind: node.interfaces.get(device)?.kind ?? 'xfrm'});
    leaveBy(run, device);
  }
}

/** In tunnel mode the packet comes in once more by the same device, where a capture sees it. In transport mode none does. */
export function receiveByEsp(run: Run, {spi, mode}: Envelope): void {
  const {node, header, iif} = run;
  const own = node.xfrmStates?.all.filter(({dst}) => dst === header.dst) ?? [];
  // Two dumps may be from either side of a rekeying, after which another state has taken the place of that SPI's.
  const exact = own.find(state => state.spi === spi);
  const state = exact ?? own.find(({src}) => src === header.src);
  if (!state && lacksState(run, header.src)) {
    drop(run, 'ipsec-state', {peer: header.src, direction: 'in'});
    return;
  }
  const {interfaceId, outputMark} = state ?? {};
  const device = interfaceId ? [...node.interfaces.values()].find(each => each.interfaceId === interfaceId) : undefined;
  unseal(run, device?.name, distinctPlaces([state?.place]));
  if (outputMark) run.mark = ((run.mark & ~outputMark.mask) | (outputMark.value & outputMark.mask)) >>> 0;
  const cameBy = exact ?? {src: header.src, dst: header.dst, mode};
  if (interfaceId && !device) {
    assume(run, {about: 'end-of-model', device: `The interface with if_id ${interfaceId}`, kind: 'xfrm'});
    run.ending = {kind: 'sent'};
  } else if (mode === 'transport' && !device) {
    run.ipsec = {received: run.header, cameBy};
    prerouting(run);
  } else receive(run, device?.name ?? iif, cameBy);
}
