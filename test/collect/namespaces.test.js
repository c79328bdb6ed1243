import assert from 'node:assert/strict';
import {existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync} from 'node:fs';
import {after, before, describe, test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {machine} from '../support/machine.js';
import {CLI, lacking, lackingCap, pathOf, until} from '../support/namespaces.js';

const KEY = 'c0ffee00'.repeat(4);
const SERVE = `require('http').createServer((_, reply) => reply.end('hello')).listen(8080, '127.0.0.1', () => console.log('up'))`;

// The host leads to `gate`, in which no process lives, and that to `app`, which redirects port 80 to a server on its lo.
// `idle` holds a process, and `island` has no way in.
const NETWORK = `
  for name in gate app idle island; do ip netns add $name; ip -n $name link set lo up; done
  ip link add to-gate up type veth peer name up0 netns gate
  ip link add to-idle up type veth peer name eth0 netns idle
  ip -n gate link add down0 up type veth peer name eth0 netns app
  ip addr add 10.1.0.1/24 dev to-gate; ip route add 10.2.0.0/24 via 10.1.0.2
  ip -n idle link set eth0 up
  ip netns exec gate sh -ec 'ip link set up0 up; ip addr add 10.1.0.2/24 dev up0; ip addr add 10.2.0.1/24 dev down0
    ip route add default via 10.1.0.1; sysctl -qw net.ipv4.ip_forward=1; iptables -A FORWARD -p tcp --dport 81 -j DROP'
  ip netns exec app sh -ec 'ip link set eth0 up; ip addr add 10.2.0.2/24 dev eth0; ip route add default via 10.2.0.1
    sysctl -qw net.ipv4.conf.eth0.route_localnet=1
    iptables -t nat -A PREROUTING -p tcp --dport 80 -j DNAT --to-destination 127.0.0.1:8080'
  touch /run/netns/stale-file`;
const CURL = "curl -s --noproxy '*'";
const TRAFFIC = `${CURL} -m 5 10.2.0.2; ip netns exec app ${CURL} -m 5 127.0.0.1:8080; ! ${CURL} -m 1.5 10.2.0.2:81; true`;

describe("a host's other namespaces", {skip: lacking('tcpdump', 'iptables', 'curl', 'nsenter', 'busybox')}, () => {
  let host;
  before(async () => {
    host = await machine('oak');
    await host.sh(NETWORK);
    await host.start(['ip', 'netns', 'exec', 'app', process.execPath, '-e', SERVE]).says(/up/);
    await host.start(['ip', 'netns', 'exec', 'idle', 'sh', '-c', 'echo up; exec sleep 1000']).says(/up/);
  });
  after(() => host.lab.destroy());

  const opened = path => gatherEvidence([host.at(path)]);
  const hostsOf = ({cluster}) => Object.fromEntries([...cluster.nodes.values()].map(node => [node.name, node.host]));
  const capturedIn = ({captures}) => [...new Set(captures.map(({node, host}) => `${host} ${node}`))].sort();
  const collect = async (folder, words, options) => {
    const run = await host.hopline(['collect', '--local', '-o', folder, ...words], options);
    assert.equal(run.status, 0, run.err);
    return run;
  };
  const BRIEFLY = ['--run', 'true'];

  /** Each leaves a collection of TRAFFIC at the path that it resolves to. */
  const WAYS = {
    async local() {
      await collect('local', ['--container', 'app', '--run', TRAFFIC]);
      return 'local';
    },
    async "the script, in BusyBox's shell"() {
      writeFileSync(host.at('by-hand.sh'), (await host.hopline(['collect', '--script', '--container', 'app'])).out);
      const run = host.start(['sh', '-c', 'echo $$ >script.pid; exec busybox sh by-hand.sh']);
      await run.says(/capturing/);
      await host.sh(`${TRAFFIC}; kill $(cat script.pid)`);
      assert.equal(await run.ended, 0, run.err);
      // The watcher of BusyBox's `timeout` stays for a second, and a namespace with a process is no passage.
      await until('gate to be empty', async () => (await host.sh('ip netns pids gate')) === '');
      return /wrote (\S+);/.exec(run.out)[1];
    },
    async live() {
      const words = [process.execPath, CLI, 'live', '--json', '--container', 'app', '--save', 'live'];
      const run = host.start(['sh', '-c', 'echo $$ >live.pid; exec "$@"', 'sh', ...words]);
      await run.says(/capturing/);
      await host.sh(TRAFFIC);
      await run.says(/"rule-drop".*namespaces\/gate\/iptables/);
      await host.sh('kill $(cat live.pid)');
      assert.equal(await run.ended, 0, run.err);
      assert.match(run.out, /"node":"app","interface":"lo"/);
      return 'live';
    },
  };

  for (const [way, gather] of Object.entries(WAYS)) {
    test(`${way}: reads those that packets can reach, and captures in the named one and the passage`, async () => {
      const path = await gather();
      const evidence = await opened(path);
      assert.deepEqual(evidence.problems, []);
      assert.deepEqual(hostsOf(evidence), {oak: 'oak', gate: 'oak', app: 'oak', idle: 'oak'});
      assert.deepEqual(capturedIn(evidence), ['oak app', 'oak gate', 'oak oak']);

      const {connections} = JSON.parse((await host.hopline(['explain', '--json', path])).out);
      const to = target => connections.find(each => each.target === target);
      const hopsTo = target => to(target).request.hops.map(hop => `${hop.node} ${hop.interface}`);
      assert.deepEqual(hopsTo('10.2.0.2:80'), ['oak to-gate', 'gate up0', 'gate down0', 'app eth0']);
      assert.deepEqual(hopsTo('127.0.0.1:8080'), ['app lo']);
      const [cause] = to('10.2.0.2:81').findings;
      assert.deepEqual([cause.code, cause.node], ['rule-drop', 'gate']);
    });
  }

  test('an argument names the host, and leaves it its namespaces', async () => {
    const evidence = await gatherEvidence([`elm=${host.at('local')}`]);
    assert.deepEqual(hostsOf(evidence), {elm: 'elm', gate: 'elm', app: 'elm', idle: 'elm'});
  });

  test('past --max-netns, takes the passages and says what it leaves out', async () => {
    const {err} = await collect('bounded', ['--max-netns', '2', ...BRIEFLY]);
    assert.match(err, /oak: leaving out 2 network namespaces: there are too many; name those/);
    assert.deepEqual(readdirSync(host.at('bounded/oak/namespaces')), ['gate']);
  });

  test('started inside a namespace, keeps to that one', async () => {
    await host.run(['ip', 'netns', 'exec', 'gate', process.execPath, CLI, 'live', '-d', '0.1', '--save', 'inner']);
    assert.deepEqual(hostsOf(await opened('inner')), {oak: 'oak'});
  });

  test('a name that nothing has ends it before any capture', async () => {
    for (const words of [['collect', '--local', '-o', 'never'], ['live']]) {
      const {status, err} = await host.hopline([...words, '--container', 'absent']);
      assert.deepEqual([status, existsSync(host.at('never'))], [2, false]);
      assert.match(err, /no .*container or (a )?network namespace absent/);
    }
  });

  test("live finds a pod's namespace by its address", async () => {
    const status = {phase: 'Running', podIP: '10.2.0.2'};
    const pod = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {name: 'shop-7d9', namespace: 'web'},
      spec: {nodeName: 'oak'},
      status,
    };
    writeFileSync(host.at('pod.json'), JSON.stringify(pod));
    const words = ['--objects', 'pod.json', '--pod', 'web/shop-7d9', '--max-netns', '0', '--save', 'pod'];
    await host.hopline(['live', '-d', '0.1', ...words]);
    assert.deepEqual(capturedIn(await opened('pod')), ['oak oak', 'oak shop-7d9']);
  });

  test('a tool that fails in each namespace is named once, and leaves the rules of each unknown', async () => {
    mkdirSync(host.at('broken'));
    writeFileSync(host.at('broken/nft'), '#!/bin/sh\necho "it broke" >&2; exit 1\n', {mode: 0o755});
    await collect('no-nft', BRIEFLY, {env: {PATH: `${host.at('broken')}:${process.env.PATH}`}});
    const {problems, cluster} = await opened('no-nft');
    assert.deepEqual(
      problems.map(({message}) => message.split(' when')[0]),
      ['nft list ruleset failed on oak'],
    );
    assert.deepEqual(
      [...cluster.nodes.values()].map(node => node.rules.unread?.[0].backend),
      Array(4).fill('nftables'),
    );
  });

  test('a namespace that ends during the capture is named, and keeps its frames', async () => {
    await host.sh(
      'ip netns add brief; ip link add to-brief up type veth peer name eth0 netns brief; ip -n brief link set eth0 up',
    );
    await collect('ended', ['--max-netns', '0', '--container', 'brief', '--run', 'ip netns delete brief']);
    const evidence = await opened('ended');
    assert.match(evidence.problems[0].message, /on oak:brief .*the namespace ended/);
    assert.deepEqual(capturedIn(evidence), ['oak brief', 'oak oak']);
  });

  for (const [way, skip] of [['tcpdump'], ['cap', lackingCap()]]) {
    test(`live with ${way} outlasts a named namespace, and keeps its state`, {skip}, async () => {
      await host.sh(`ip netns add ${way}; ip -n ${way} link set lo up`);
      const words = ['live', '--capture', way, '--json', '--max-netns', '0', '--container', way, '--save', way];
      const run = host.start(['sh', '-c', 'echo $$ >live.pid; exec "$@"', 'sh', process.execPath, CLI, ...words]);
      await run.says(/capturing/);
      await host.sh(`! ip netns exec ${way} ${CURL} 127.0.0.1:9; ip netns delete ${way}`);
      await run.says(new RegExp(`"refused".*"node":"${way}","interface":"lo"`));
      await host.sh('kill $(cat live.pid)');
      assert.equal(await run.ended, 0, run.err);
      const {cluster, problems} = await opened(way);
      assert.deepEqual([problems, cluster.nodes.get(way).interfaces.has('lo')], [[], true]);
    });
  }

  const filesOf = folder => readdirSync(host.at(`${folder}/oak`));
  const bothWays = async (folder, before, env) => {
    const alone = ['--max-netns', '0'];
    for (const words of [
      ['collect', '--local', ...BRIEFLY, '-o', `${folder}-collect`],
      ['live', '-d', '0.1', '--save', `${folder}-live`],
    ]) {
      const command = ['unshare', '--mount', 'sh', '-ec', `${before}; exec "$@"`, 'sh', process.execPath, CLI];
      const {status, err} = await host.run([...command, ...words, ...alone], {env});
      assert.equal(status, 0, err);
    }
    return [`${folder}-collect`, `${folder}-live`];
  };

  test('no key is saved, whatever the environment asks of wg', async t => {
    const state = `ip xfrm state add src 192.0.2.1 dst 192.0.2.7 proto esp spi 7 enc 'cbc(aes)' 0x${KEY}`;
    // A kernel without ESP still keeps the states that are only begun.
    await host.sh(`${state} || ip xfrm state allocspi src 192.0.2.1 dst 192.0.2.7 proto esp min 7000 max 7000
      ip xfrm policy add src 10.7.0.0/24 dst 10.8.0.0/24 dir out tmpl src 192.0.2.1 dst 192.0.2.7 proto esp mode tunnel
      mkdir /run/wireguard; touch /run/wireguard/wg0.sock`);
    t.after(() => host.sh('ip xfrm state flush; ip xfrm policy flush; rm -r /run/wireguard bin/*'));
    host.mock(
      'wg',
      `[ "$*" = 'show all' ] && [ "$WG_HIDE_KEYS" != never ] && key='(hidden)' || key=${KEY}
      printf 'interface: wg0\\n  public key: %043d=\\n  private key: %s\\n  listening port: 51820\\n' 0 "$key"`,
    );
    host.mock(
      'ip',
      `case "$*" in *'xfrm state'*nokeys | *'xfrm state count') ;; *'xfrm state'*) echo ${KEY} ;; esac; exec ${pathOf('ip')} "$@"`,
    );
    for (const folder of await bothWays('keys', 'true', {WG_HIDE_KEYS: 'never'})) {
      const text = file => readFileSync(host.at(`${folder}/oak/${file}`), 'latin1');
      assert.deepEqual((await opened(folder)).problems, []);
      assert.match(text('wg-show.txt'), /private key: \(hidden\)/);
      assert.match(text('xfrm-state.txt'), /dst 192\.0\.2\.7/);
      assert.match(text('xfrm-policy.txt'), /dst 10\.8\.0\.0\/24/);
      assert.deepEqual(
        filesOf(folder).filter(file => text(file).includes(KEY)),
        [],
      );
    }
  });

  test('asks no daemon that does not run, and runs nothing that would load a module', async t => {
    t.after(() => host.sh('rm bin/*'));
    for (const tool of [
      'docker',
      'podman',
      'firewall-cmd',
      'ufw',
      'wg',
      'nft',
      'ipset',
      'conntrack',
      'iptables-nft-save',
    ])
      host.mock(tool, `echo ${tool} >>${host.at('asked')}`);
    host.mock('ss', `[ "$1" = -V ] || [ -n "$PROC_ROOT" ] || echo ss >>${host.at('asked')}; exec ${pathOf('ss')} "$@"`);
    host.mock('ip', `case "$*" in *xfrm*) echo xfrm >>${host.at('asked')} ;; esac; exec ${pathOf('ip')} "$@"`);
    writeFileSync(host.at('asked'), '');
    writeFileSync(host.at('kallsyms'), '0000000000000000 T start_kernel\n');
    for (const folder of await bothWays('bare', 'mount --bind kallsyms /proc/kallsyms')) {
      const {problems, cluster} = await opened(folder);
      assert.deepEqual([problems, cluster.nodes.get('oak').rules.completeFamilies.toSorted()], [[], [4, 6]]);
      assert.ok(filesOf(folder).includes('ss.txt'));
    }
    assert.equal(readFileSync(host.at('asked'), 'utf8'), '');
  });

  test('a killed hopline leaves no capture in any of them', async () => {
    const run = host.start([
      'sh',
      '-c',
      'echo $$ >killed.pid; exec "$@"',
      'sh',
      process.execPath,
      CLI,
      'collect',
      '--local',
    ]);
    await run.says(/capturing on/);
    const running = async () => Number(await host.sh('cat /proc/[0-9]*/comm 2>/dev/null | grep -c tcpdump || true'));
    assert.equal(await running(), 2);
    await host.sh('kill -KILL $(cat killed.pid)');
    await until('tcpdump to end', async () => (await running()) === 0);
  });
});
