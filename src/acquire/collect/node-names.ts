import {isIP} from 'node:net';
import {readDumps} from '../../dumps/read-dumps.ts';
import type {KubeNode} from '../../model/cluster.ts';
import {emptyNode, type NodeState} from '../../model/node.ts';
import {folderName} from './store.ts';

/** What the lines of `ip -d addr` tell of a machine that has no name yet. */
export function stateOf(addresses: readonly string[]): NodeState {
  const state = emptyNode('');
  readDumps(state, [{file: 'ip -d addr', firstLine: 1, lines: addresses}]);
  return state;
}

/** The Kubernetes node that has one of this machine's addresses. */
export function kubeNodeOf(state: NodeState, nodes: readonly KubeNode[]): KubeNode | undefined {
  const devices = [...state.interfaces.values()].filter(device => device.kind !== 'dummy');
  const own = new Set(devices.flatMap(device => device.addresses.map(({prefix}) => prefix.address)));
  return nodes.find(node => node.addresses.some(address => own.has(address)));
}

/** What the user called the node, unless that was an address. Adds the result to `taken`. */
export function nameNode(target: string, hostName: string, taken: Set<string>): string {
  const host = target.replace(/^ssh:\/\/|^.*@/, '');
  const base = folderName(isIP(host) && hostName && hostName !== 'localhost' ? hostName : host);
  let name = base;
  for (let number = 2; taken.has(name); number++) name = `${base}-${number}`;
  taken.add(name);
  return name;
}
