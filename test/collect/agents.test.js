import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {describe, test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {ciliumTool, RECORDED} from '../support/cilium-agent.js';
import {machine} from '../support/machine.js';
import {CLI, lacking, pathOf} from '../support/namespaces.js';
import {vainRequest} from '../support/two-nodes.js';

const SECRET = 'swordfish';
const NEEDS = ['tcpdump', 'nsenter', 'setpriv', 'busybox'];
const APART = ['unshare', '--mount', '--pid', '--fork', '--mount-proc'];

/** Each fills the folder `saved`. The script and `live` each have their own way to ask an agent. */
const WAYS = {
  async "the script, in BusyBox's shell"(host) {
    const {out} = await host.run(['sh', '-c', '"$0" "$1" collect --script -d 0.1 | busybox sh', process.execPath, CLI]);
    mkdirSync(host.at('saved'));
    execFileSync('tar', ['-xf', host.at(/wrote (\S+);/.exec(out)[1]), '-C', host.at('saved')]);
  },
  live: host => host.hopline(['live', '-d', '0.1', '--save', 'saved']),
};

async function newHost(t) {
  const host = await machine('oak');
  t.after(() => host.lab.destroy());
  return host;
}

async function savedBy(gather, host) {
  await gather(host);
  const {cluster, problems} = await gatherEvidence([host.at('saved')], {captures: false});
  const names = readdirSync(host.at('saved/oak')).filter(name => /^(cilium|ovs|ovn)-/.test(name));
  const files = Object.fromEntries(names.map(name => [name, readFileSync(host.at(`saved/oak/${name}`), 'utf8')]));
  return {files, node: cluster.nodes.get('oak'), problems: problems.map(({message}) => message)};
}

/** A process of that name, with a tool that only its own mount namespace has. */
function startContainer(host, daemon, tool, script, {as = []} = {}) {
  writeFileSync(host.at('tool'), script, {mode: 0o755});
  const boot = `mount -t tmpfs none bin; cp tool bin/${tool}; cp /bin/sh bin/${daemon}
    exec "$@" bin/${daemon} -c 'echo up; read -r _'`;
  return host.start([...APART, 'sh', '-ec', boot, 'sh', ...as]).says(/^up$/m);
}

const recorded = () =>
  Object.fromEntries(readdirSync(RECORDED).map(name => [name, readFileSync(join(RECORDED, name), 'utf8')]));

const schema = (tool, path) => join(dirname(pathOf(tool)), '../share', `${path}.ovsschema`);
const database = (file, socket, itsSchema) => `ovsdb-tool create /run/${file}.db ${itsSchema}
  ovsdb-server /run/${file}.db --remote=punix:/run/${socket}.sock --unixctl=/run/${file}.ctl --detach`;
const startDaemons = options => `mount -t tmpfs none /run; mkdir /run/openvswitch /run/ovn
  ${database('conf', 'openvswitch/db', schema('ovs-vsctl', 'openvswitch/vswitch'))}
  ovs-vswitchd ${options} --disable-system --pidfile --detach`;
const startSwitch = () => `${startDaemons('--enable-dummy=override')}
  ovs-vsctl add-br br-int -- add-br br-old -- set Bridge br-old protocols=OpenFlow10
  ovs-vsctl add-port br-int tun -- set Interface tun type=geneve options:remote_ip=192.0.2.9 'options:psk="a,\\"${SECRET}"'
  ovs-ofctl -O OpenFlow15 add-group br-int 'group_id=7,type=select,selection_method=dp_hash,bucket=actions=output:1'
  ovs-ofctl add-tlv-map br-int '{class=0x102,type=0x80,len=4}->tun_metadata0'
  ovs-ofctl add-flow br-int 'in_port=LOCAL,udp,actions=ct(commit,zone=5)'
  ovs-ofctl add-flow br-old 'tcp,tp_dst=81,actions=drop'
  ovs-appctl netdev-dummy/receive br-int 'eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),ipv4(src=10.0.0.1,dst=10.0.0.2,proto=17,ttl=64,frag=no),udp(src=999,dst=53)'
  ovs-appctl time/stop
  until ovs-appctl dpctl/dump-conntrack | grep -q zone=5; do sleep 0.05; done`;
const startOvn = () => `
  ${['nb', 'sb'].map(side => database(side, `ovn/ovn${side}_db`, schema('ovn-nbctl', `ovn/ovn-${side}`))).join('\n')}
  ovn-northd --detach
  ovn-nbctl --wait=sb ls-add shop -- acl-add shop to-lport 1001 'tcp.dst == 81' drop -- lb-add web 10.96.0.1:80 10.0.0.2:8080`;

for (const [way, gather] of Object.entries(WAYS)) {
  describe(`${way}, with Cilium`, {skip: lacking(...NEEDS), concurrency: 2}, () => {
    for (const tool of ['cilium-dbg', 'cilium']) {
      test(`saves the maps with the agent's own ${tool}, conntrack first`, async t => {
        const host = await newHost(t);
        host.mock('cilium', 'echo "this is the installer" >&2; exit 1');
        const script = ciliumTool({log: host.at('asked')});
        await startContainer(host, 'cilium-agent', tool, script);
        const {files, problems} = await savedBy(gather, host);
        assert.deepEqual([files, problems], [recorded(), []]);
        assert.match(readFileSync(host.at('asked'), 'utf8'), /^bpf endpoint list\nbpf ct list global\n/);
      });
    }

    test('bears with what a version lacks, names what fails, and hides the options of the store', async t => {
      const host = await newHost(t);
      const cases = `
        'bpf ct list global') echo 'Invalid argument' >&2 ;;
        'bpf ct list') cat ${RECORDED}/cilium-bpf-ct-list.txt ;;
        'bpf tunnel list' | 'bpf ipcache list') echo half; echo 'it broke' >&2; exit 1 ;;
        'config --all') sed 's|^KVStoreOpt$|&\\n    etcd.address                  : https://root:${SECRET}@etcd|' ${RECORDED}/cilium-config.txt ;;`;
      await startContainer(host, 'cilium-agent', 'cilium-dbg', ciliumTool({cases}));
      const {files, problems} = await savedBy(gather, host);
      assert.equal(files['cilium-bpf-ct-list.txt'], recorded()['cilium-bpf-ct-list.txt']);
      assert.match(files['cilium-config.txt'], /etcd.address +: hidden\nKVstoreConnectivityTimeout/);
      assert.equal(files['cilium-bpf-ipcache-list.txt'], undefined);
      assert.match(problems.join('\n'), /^cilium-dbg bpf ipcache list failed on oak.*it broke$/);
    });

    for (const [what, as] of [
      ['lacks CAP_SYS_ADMIN', ['setpriv', '--bounding-set', '-sys_admin']],
      ['is root only in its own user namespace', ['unshare', '--user', '--map-root-user']],
      ['has a network of its own', ['unshare', '--net']],
    ]) {
      test(`runs nothing from a container that ${what}, and says that the maps are unknown`, async t => {
        const host = await newHost(t);
        await host.sh('ip link add cilium_host type veth peer name cilium_net');
        await startContainer(host, 'cilium-agent', 'cilium-dbg', ciliumTool({log: host.at('asked')}), {as});
        const {files, problems} = await savedBy(gather, host);
        assert.deepEqual([files, existsSync(host.at('asked'))], [{}, false]);
        assert.match(problems.join('\n'), /^cilium-dbg failed on oak.*not installed.*$/);
      });
    }
  });

  test(`${way}: a node without an agent runs none of their tools`, {skip: lacking(...NEEDS)}, async t => {
    const host = await newHost(t);
    for (const tool of ['cilium-dbg', 'cilium', 'ovs-vsctl', 'ovn-nbctl', 'ovn-sbctl'])
      host.mock(tool, `touch ${host.at('asked')}`);
    const {files, problems} = await savedBy(gather, host);
    assert.deepEqual([files, problems, existsSync(host.at('asked'))], [{}, [], false]);
  });

  test(`${way}: rules are read in kube-proxy's container if the node's tool fails`, {
    skip: lacking(...NEEDS, 'ipset'),
  }, async t => {
    const host = await newHost(t);
    await host.sh(`ipset create guests hash:ip`);
    host.mock('ipset', 'echo "too old for this kernel" >&2; exit 1');
    await startContainer(host, 'kube-proxy', 'ipset', `#!/bin/sh\nexec ${pathOf('ipset')} "$@"\n`);
    assert.deepEqual((await savedBy(gather, host)).problems, []);
    assert.match(readFileSync(host.at('saved/oak/ipset.txt'), 'utf8'), /^create guests /);
  });

  const skip = lacking(...NEEDS, 'ovs-vswitchd', 'ovn-northd');
  describe(`${way}, with Open vSwitch`, {skip, concurrency: 2}, () => {
    test('saves each bridge of a container in the latest version that it speaks, with OVN and without keys', async t => {
      const host = await newHost(t);
      await host.start([...APART, 'sh', '-ec', `${startSwitch()}${startOvn()}; echo up; read -r _`]).says(/^up$/m);
      const {files, problems} = await savedBy(gather, host);
      assert.deepEqual(problems, []);
      for (const [file, pattern] of Object.entries({
        'ovs-ofctl-dump-flows-br-int': /OF1\.5.*actions=ct\(commit,zone=5\)/s,
        'ovs-ofctl-dump-flows-br-old': /NXST_FLOW.*tp_dst=81 actions=drop/s,
        'ovs-ofctl-dump-groups-br-int': /group_id=7,type=select,selection_method=dp_hash/,
        'ovs-ofctl-dump-tlv-map-br-int': /0x102\s+0x80/,
        'ovs-ofctl-show-br-int': /1\(tun\)/,
        'ovs-dpctl-dump-conntrack': /^udp,orig=\(src=10\.0\.0\.1.*zone=5/,
        'ovs-vsctl-show': /psk=hidden, remote_ip/,
        'ovs-vsctl-list-interface': /psk=hidden, remote_ip/,
        'ovn-sbctl-lflow-list': /uuid=0x.*tcp\.dst == 81/,
        'ovn-nbctl-list-acl': /match +: "tcp\.dst == 81"/,
        'ovn-nbctl-list-load_balancer': /"10\.96\.0\.1:80"/,
      }))
        assert.match(files[`${file}.txt`] ?? '', pattern, file);
      assert.ok(!JSON.stringify(files).includes(SECRET));
    });

    test("saves the host's own switch, misses no OVN, and gives no tool a name that it would connect to", async t => {
      const host = await newHost(t);
      await host.start(['sh', '-ec', `${startSwitch()}; ovs-vsctl add-br unix:x; echo up; read -r _`]).says(/^up$/m);
      const {files, problems} = await savedBy(gather, host);
      assert.match(files['ovs-ofctl-dump-flows-br-old.txt'], /tp_dst=81/);
      assert.deepEqual(
        problems.filter(problem => !/unix:x failed.*not passed to a tool/.test(problem)),
        [],
      );
      assert.equal(problems.length, 4);
    });
  });
}

function addClient(host, device, address, more) {
  host.lab.add('client');
  host.lab.sh('oak', `ip link add ${device} up type veth peer name eth0 netns ${host.lab.fullName('client')}`);
  host.lab.sh('client', `ip link set eth0 up; ip addr add ${address}/24 dev eth0; ${more}`);
}

/** Asserts that `live`, and `explain` and `trace` on what `collect` saved, all blame a line that matches. */
async function assertBlamed(host, from, to, code, line) {
  const live = host.start([process.execPath, CLI, 'live', '--json', '--save', 'live', 'tcp']);
  const collect = host.start([
    'sh',
    '-c',
    'echo $$ >pid; exec "$@"',
    'sh',
    process.execPath,
    CLI,
    'collect',
    '--local',
    '-d',
    '5m',
    '-o',
    'saved',
  ]);
  await Promise.all([live.says(/capturing on/), collect.says(/capturing on/)]);
  await host.lab.run('outside', ['sh', '-c', vainRequest(host.lab, 'client', to)]);
  await host.sh('kill $(cat pid)');
  assert.equal(await collect.ended, 0, collect.err);
  assert.doesNotMatch(collect.err, /failed|holds no|skipped/);
  await live.says(/"target".*\n/);
  const answer = async (...words) => JSON.parse((await host.hopline([...words, '--json', 'saved'])).out);
  for (const {findings} of [
    JSON.parse(live.out.split('\n')[0]),
    (await answer('explain', '--filter', 'tcp')).connections[0],
    (await answer('trace', '--from', from, '--to', to)).branches[0],
  ]) {
    assert.equal(findings[0]?.code, code, JSON.stringify(findings));
    const [{file, line: number}] = findings[0].evidence;
    assert.match(readFileSync(host.at(file), 'utf8').split('\n')[number - 1], line);
  }
}

describe('from real packets to the line that dropped them', {concurrency: 2}, () => {
  test("Cilium's policy", {skip: lacking(...NEEDS, 'curl', 'ss')}, async t => {
    const host = await newHost(t);
    // As the agent had them. With no program on the devices, a route drops the packets.
    const [pod, router] = ['10.244.22.161', '10.244.22.57'];
    addClient(host, 'lxc0 index 11', pod, `ip route add default via ${router}`);
    await host.sh(`ip link add cilium_host up type veth peer name cilium_net; ip link set cilium_net up
      ip addr add ${router} dev cilium_host; ip route add ${pod} dev lxc0; ip route add blackhole 198.51.100.0/24`);
    await startContainer(host, 'cilium-agent', 'cilium-dbg', ciliumTool());
    await assertBlamed(host, pod, '198.51.100.7:81', 'policy-drop', /^Endpoint ID: 139$/);
  });

  const skip = lacking(...NEEDS, 'curl', 'ss', 'ovs-vswitchd') || (!existsSync('/dev/net/tun') && 'needs /dev/net/tun');
  test("Open vSwitch's flow", {skip}, async t => {
    const host = await newHost(t);
    addClient(host, 'port1', '10.7.0.2', 'ip neigh add 10.7.0.3 lladdr 02:00:00:00:00:03 dev eth0');
    const boot = `${startDaemons('')}
      ovs-vsctl add-br br0 -- set Bridge br0 datapath_type=netdev -- add-port br0 port1
      ovs-vsctl set Interface port1 external_ids:ip_addresses=10.7.0.2/24
      ovs-ofctl add-flow br0 'priority=9,tcp,nw_src=10.7.0.2,tp_dst=81,actions=drop'`;
    await host.start([...APART, 'sh', '-ec', `${boot}; echo up; read -r _`]).says(/^up$/m);
    await assertBlamed(host, '10.7.0.2', '10.7.0.3:81', 'rule-drop', /tp_dst=81 actions=drop/);
  });
});
