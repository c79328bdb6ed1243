import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, describe, test} from 'node:test';
import {CLI, lacking, pathOf, until} from '../support/namespaces.js';
import {
  addPod,
  assertBothStories,
  BLOCKED,
  request,
  startSshd,
  twoNodes,
  vainRequest,
  WEB,
} from '../support/two-nodes.js';

describe('collect over ssh', {skip: lacking('sshd', 'ssh', 'tcpdump', 'iptables', 'conntrack', 'curl')}, () => {
  let lab;
  let env;
  before(async () => {
    lab = await twoNodes();
    env = await startSshd(lab);
  });
  after(() => lab.destroy());

  const at = path => join(lab.folder, path);
  const collect = (args, options) =>
    lab.start('desk', [process.execPath, CLI, 'collect', '-d', '5m', ...args], {env, ...options});
  const manifestOf = folder => JSON.parse(readFileSync(at(`${folder}/manifest.json`), 'utf8'));
  const printed = file => execFileSync('tcpdump', ['-nr', at(file)], {encoding: 'utf8', stdio: 'pipe'});
  const traffic = () => `${request(lab, 'client', WEB)}; ${vainRequest(lab, 'client', BLOCKED)}`;
  const nothingLeft = () =>
    until('the nodes to be clean', () =>
      ['node1', 'node2'].every(node => lab.processes(node).length === 1 && readdirSync(at(`${node}-tmp`)).length === 0),
    );

  test('explains traffic across two nodes, though a third cannot be reached', async () => {
    const rules = lab.sh('node1', 'iptables -t nat -S');
    const run = collect([
      '--ssh',
      'node1',
      'root@192.168.77.12',
      'ssh://192.168.77.11:1',
      '-o',
      'first',
      '--run',
      traffic(),
    ]);
    assert.equal(await run.ended, 0, run.err);
    await assertBothStories(lab, 'first');
    assert.match(run.out, /DNAT.* node1\/iptables/);

    const {captures, failures} = manifestOf('first');
    assert.deepEqual(
      captures.map(({file, snapLength, droppedByKernel, filter}) => [file, snapLength, droppedByKernel, filter.keeps]),
      ['node1', 'node2'].map(node => [`${node}/any.pcap`, 320, 0, 'everything']),
    );
    assert.match(failures.find(({command}) => command === 'ssh').message, /Connection refused/);
    assert.doesNotMatch(printed('first/node1/any.pcap'), /\.22\b[: ]/);
    assert.match(readFileSync(at('first/node1/conntrack.txt'), 'utf8'), /dst=10\.96\.0\.10 /);
    for (const path of ['', ...readdirSync(at('first'), {recursive: true})]) {
      assert.equal(statSync(at(`first/${path}`)).mode & 0o077, 0, path);
    }
    assert.equal(lab.sh('node1', 'iptables -t nat -S'), rules);
    await nothingLeft();
  });

  test('Ctrl-C ends the capture and keeps it, with the name of an interface that came and went', async () => {
    const run = collect(['--ssh', 'node1', 'node2', '-o', 'kept.tar.gz'], {detached: true});
    await run.says(/capturing on/);
    addPod(lab, 'brief', 'node1', '10.244.1.9');
    await lab.run('desk', ['sh', '-c', request(lab, 'brief', WEB)]);
    const [work] = readdirSync(at('node1-tmp'));
    await until('the name to be noted', () =>
      readFileSync(at(`node1-tmp/${work}/names`), 'utf8').includes('veth-brief'),
    );
    assert.doesNotMatch(lab.sh('node1', 'ip -d link show cni0'), /promiscuity [1-9]/);
    lab.sh('node1', 'ip link delete veth-brief');
    process.kill(-run.child.pid, 'SIGINT');
    assert.equal(await run.ended, 0, run.err);
    assert.match(run.out, /node1 +veth-brief +in +10\.244\.1\.9/);
    assert.equal(statSync(at('kept.tar.gz')).mode & 0o077, 0);
    assert.deepEqual(
      readdirSync(lab.folder).filter(name => name.startsWith('kept')),
      ['kept.tar.gz'],
    );
    await nothingLeft();
  });

  test('goes through sudo, and says so if that wants a password', {skip: lacking('sudo')}, async () => {
    const run = collect(['--ssh', 'trusted@node1', 'trusted@node2', 'doubted@node2', '-o', 'sudo', '--run', traffic()]);
    assert.equal(await run.ended, 0, run.err);
    assert.match(run.err, /doubted@node2 is left out: sudo: a password is required/);
    await assertBothStories(lab, 'sudo');
    assert.doesNotMatch(printed('sudo/node1/any.pcap'), /\.22\b[: ]/);
    await nothingLeft();

    const killed = collect(['--ssh', 'trusted@node1', '-o', 'sudo-killed']);
    await killed.says(/capturing on/);
    killed.child.kill('SIGKILL');
    await nothingLeft();
  });

  test('when its terminal goes, it saves the capture and leaves nothing', {skip: lacking('tmux')}, async () => {
    const tmux = (...args) => lab.run('desk', ['tmux', '-S', 'terminal', ...args], {env});
    await tmux('new-session', '-d', 'bash', '--norc');
    await tmux('send-keys', `${process.execPath} ${CLI} collect --ssh node1 node2 -d 5m -o hung-up.tgz`, 'Enter');
    await until('the capture', async () => /capturing on/.test((await tmux('capture-pane', '-p')).out));
    await lab.run('desk', ['sh', '-c', traffic()]);
    await tmux('kill-server');
    await until('hopline to end', () => lab.processes('desk').length === 0);
    assert.deepEqual(
      readdirSync(lab.folder).filter(name => /^(hung-up|\.hopline)/.test(name)),
      ['hung-up.tgz'],
    );
    execFileSync('tar', ['-xf', 'hung-up.tgz'], {cwd: lab.folder});
    await assertBothStories(lab, 'hung-up');
    await nothingLeft();
  });

  test('a tcpdump that is killed does not pass for one that saw nothing more', async () => {
    const run = collect(['--ssh', 'node1', '-o', 'cut']);
    await run.says(/capturing on/);
    process.kill(lab.processes('node1').find(({name}) => name === 'tcpdump').pid, 'SIGKILL');
    run.child.kill('SIGINT');
    await run.ended;
    assert.equal(manifestOf('cut').captures[0].endedEarly, 'tcpdump ended without saying why');
  });

  test('a killed hopline leaves nothing on the nodes', async () => {
    const run = collect(['--ssh', 'node1', 'node2', '-o', 'killed']);
    await run.says(/capturing on/);
    assert.ok(lab.processes('node2').some(({name}) => name === 'tcpdump'));
    run.child.kill('SIGKILL');
    await nothingLeft();
    await until('ssh to end', () => lab.processes('desk').length === 0);
  });

  test("a node whose script is killed cleans up too, and does not cost the other's data", async () => {
    const run = collect(['--ssh', 'node1', 'node2', '-o', 'half']);
    await run.says(/capturing on/);
    const {pid} = lab.processes('node2').find(({name}) => name === 'tcpdump');
    process.kill(Number(/PPid:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]), 'SIGKILL');
    await until("node2's tcpdump to end", () => !lab.processes('node2').some(({name}) => name === 'tcpdump'));
    run.child.kill('SIGINT');
    await run.ended;
    assert.deepEqual(readdirSync(at('half')).sort(), ['manifest.json', 'node1']);
    assert.ok(manifestOf('half').failures.some(({node, command}) => node === 'node2' && command === 'ssh'));
    await nothingLeft();
  });

  test('the size limit ends a capture, and the manifest says so', async () => {
    const flood = `const s = require('dgram').createSocket('udp4'); for (let i = 0; i < 5000; i++) s.send(Buffer.alloc(400), 9, '10.244.1.1'); s.unref()`;
    const command = `ip netns exec ${lab.fullName('client')} ${process.execPath} -e "${flood}"`;
    const run = collect(['--ssh', 'node1', '--max-size', '1', '-o', 'full', '--run', command]);
    assert.equal(await run.ended, 0, run.err);
    assert.match(manifestOf('full').captures[0].endedEarly, /size limit/);
    assert.ok(statSync(at('full/node1/any.pcap')).size < 1.01e6);
  });

  test('a wrong filter is text for tcpdump, not for a shell, and an old folder is left alone', async () => {
    const run = collect([
      '--ssh',
      'node1',
      '-o',
      'wrong',
      '--bpf',
      `port 80'; touch ${at('marker')}; '$(touch ${at('marker')})`,
    ]);
    assert.equal(await run.ended, 2);
    assert.match(run.err, /hides the halves.*syntax error.*no node could capture/s);
    assert.deepEqual([existsSync(at('marker')), existsSync(at('wrong'))], [false, false]);
    const again = collect(['--ssh', 'node1', '-o', 'first']);
    assert.equal(await again.ended, 2);
    assert.match(again.err, /first exists already/);
    await nothingLeft();
  });

  test('the printed script gathers the same files, one capture per interface where tcpdump lacks cooked v2', async () => {
    const script = collect(['--script']);
    await script.ended;
    writeFileSync(at('by-hand.sh'), script.out);
    mkdirSync(at('old'));
    const old = `#!/bin/sh\ncase "$*" in *-L*) echo '  LINUX_SLL (Linux cooked)';; *) exec ${pathOf('tcpdump')} "$@";; esac\n`;
    writeFileSync(at('old/tcpdump'), old, {mode: 0o755});
    const runs = [
      lab.start('node1', ['sh', 'by-hand.sh'], {detached: true, env: {PATH: `${at('old')}:${process.env.PATH}`}}),
      lab.start('node2', ['bash', 'by-hand.sh'], {detached: true}),
    ];
    for (const run of runs) await run.says(/capturing/);
    await lab.run('desk', ['sh', '-c', traffic()]);
    process.kill(-runs[0].child.pid, 'SIGINT');
    process.kill(-runs[1].child.pid, 'SIGHUP');
    for (const run of runs) assert.equal(await run.ended, 0, run.err);
    const archives = runs.map(run => /wrote (\S+);/.exec(run.out)[1]);
    mkdirSync(at('by-hand'));
    for (const archive of archives) execFileSync('tar', ['-xf', at(archive), '-C', at('by-hand')]);
    assert.deepEqual(
      manifestOf('by-hand/node1').captures.map(capture => capture.interface),
      ['lo', 'eth0', 'cni0', 'flannel.1', 'veth-client'],
    );
    await assertBothStories(lab, 'by-hand');
    const packed = await lab.run('desk', [process.execPath, CLI, 'explain', ...archives]);
    assert.match(packed.out, /node2 +veth-server +out/);
  });
});
