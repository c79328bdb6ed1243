import {mkdirSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {ciliumDumps} from './large-cluster/cilium.js';
import {iptablesDumps} from './large-cluster/iptables.js';
import {ipvsDumps} from './large-cluster/ipvs.js';
import {networkDumps} from './large-cluster/network.js';
import {nftablesDumps} from './large-cluster/nftables.js';
import {kubectlJson, planCluster} from './large-cluster/plan.js';

const DUMPS = {iptables: iptablesDumps, nftables: nftablesDumps, ipvs: ipvsDumps, cilium: ciliumDumps};

/**
 * Writes the saved state of a healthy flannel cluster in the usual layout, with the rules that kube-proxy 1.34 writes,
 * or that of a Cilium cluster.
 * The pod `client` (10.128.0.2) is on `node1`. Service `svc-N` is on port 80, and every tenth has a node port.
 * Returns the plan: its nodes, and its Services with their addresses and endpoints.
 */
export function writeLargeCluster(folder, {mode, services = 10_000, endpoints = 5, nodes = 3}) {
  const plan = planCluster({services, endpoints, nodes});
  mkdirSync(folder, {recursive: true});
  writeFileSync(join(folder, 'kubectl.json'), kubectlJson(plan));
  for (const node of plan.nodes) {
    mkdirSync(join(folder, node.name), {recursive: true});
    const dumps = {...(mode !== 'cilium' && networkDumps(plan, node, mode === 'ipvs')), ...DUMPS[mode](plan, node)};
    for (const [name, lines] of Object.entries(dumps)) {
      writeFileSync(join(folder, node.name, name), `${lines.flat(Number.POSITIVE_INFINITY).join('\n')}\n`);
    }
  }
  return plan;
}
