// The flows that look as if they balance an address. Only a walk tells whether a packet comes to them.

import {type Address, type Endpoint, parseAddress} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../node.ts';
import type {Action, Flow, FlowBridge} from './flow.ts';

export const flowsOn = memo(({ovs}: NodeState) =>
  [...(ovs?.bridges.values() ?? [])].flatMap(bridge => bridge.flows.map(flow => ({bridge, flow}))),
);

export const mayTranslate = ({actionsText}: Flow): boolean => /\bgroup:|\bnat\(dst=/.test(actionsText);

const serverOf = (action: Action): Endpoint[] =>
  action.kind === 'ct' && action.nat?.side === 'dst' && action.nat.addresses
    ? [{address: action.nat.addresses[0], port: action.nat.ports?.[0] ?? null}]
    : [];

/** The servers that the flow, or a group that it calls, names. */
export const servedBy = ({groups}: FlowBridge, flow: Flow): Endpoint[] =>
  (mayTranslate(flow) ? flow.actions : []).flatMap(action =>
    action.kind === 'group'
      ? (groups.get(action.id)?.buckets ?? []).flatMap(({actions}) => actions.flatMap(serverOf))
      : serverOf(action),
  );

export type VirtualAddress = {
  readonly protocol: number;
  readonly address: Address;
  readonly port: number;
  readonly place: Place;
};

function virtualAddressOf({tests, matchText, place}: Flow): VirtualAddress | [] {
  const exactly = (name: string, mask: bigint): number | undefined =>
    tests.flatMap(test =>
      test.kind === 'bits' && test.field === name && test.mask === mask ? Number(test.value) : [],
    )[0];
  const address = parseAddress(/\b(?:nw|ipv6)_dst=([^,\s]+)/.exec(matchText)?.[1] ?? '');
  const [protocol, port] = [exactly('nw_proto', 0xffn), exactly('tp_dst', 0xffffn)];
  return address && protocol && port ? {protocol, address, port, place} : [];
}

/** Each once. */
export const virtualAddressesOn = memo((node: NodeState): VirtualAddress[] => {
  const all = flowsOn(node).flatMap(({flow}) => (mayTranslate(flow) ? virtualAddressOf(flow) : []));
  return [...new Map(all.map(each => [`${each.protocol} ${each.address} ${each.port}`, each])).values()];
});

/** Undefined if the node runs no Open vSwitch, or has a dump of each bridge. Empty if no dump names them. */
export function bridgesWithoutFlows({ovs, interfaces}: NodeState): string[] | undefined {
  const bridges = [...(ovs?.bridges.values() ?? [])];
  const bare = bridges.flatMap(({name, flowDump}) => (flowDump ? [] : name));
  const isInUse = [...interfaces.values()].some(({master}) => master === 'ovs-system');
  return bare.length > 0 || (isInUse && bridges.length === 0) ? bare : undefined;
}
