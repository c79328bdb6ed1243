import assert from 'node:assert/strict';
import {existsSync, mkdirSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, describe, test} from 'node:test';
import {CLI, lacking, lackingCap, pathOf, until} from '../support/namespaces.js';
import {addPod, BLOCKED, request, SERVER, twoNodes, vainRequest, WEB} from '../support/two-nodes.js';

describe('live', {skip: lacking('tcpdump', 'iptables', 'curl', 'setpriv')}, () => {
  let lab;
  let pods = 10;
  before(async () => {
    lab = await twoNodes();
    mkdirSync(join(lab.folder, 'old'));
    const old = `#!/bin/sh\ncase "$*" in *-L*) echo '  LINUX_SLL (Linux cooked)';; *) exec ${pathOf('tcpdump')} "$@";; esac\n`;
    writeFileSync(join(lab.folder, 'old/tcpdump'), old, {mode: 0o755});
  });
  after(() => lab.destroy());

  async function live(t, node, args, options) {
    const run = lab.start(node, [process.execPath, CLI, 'live', ...args], options);
    t.after(() => {
      run.child.kill('SIGKILL');
      return run.ended;
    });
    await run.says(/capturing/);
    const all = () =>
      run.out
        .split('\n')
        .slice(0, -1)
        .map(line => JSON.parse(line));
    const told = (what, fits) =>
      until(what, () => all().find(fits)).catch(() => assert.fail(`no ${what} in ${run.out}${run.err}`));
    const stop = async () => {
      run.child.kill('SIGINT');
      assert.equal(await run.ended, 0, run.err);
    };
    return Object.assign(run, {all, told, stop});
  }

  const ask = (...args) => lab.run('desk', ['sh', '-c', request(lab, ...args)]);
  const askInVain = address => lab.run('desk', ['sh', '-c', vainRequest(lab, 'client', address)]);
  const faultsOf = ({findings}) => findings.filter(({severity}) => severity === 'fault').map(({code}) => code);
  const lineAt = ({file, line}) => readFileSync(join(lab.folder, file), 'utf8').split('\n')[line - 1];
  const nothingLeft = () => until('the helpers to end', () => lab.processes('node1').length === 0);

  for (const [way, args, skip] of [
    ['tcpdump', []],
    ['cap', ['--capture', 'cap'], lackingCap()],
    ['old-tcpdump', []],
  ]) {
    const options = () => (way === 'old-tcpdump' ? {env: {PATH: `${lab.folder}/old:${process.env.PATH}`}} : {});

    test(`${way}: explains NAT and the tunnel while a pod comes and goes, and saves it`, {skip}, async t => {
      const run = await live(t, 'node1', [...args, '--json', '--save', way, WEB], options());
      const [pod, address] = [`pod${++pods}`, `10.244.1.${pods}`];
      const assertStory = async (from, device) => {
        const story = await run.told(`connection from ${from}`, ({client}) => client.startsWith(`${from}:`));
        assert.deepEqual([story.outcome, story.server, faultsOf(story)], ['answered', `${SERVER}:8080`, []]);
        assert.deepEqual(
          story.request.hops.map(hop => hop.interface),
          [device, 'cni0', 'flannel.1', 'eth0'],
        );
        assert.deepEqual(
          story.reply.hops.map(hop => hop.interface),
          ['eth0', 'flannel.1', 'cni0', device],
        );
        assert.equal(story.request.hops[3].tunnel.kind, 'vxlan');
        assert.deepEqual(
          story.translations.map(({kind, rule}) => [kind, /-j (\w+)/.exec(lineAt(rule))[1]]),
          [
            ['DNAT', 'DNAT'],
            ['MASQUERADE', 'MASQUERADE'],
          ],
        );
      };

      const saved = file => join(lab.folder, way, file);
      const isFollowed = device =>
        existsSync(saved('manifest.json')) && readFileSync(saved('manifest.json'), 'utf8').includes(`"${device}"`);
      const files = way === 'tcpdump' ? ['any'] : ['veth-client', 'cni0', 'flannel.1', 'eth0'];
      const sizes = () => files.map(name => statSync(saved(`node1/${name}.pcap`)).size);

      addPod(lab, pod, 'node1', address);
      await until('its port to forward', () => /forwarding/.test(lab.sh('node1', `bridge link show dev veth-${pod}`)));
      await until('its capture', () => isFollowed(`veth-${pod}`));
      await ask(pod, WEB);
      await assertStory(address, `veth-${pod}`);
      assert.doesNotMatch(lab.sh('node1', 'ip -d link show cni0'), /promiscuity [1-9]/);
      const helpers = () => lab.processes('node1').flatMap(({pid, name}) => (/^(node|tcpdump)/.test(name) ? pid : []));
      const earlier = helpers();
      lab.sh('node1', `ip link delete veth-${pod}`);
      if (way !== 'tcpdump') await until('its capture to end', () => earlier.some(pid => !helpers().includes(pid)));
      // Other frames add less than these requests do.
      const before = sizes();
      await until('the others to go on', async () => {
        await ask('client', `${SERVER}:8080`);
        return sizes().every((size, index) => size > before[index] + 4000);
      });
      await ask('client', WEB);
      await assertStory('10.244.1.2', 'veth-client');
      await run.stop();
      assert.equal(run.all().length, 2);
      await nothingLeft();

      const {out} = await lab.run('desk', [process.execPath, CLI, 'explain', '--json', '--filter', WEB, way]);
      const gist = ({client, outcome, request}) => [
        client,
        outcome,
        request.hops.map(({file, frame}) => `${file} ${frame}`),
      ];
      assert.deepEqual(JSON.parse(out).connections.map(gist), run.all().map(gist));
    });

    test(`${way}: counts what the capture dropped, and does not blame the network`, {skip}, async t => {
      const run = await live(t, 'node1', [...args, '--json', WEB], options());
      // With every process stopped, a flood fills the buffers. The request after it is answered, but partly unseen.
      // Some are state commands, which may have ended by now.
      const signalAll = signal => lab.sh('desk', `kill -${signal} $(ip netns pids ${lab.fullName('node1')}) || true`);
      const flood = `const s = require('dgram').createSocket('udp4').on('error', () => {});
        s.connect(9, '10.244.1.1', () => { for (let i = 0; i < 100000; i++) s.send('' + i); s.close(); })`;
      signalAll('STOP');
      await lab.run('client', [process.execPath, '-e', flood]);
      assert.equal((await ask('client', WEB)).out, 'hello');
      signalAll('CONT');
      await run.says(/the capture dropped (about )?[1-9]\d+ frames/);
      await until('a later request', async () => {
        await ask('client', WEB);
        return run.all().some(({request}) => request.hops.length === 4);
      });
      await run.stop();
      assert.match(run.err, /\d+ frames.*, (about )?[1-9]\d+ dropped/);
      assert.deepEqual(run.all().flatMap(faultsOf), []);
    });

    test(`${way}: says what to grant, and leaves nothing behind when killed`, {skip}, async t => {
      const command = ['setpriv', '--bounding-set', '-net_raw,-net_admin', process.execPath, CLI, 'live', ...args];
      const {status, err} = await lab.run('node1', command, options());
      assert.equal(status, 2);
      assert.match(err, /cannot capture: .*permi.*needs CAP_NET_RAW.*sudo/s);
      (await live(t, 'node1', args, options())).child.kill('SIGKILL');
      await nothingLeft();
    });
  }

  test('names the rule behind a drop, in a printed timeline', async t => {
    const run = await live(t, 'node2', []);
    await askInVain(BLOCKED);
    await run.says(/DROP.*node2\/iptables\S*:\d+/s);
    await run.stop();
  });

  test('reads the state again when packets disagree with it', async t => {
    const run = await live(t, 'node1', ['--json', '--save', 'changed']);
    lab.sh('node1', `iptables -t nat -A PREROUTING -d 10.96.0.12 -p tcp -j DNAT --to-destination ${SERVER}:8080`);
    await ask('client', '10.96.0.12');
    const added = await run.told('new Service', ({target}) => target === '10.96.0.12:80');
    assert.match(lineAt(added.translations[0].rule), /-d 10\.96\.0\.12/);

    lab.sh('node1', 'iptables -A FORWARD -p tcp --dport 7070 -j DROP');
    await askInVain(`${SERVER}:7070`);
    const dropped = await run.told('drop', ({target}) => target === `${SERVER}:7070`);
    assert.equal(faultsOf(dropped)[0], 'rule-drop');
    assert.match(lineAt(dropped.findings[0].evidence[0]), /--dport 7070 -j DROP/);
    await run.stop();
  });

  test('on a terminal, groups connections in the UI and freezes it', {skip: lacking('tmux')}, async () => {
    const tmux = (...args) => lab.run('node1', ['tmux', '-u', '-S', 'terminal', ...args]);
    const screen = async () => (await tmux('capture-pane', '-p')).out;
    const shows = pattern => until(pattern, async () => pattern.test(await screen()));
    await tmux('new-session', '-d', '-x', '120', '-y', '30', process.execPath, CLI, 'live', WEB);
    await shows(/LIVE 0 connections/);
    await ask('client', WEB);
    await shows(/answered +1 tcp .*10\.96\.0\.10:80.*DNAT/s);
    await tmux('send-keys', 'f');
    await shows(/resume/);
    await ask('client', WEB);
    await tmux('send-keys', 'f');
    await shows(/answered +2 tcp/);
    await tmux('send-keys', 'q');
    await nothingLeft();
  });

  test('accepts a BPF filter with a warning, and claims no loss under it', async t => {
    const run = await live(t, 'node1', ['--json', '--bpf', `dst host ${WEB}`]);
    assert.match(run.err, /hides the halves/);
    await ask('client', WEB);
    await run.stop();
    assert.deepEqual(
      run.all().map(story => [story.target, faultsOf(story)]),
      [[`${WEB}:80`, []]],
    );
  });

  test('filters by side, latency and time', async t => {
    const filter = `dst ${WEB} and src port > 1023 and latency < 1m and since +0s and not loss`;
    const run = await live(t, 'node1', ['--json', filter]);
    await ask('client', `${SERVER}:8080`);
    await ask('client', WEB);
    await run.told('the connection', ({target}) => target === `${WEB}:80`);
    await run.stop();
    assert.equal(run.all().length, 1);
  });

  test('refuses a wrong filter and an interface that is not there', async () => {
    for (const [args, message] of [
      [['--bpf', 'port port'], /syntax error/],
      [['-i', 'eth9'], /no interface eth9.*eth0/],
    ]) {
      const {status, err} = await lab.run('node1', [process.execPath, CLI, 'live', ...args]);
      assert.equal(status, 2);
      assert.match(err, message);
    }
  });
});
