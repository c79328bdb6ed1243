import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {CLI, until} from '../support/namespaces.js';
import {assertLoss, judge, lostIn} from './answers.js';
import {cluster} from './cluster.js';
import {inject} from './faults.js';
import {skip} from './programs.js';
import {allClosed, ping, record} from './recorder.js';

const FAULT = {workload: 'exchanges', by: 'client', place: 'second node', tool: 'iptables', match: 'nth'};

test('live counts and places lost packets, and what it saved says the same', {skip}, async t => {
  const lab = cluster(t, {overlay: 'vxlan', offloads: 'on'});
  const fault = await inject(lab, FAULT);
  const run = lab.start('node2', [process.execPath, CLI, 'live', '--json', '--save', 'saved']);
  await run.says(/capturing/);
  const latest = () => {
    const told = run.out.split('\n').slice(0, -1);
    return [...new Map(told.map(line => JSON.parse(line)).map(one => [one.client, one])).values()];
  };
  await ping(lab);
  await run.says(/"icmp"/);

  await fault.traffic();
  await allClosed(lab);
  await until('live to tell of every lost packet', () => lostIn(latest()) >= fault.dropped()).catch(() => {});
  const whileRunning = latest();
  run.child.kill('SIGINT');
  assert.equal(await run.ended, 0, run.err);

  const folder = join(lab.folder, 'saved');
  assertLoss(whileRunning, fault, {folder: lab.folder});
  judge(t, folder, connections => assertLoss(connections, fault));
});

for (const options of ['-nn', '-nn -v -S -tt']) {
  test(`the text of tcpdump ${options} is enough to count and place lost packets`, {skip}, async t => {
    const lab = cluster(t, {overlay: 'vxlan', offloads: 'on'});
    const fault = await inject(lab, FAULT);
    const [{folder}] = await record(lab, ['interfaces'], fault.traffic);
    for (const point of lab.path) {
      const file = join(folder, point.node, point.interface);
      const text = execFileSync('tcpdump', [...options.split(' '), '-r', `${file}.pcap`], {stdio: 'pipe'});
      writeFileSync(`${file}.txt`, `# tcpdump ${options} -i ${point.interface}\n${text}`);
      rmSync(`${file}.pcap`);
    }
    judge(t, folder, connections => assertLoss(connections, fault));
  });
}
