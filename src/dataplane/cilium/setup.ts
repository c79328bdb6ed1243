// How the node's Cilium is set up. What no dump shows is guessed, so that captures can correct it.

import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import {endpointBehind} from '../../model/cilium/lookup.ts';
import {type CiliumMode, modeOf} from '../../model/cilium/mode.ts';
import type {CiliumState} from '../../model/cilium/state.ts';
import {type Feature, unmodelledOf} from '../../model/cilium/unmodelled.ts';
import type {NodeState} from '../../model/node.ts';
import {guessOnce, type Run} from '../engine/run.ts';
import {meet} from '../opaque.ts';
import type {CiliumPremises, Switch} from './facts.ts';

export const HOST_DEVICE = 'cilium_host';
/** The other end of that veth. */
export const HOST_PEER = 'cilium_net';
/** Stands for a pod's device whose name no dump shows. */
export const SOME_POD_DEVICE = 'lxc*';

const TUNNEL_KINDS = ['vxlan', 'geneve'] as const;
export type TunnelKind = (typeof TUNNEL_KINDS)[number];

export const tunnelDevice = (kind: TunnelKind): string => `cilium_${kind}`;

/** The plane has stages only on a node that has this state. */
export const ciliumOf = ({node}: Pick<Run, 'node'>): CiliumState => node.cilium as CiliumState;

export const modeAt = (run: Pick<Run, 'node'>): CiliumMode => modeOf(ciliumOf(run));

/** The line which shows that the agent is older than that minor version of 1. */
export function olderThan(run: Run, minor: number): Place | undefined {
  const {version} = modeAt(run);
  return Number(/^1\.(\d+)/.exec(version?.value ?? '')?.[1]) < minor ? version?.place : undefined;
}

export const isPodDevice = (cilium: CiliumState, device: string): boolean =>
  device.startsWith('lxc') || (device !== HOST_DEVICE && endpointBehind(cilium, device) !== undefined);

export const isTunnelDevice = (device: string | undefined): boolean =>
  TUNNEL_KINDS.some(kind => device === tunnelDevice(kind));

/** Whether a device that is no pod's and no tunnel has the programs for the network. An unnamed one is taken to. */
export function isNetworkDevice(node: NodeState, device: string | undefined): boolean {
  if (device === undefined || device.startsWith('cilium_wg')) return true;
  const listed = modeAt({node}).devices?.value;
  return (
    listed?.includes(device) ??
    !(device === 'lo' || device.startsWith('cilium_') || node.interfaces.get(device)?.master)
  );
}

const tunnelDeviceOf = ({interfaces}: NodeState): TunnelKind | undefined =>
  TUNNEL_KINDS.find(kind => interfaces.has(tunnelDevice(kind)));

export function tunnelKindOf(node: NodeState): TunnelKind {
  const routing = modeAt({node}).routing?.value;
  return routing && routing !== 'native' ? routing : (tunnelDeviceOf(node) ?? 'vxlan');
}

const hasFlag = memo((cilium: CiliumState) => new Set((cilium.lb ?? cilium.services)?.all.flatMap(({flags}) => flags)));

const is = <Value>(shown: {readonly value: Value} | undefined, ...values: Value[]): boolean | undefined =>
  shown && values.includes(shown.value);

const masqueradesPods = memo(({nat}: CiliumState) =>
  (nat?.all ?? []).some(({kind, tuple, to}) => kind === 'OUT' && tuple.src !== to.address),
);

/** What the dumps show of each switch. */
const SHOWN: Readonly<Record<Switch, (mode: CiliumMode, node: NodeState) => boolean | undefined>> = {
  tunnel: ({routing}, node) =>
    is(routing, ...TUNNEL_KINDS) ?? (node.allAddressesKnown && !tunnelDeviceOf(node) ? false : undefined),
  'bpf-host-routing': ({hostRouting, masquerade}) =>
    is(hostRouting, 'bpf') ?? (is(masquerade, 'iptables') ? false : undefined),
  'bpf-masquerade': ({masquerade}) => is(masquerade, 'bpf'),
  'node-port': ({nodePort}) => nodePort?.value,
  'socket-lb': ({socketLb}) => is(socketLb, 'full', 'host'),
  'pod-socket-lb': ({socketLb}) => is(socketLb, 'full'),
  'direct-return': ({lbMode}) => is(lbMode, 'dsr', 'hybrid'),
};

/** Otherwise each is taken to be off, as in the Helm chart, unless the maps suggest that it is on. */
function isUsuallyOn(node: NodeState, setting: Switch): boolean {
  const cilium = ciliumOf({node});
  switch (setting) {
    case 'tunnel':
      return !!tunnelDeviceOf(node) || !!cilium.tunnels || !node.routes;
    case 'node-port':
    case 'socket-lb':
    case 'pod-socket-lb':
      return hasFlag(cilium).has('NodePort');
    case 'bpf-masquerade':
    case 'bpf-host-routing':
      return is(modeOf(cilium).masquerade, 'bpf') ?? masqueradesPods(cilium);
    case 'direct-return':
      return false;
  }
}

/** Undefined if no dump tells. */
export const isShownOn = (node: NodeState, setting: Switch): boolean | undefined =>
  SHOWN[setting](modeAt({node}), node);

export const isLikelyOn = (node: NodeState, setting: Switch): boolean =>
  isShownOn(node, setting) ?? isUsuallyOn(node, setting);

export const uses = (run: Run, setting: Switch): boolean =>
  isShownOn(run.node, setting) ??
  guessOnce(run, {about: 'cilium-mode', setting}, {key: `Cilium ${setting}`, usually: isUsuallyOn(run.node, setting)});

export const lacksMap = (run: Run, lack: CiliumPremises['cilium-map']): void =>
  meet(run, {about: 'cilium-map', ...lack});

/** The packet is one that the feature would act on, if the node has it. */
export function mayMeet(run: Run, feature: Feature): void {
  const place = unmodelledOf(run.node).get(feature);
  if (place) meet(run, {about: 'cilium-unmodelled', feature, place});
}
