// Namespaces on the running kernel: a pod behind a bridge, a macvlan, and a VXLAN device that was moved from its socket.
import assert from 'node:assert/strict';
import {mkdirSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, describe, test} from 'node:test';
import {runHopline} from '../support/hopline.js';
import {Lab, lacking, until} from '../support/namespaces.js';

const DUMPS = {
  'ip-addr': 'ip -d addr',
  'ip-route': 'ip route show table all',
  'ip-neigh': 'ip neigh',
  'bridge-fdb': 'bridge fdb',
  'iptables-save': 'iptables-save -t filter; iptables-save -t nat',
  sysctl: 'sysctl net.ipv4.ip_forward',
  ss: 'ss -lntup',
};
const SERVER = "require('net').createServer(c => c.end()).listen(8080, () => console.log('up'))";
const CLIENT = `const [host, port] = process.argv.slice(1);
  require('net').connect(port, host).on('connect', process.exit).on('error', () => process.exit()).setTimeout(1500, process.exit)`;

describe('namespaces on the kernel', {skip: lacking('tcpdump', 'iptables', 'bridge', 'ss')}, () => {
  let lab;
  let connections;
  const json = (...words) => JSON.parse(runHopline([...words, '--json'], {cwd: lab.folder}).stdout);
  const to = target => connections.find(connection => connection.target === target);
  const causeOf = ({findings}) =>
    findings.filter(({severity}) => severity === 'fault').map(({code, node}) => `${code} ${node}`);
  const nodesOf = steps => steps.map(({node}) => node).filter((node, at, all) => node !== all[at - 1]);

  before(async () => {
    lab = new Lab();
    const names = ['a', 'b', 'pod', 'child', 'overlay'];
    for (const name of [...names, 'wire']) lab.add(name);
    lab.sh('wire', 'ip link add sw up type bridge');
    for (const [name, last] of [
      ['a', 1],
      ['b', 2],
    ]) {
      lab.connect('wire', name.repeat(2), name, 'eth0');
      lab.sh('wire', `ip link set dev ${name.repeat(2)} master sw`);
      lab.sh(name, `ip addr add 192.0.2.${last}/24 dev eth0; sysctl -qw net.ipv4.ip_forward=1`);
    }
    lab.connect('b', 'port7', 'pod', 'eth0');
    lab.sh(
      'b',
      `ip link add pods up type bridge; ip link set port7 master pods; ip addr add 10.9.0.1/24 dev pods
      ip link add mv link eth0 type macvlan mode bridge; ip link set mv netns ${lab.fullName('child')}
      ip link add vx type vxlan id 7 dstport 4789 remote 192.0.2.1; ip link set vx netns ${lab.fullName('overlay')}
      iptables -P FORWARD DROP; iptables -A FORWARD -i pods -j ACCEPT; iptables -A FORWARD -o pods -j ACCEPT`,
    );
    lab.sh(
      'a',
      `ip route add 10.9.0.0/24 via 192.0.2.2
      ip link add vx up type vxlan id 7 dstport 4789 remote 192.0.2.2; ip addr add 10.7.0.1/24 dev vx`,
    );
    lab.sh(
      'pod',
      'ip addr add 10.9.0.5/24 dev eth0; ip route add default via 10.9.0.1; iptables -A OUTPUT -p tcp --dport 82 -j DROP',
    );
    lab.sh('child', 'ip link set mv up; ip addr add 192.0.2.50/24 dev mv');
    lab.sh('overlay', 'ip link set vx up; ip addr add 10.7.0.2/24 dev vx');
    const inner = ['pod', 'child', 'overlay'];
    for (const name of inner) {
      lab.sh(
        name,
        'iptables -t nat -A PREROUTING -p tcp --dport 80 -j REDIRECT --to-ports 8080; iptables -A INPUT -p tcp --dport 81 -j DROP',
      );
    }
    for (const name of names) mkdirSync(join(lab.folder, name));
    const captures = names.map(name =>
      lab.start(name, ['tcpdump', '-Z', 'root', '--immediate-mode', '-U', '-i', 'any', '-w', `${name}/any.pcap`]),
    );
    const servers = inner.map(name => lab.start(name, [process.execPath, '-e', SERVER]));
    await Promise.all([...captures.map(run => run.says(/listening on/)), ...servers.map(run => run.says(/up/))]);
    const calls = ['10.9.0.5', '192.0.2.50', '10.7.0.2'].flatMap(host => ['80', '81'].map(port => [host, port]));
    await Promise.all(calls.map(call => lab.run('a', [process.execPath, '-e', CLIENT, ...call])));
    // What each capture has written up to this datagram is all that came before it.
    for (const name of names) {
      await lab.run(name, [
        process.execPath,
        '-e',
        "require('dgram').createSocket('udp4').send('the end', 9, process.exit)",
      ]);
      await until('the last frame', () => readFileSync(join(lab.folder, name, 'any.pcap')).includes('the end'));
    }
    for (const {child} of captures) child.kill('SIGINT');
    await Promise.all(captures.map(({ended}) => ended));
    for (const name of names) {
      for (const [file, command] of Object.entries(DUMPS))
        writeFileSync(join(lab.folder, name, `${file}.txt`), lab.sh(name, command));
    }
    ({connections} = json('explain', '.'));
  });
  after(() => lab?.destroy());

  for (const [name, address] of [
    ['pod', '10.9.0.5'],
    ['child', '192.0.2.50'],
    ['overlay', '10.7.0.2'],
  ]) {
    test(`explain walks the rules of ${name}`, () => {
      const healthy = to(`${address}:80`);
      assert.deepEqual(nodesOf(healthy.request.hops), ['a', 'b', name]);
      assert.deepEqual([healthy.outcome, healthy.server, healthy.findings], ['answered', `${address}:8080`, []]);
      assert.deepEqual(causeOf(to(`${address}:81`)), [`rule-drop ${name}`]);
    });

    test(`trace goes into ${name}, and its answer comes back`, () => {
      const [healthy] = json('trace', '.', '--from', 'a', '--to', `${address}:80`).branches;
      assert.deepEqual([healthy.node, healthy.server, healthy.findings], [name, `${address}:8080`, []]);
      assert.equal(healthy.reply.at(-1).node, 'a');
      const [dropped] = json('trace', '.', '--from', 'a', '--to', `${address}:81`).branches;
      assert.deepEqual(causeOf(dropped), [`rule-drop ${name}`]);
    });

    test(`without the files of ${name}, its host is not blamed`, () => {
      const lost = json('explain', 'a', 'b').connections.find(({target}) => target === `${address}:81`);
      assert.deepEqual(
        lost.findings.slice(0, 1).map(({code, node}) => [code, node]),
        [['unanswered', null]],
      );
    });
  }

  test('trace warns that a macvlan and its parent cannot reach each other', () => {
    for (const [from, target] of [
      ['child', '192.0.2.2:80'],
      ['b', '192.0.2.50:80'],
    ]) {
      assert.match(
        json('trace', '.', '--from', from, '--to', target).branches[0].assumptions.join(),
        /cannot reach each other/,
      );
    }
  });

  test("trace starts in a pod's namespace, by its name or its address", () => {
    for (const from of ['pod', '10.9.0.5']) {
      assert.deepEqual(causeOf(json('trace', '.', '--from', from, '--to', '192.0.2.1:82').branches[0]), [
        'rule-drop pod',
      ]);
      assert.deepEqual(nodesOf(json('trace', '.', '--from', from, '--to', '192.0.2.1:83').branches[0].request), [
        'pod',
        'b',
        'a',
      ]);
    }
  });
});
