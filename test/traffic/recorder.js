// Records a cluster as an operator would: with tcpdump on both nodes, and their dumps taken afterwards.
import assert from 'node:assert/strict';
import {cpSync, mkdirSync} from 'node:fs';
import {join} from 'node:path';
import {until} from '../support/namespaces.js';
import {newFolder} from '../support/rewritten.js';
import {NODES} from './cluster.js';

/** A file for each interface, or `-i any` in either cooked form. */
export const FORMS = ['interfaces', 'LINUX_SLL2', 'LINUX_SLL'];

/** Ways in which a capture misses frames that did pass, as changes for `rewritten`. */
export const GAPS = {
  singly: dice => frames => frames.filter(() => !dice.percent(2)),
  'in bursts': dice => frames => {
    const bursts = dice.times(2, 4, () => ({first: dice.below(frames.length), length: 10 + dice.below(70)}));
    return frames.filter((_, index) => !bursts.some(({first, length}) => index >= first && index < first + length));
  },
};

const DUMPS = {
  'ip-addr': 'ip -d addr',
  'ip-link': 'ip -s link',
  'ip-route': 'ip route show table all',
  'ip-rule': 'ip rule',
  'ip-neigh': 'ip neigh',
  'bridge-fdb': 'bridge fdb',
  'iptables-save': 'iptables-save -c',
  'ip6tables-save': 'ip6tables-save -c',
  nft: 'nft list ruleset',
  conntrack: '{ conntrack -L -f ipv4; conntrack -L -f ipv6; }',
  sysctl: 'sysctl net.ipv4.ip_forward net.ipv4.conf net.ipv6.conf.all.forwarding net.netfilter',
  qdisc: 'tc -s qdisc',
};
const STATISTICS = /(\d+) packets? captured, (\d+) packets? received by filter, (\d+) packets? dropped by kernel/g;

export async function startTcpdump(lab, node, words) {
  const run = lab.start(node, ['tcpdump', '-Z', 'root', '-p', '--immediate-mode', '-s', '320', '-B', '8192', ...words]);
  await run.says(/listening on/);
  return run;
}

/** Ends tcpdump once it has written all that the kernel gave it. Resolves to the number of frames. */
export async function stopTcpdump(run) {
  // On lo the kernel hands over each frame twice, and one is kept.
  const copies = /listening on lo,/.test(run.err) ? 2 : 1;
  const frames = await until('tcpdump to catch up', () => {
    const [, captured, received, dropped = '0'] = [...run.err.matchAll(STATISTICS)].at(-1) ?? [];
    assert.equal(dropped, '0', 'tcpdump dropped frames');
    if (captured && copies * captured === Number(received)) return captured;
    run.child.kill('SIGUSR1');
    return false;
  });
  run.child.kill('SIGINT');
  await run.ended;
  return Number(frames);
}

export async function ping(lab) {
  const {status, out} = await lab.run('client', ['ping', '-nq', '-c1', '-i300', '-w300', lab.server]);
  assert.equal(status, 0, out);
}

/** Resolves when neither pod has a connection left that could still send. */
export function allClosed(lab) {
  const isQuiet = pod => lab.sh(pod, 'ss -Htn state connected exclude time-wait') === '';
  return until('all connections to close', () => ['client', 'server'].every(isQuiet));
}

function saveDumps(lab, folder) {
  for (const node of NODES) {
    mkdirSync(join(folder, node), {recursive: true});
    const commands = Object.entries(DUMPS).map(([name, command]) => `${command} >${join(folder, node, name)}.txt`);
    lab.sh(node, commands.join('\n'));
  }
}

/** Captures in each of the forms at once while `traffic` runs. Resolves to a {form, folder, frames} for each. */
export async function record(lab, forms, traffic) {
  await ping(lab); // Neighbours are known from here on, as on any running node.
  const start = async form => {
    const folder = newFolder();
    for (const node of NODES) mkdirSync(join(folder, node));
    const isCooked = form !== 'interfaces';
    const points = isCooked ? NODES.map(node => ({node, interface: 'any'})) : lab.path;
    const capture = ({node, interface: name}) =>
      startTcpdump(lab, node, [
        '-i',
        name,
        '-w',
        join(folder, node, `${name}.pcap`),
        ...(isCooked ? ['-y', form] : []),
      ]);
    return {form, folder, runs: await Promise.all(points.map(capture))};
  };
  const started = await Promise.all(forms.map(start));

  // A pcap file does not say when its capture ran. The pings show that all ran from before the traffic until after it.
  await ping(lab);
  await traffic();
  await allClosed(lab);
  await ping(lab);

  const dumps = newFolder();
  saveDumps(lab, dumps);
  const stop = async ({form, folder, runs}) => {
    const counts = await Promise.all(runs.map(stopTcpdump));
    cpSync(dumps, folder, {recursive: true});
    return {form, folder, frames: counts.reduce((sum, count) => sum + count)};
  };
  return Promise.all(started.map(stop));
}
