import {appendFileSync, mkdirSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {bridgePort} from '../large-cluster/network.js';
import {planCluster} from '../large-cluster/plan.js';
import {writeLargeCluster} from '../large-cluster.js';

const [WIRE, BRIDGE, OVERLAY] = ['eth0', 'cni0', 'flannel.1'].map((name, at) => ({name, index: at + 2}));
const FIRST_PORT = 10;
const IPV6_PREFIX = [0xfd, ...Array(11).fill(0)];

function serveUdp(file) {
  writeFileSync(file, readFileSync(file, 'utf8').replaceAll(' tcp', ' udp').replaceAll('"TCP"', '"UDP"'));
}

/** Writes the nodes' state, with a port on the bridge for each pod. The rules are for IPv4, so IPv6 gets no state. */
export function writeCluster(folder, {nodes = 2, services = 2, busyServices = services, endpoints = 2, udp, ipv6}) {
  const sizes = {nodes, services, endpoints};
  const plan = ipv6 ? planCluster(sizes) : writeLargeCluster(folder, {mode: 'iptables', ...sizes});
  plan.nodes.forEach((node, at) => {
    mkdirSync(join(folder, node.name), {recursive: true});
    node.clock = at * 13_700;
    if (udp) serveUdp(join(folder, node.name, 'iptables-save.txt'));
  });
  if (udp) serveUdp(join(folder, 'kubectl.json'));
  plan.pods = plan.services
    .slice(-busyServices)
    .flatMap(service => service.endpoints.map(pod => Object.assign(pod, {service})));
  plan.pods.forEach((pod, at) => {
    const index = FIRST_PORT + Math.floor(at / nodes);
    pod.port = {name: `veth${(0xa0000000 + at).toString(16)}`, index};
    pod.mac = `06:00:00:00:${(at >> 8).toString(16)}:${(at & 0xff).toString(16)}`;
    const lines = bridgePort(index, pod.port.name, `0a:00:00:00:00:${(index + 16).toString(16)}`).flat();
    if (!ipv6) appendFileSync(join(folder, pod.node.name, 'ip-addr.txt'), `${lines.join('\n')}\n`);
  });
  for (const each of [...plan.pods, ...plan.services])
    each.bytes = Buffer.from([...(ipv6 ? IPV6_PREFIX : []), ...each.address.split('.').map(Number)]);
  return plan;
}

/** The eight points between pods on two nodes, and the TTL at each. */
export function wayBetween(recorder, from, to) {
  const [near, far] = [from.node, to.node];
  const [leaving, tunnelled, arriving] = [
    [from.mac, near.mac(2)],
    [near.mac(3), far.mac(3)],
    [far.mac(2), to.mac],
  ];
  return [
    [recorder.tap(near, from.port, false, leaving), 64],
    [recorder.tap(near, BRIDGE, false, leaving), 64],
    [recorder.tap(near, OVERLAY, true, tunnelled), 63],
    [recorder.tap(near, WIRE, true, tunnelled, [near, far]), 63],
    [recorder.tap(far, WIRE, false, tunnelled, [near, far]), 63],
    [recorder.tap(far, OVERLAY, false, tunnelled), 63],
    [recorder.tap(far, BRIDGE, true, arriving), 62],
    [recorder.tap(far, to.port, true, arriving), 62],
  ];
}
