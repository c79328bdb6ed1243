// Advice on Cilium's agent, and on the dumps that it gives.

import {runsCilium} from '../../model/cilium/role.ts';
import type {CiliumState} from '../../model/cilium/state.ts';
import type {NodeState} from '../../model/node.ts';
import {type Command, quoted, sh} from '../advice/command.ts';

/** Each with how to tell that the input has it. */
export const AGENT_DUMPS = {
  status: [sh`cilium-dbg status --verbose`, ({status, config}) => status.size + config.size > 0],
  lb: [sh`cilium-dbg bpf lb list`, ({lb}) => lb],
  ipcache: [sh`cilium-dbg bpf ipcache list`, ({ipcache}) => ipcache],
  endpoints: [sh`cilium-dbg bpf endpoint list`, ({endpointsKnown, localAddresses}) => endpointsKnown || localAddresses],
  policy: [sh`cilium-dbg bpf policy get --all -n`, ({policies}) => policies.size > 0],
} as const satisfies Record<string, readonly [Command, (cilium: CiliumState) => unknown]>;

/** The commands for what a node that runs Cilium lacks. */
export const lackingMaps = (node: NodeState): Command[] =>
  runsCilium(node)
    ? Object.values(AGENT_DUMPS).flatMap(([command, isIn]) => (node.cilium && isIn(node.cilium) ? [] : command))
    : [];

export const SHOW_CT = sh`cilium-dbg bpf ct list global`;

export const inAgent = (node: string): string => `in the pod of Cilium's agent on ${quoted(node)}`;

export const watchDrops = (node: string): string =>
  `${sh`cilium-dbg monitor --type drop`} ${inAgent(node)} names the reason of each drop while you try again.`;

export const restartAgent = (node: string): string =>
  `If a second look shows the same, read the log of Cilium's agent on ${quoted(node)} and restart its pod. The maps and most open connections stay meanwhile, but no pod starts there, and traffic that a DNS or HTTP policy sends through its proxies may stop.`;
