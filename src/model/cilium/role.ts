// What Cilium does on a node, as far as that decides what else is worth looking at.

import type {NodeState} from '../node.ts';
import {modeOf} from './mode.ts';

export const runsCilium = ({cilium, interfaces}: NodeState): boolean => !!cilium || interfaces.has('cilium_host');

/** Its maps serve every address of a Service, so rules of kube-proxy are never met. */
export const replacesKubeProxy = ({cilium}: NodeState): boolean =>
  !!cilium && (modeOf(cilium).nodePort?.value ?? !!cilium.lb?.all.some(({flags}) => flags.includes('NodePort')));

/** Pods' packets pass neither netfilter nor the host's routing. */
export const bypassesStack = ({cilium}: NodeState): boolean => !!cilium && modeOf(cilium).hostRouting?.value === 'bpf';
