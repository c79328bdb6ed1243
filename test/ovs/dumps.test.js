import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {readDumps} from '../../src/dumps/read-dumps.ts';
import {trace} from '../../src/index.ts';
import {emptyNode} from '../../src/model/node.ts';
import {filesOf, gather, problemsOf} from '../input/folder.js';

const textsOf = folder =>
  Object.fromEntries(Object.entries(filesOf(folder)).map(([name, bytes]) => [name, `${bytes}`]));
const [FIXTURES, OVN] = [textsOf('test/fixtures/ovs'), textsOf('test/fixtures/ovn/ovn-worker')];
const host = name => FIXTURES[`plain/host1/${name}.txt`];
const [SHOW, PORTS, FLOWS, GROUPS] = [
  'vsctl-show',
  'ofctl-show-br0',
  'ofctl-dump-flows-br0',
  'ofctl-dump-groups-br0',
].map(name => host(`ovs-${name}`));
const NETWORK = {'ip-addr.txt': host('ip-addr'), 'ip-route.txt': host('ip-route')};
/** By command: what each dialect prints of one bridge. */
const DIALECTS = Object.fromEntries(
  FIXTURES['dialects.txt']
    .split(/^host1\$ /m)
    .slice(1)
    .map(part => /^(.*?)\n(.*)$/s.exec(part).slice(1)),
);

const inFolder = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([name, text]) => [`${folder}/${name}`, text]));

async function read(files, folder = 'host1') {
  const evidence = await gather(inFolder(folder, files));
  const [node] = evidence.cluster.nodes.values();
  return {node, ovs: node.ovs, problems: problemsOf(evidence)};
}

/** Where the last files that were read send the client's packet for the address with two backends. */
async function backends() {
  const {branches} = await trace(['.'], {from: '10.50.1.4', to: '10.60.0.10:80'});
  return branches.map(({server, probability}) => `${server} ${probability}`).sort();
}
const BOTH = ['10.50.1.5:8080 0.5', '10.50.2.6:8080 0.5'];

test("ports are joined from the database and from OpenFlow's names, which are cut", async () => {
  const {ovs, problems} = await read(
    Object.fromEntries(Object.entries(OVN).filter(([name]) => /^ov.*txt$/.test(name))),
  );
  assert.deepEqual(problems, []);
  const rows = ovs.bridges
    .get('br-int')
    .ports.map(({name, number, type, peer}) => [name, number, type, peer ?? ''].join(' ').trim());
  assert.equal(rows.length, 6);
  assert.ok(rows.includes('br-int 65534 internal'));
  assert.match(
    rows.find(row => row.startsWith('patch')),
    /^patch-br-int-to-br-ex_ovn-worker \d patch patch-br-ex_ovn-worker-to-br-int$/,
  );
  assert.equal(ovs.ports.get('6844d0909128ccb').externalIds.get('iface-id'), 'default_client');
  assert.deepEqual(ovs.bridges.get('br-int').tlvs, [{optionClass: 0x102, type: 0x80, length: 4, field: 0}]);
  assert.equal(ovs.zones.get(0), 'GR_ovn-worker_snat');
});

for (const [command, text] of Object.entries(DIALECTS).filter(([command]) => command.includes('dump-flows')))
  test(`\`${command}\` leads to the same backends, under its prompt and as a file with no name`, async () => {
    const groups = DIALECTS[command.replace('dump-flows', 'dump-groups')]?.replace(/^$/, GROUPS) ?? GROUPS;
    const ports = {...NETWORK, 'show.txt': SHOW, 'ports.txt': DIALECTS['ovs-ofctl show br0']};
    const log = `root@host1:~# ${command}\n${text}root@host1:~# ovs-ofctl dump-groups br0\n${command.includes('appctl') ? GROUPS : groups}`;
    const prompted = await read({...ports, 'terminal.log': log});
    assert.deepEqual([prompted.problems, prompted.ovs.bridges.get('br0').flowDump.clue], [[], 'command']);
    assert.deepEqual(await backends(), BOTH);
    const loose = await read({...ports, 'a.txt': text, 'b.txt': GROUPS});
    assert.deepEqual([loose.problems, loose.ovs.bridges.get('br0').flowDump.clue], [[], 'ports']);
    assert.deepEqual(await backends(), BOTH);
  });

test("OpenStack's `ovs-vsctl show` has managers, controllers, tags, a bond and a port that is gone", async () => {
  const show = `compute1$ sudo ovs-vsctl show
0b5f2c1e-7a44-4e0c-9d52-3c1f0e6a9b17
    Manager "ptcp:6640:127.0.0.1"
        is_connected: true
    Bridge "br-ex"
        Controller "tcp:127.0.0.1:6633"
            is_connected: true
        fail_mode: secure
        datapath_type: netdev
        Port "bond0"
            trunks: [10, 20]
            Interface "eno1"
            Interface "eno2"
        Port "tap3f1c9a20-7b"
            tag: 4
            Interface "tap3f1c9a20-7b"
                error: "could not open network device tap3f1c9a20-7b (No such device)"
        Port "vxlan-0a000002"
            Interface "vxlan-0a000002"
                type: vxlan
                options: {df_default="true", dst_port="8472", in_key=flow, out_key=flow, remote_ip="10.0.0.2"}
                bfd_status: {diagnostic="No Diagnostic", flap_count="1", forwarding="true"}
    ovs_version: "2.11.0"
`;
  const {node, ovs, problems} = await read({'log.txt': show}, 'compute1');
  const {ports, isUserspace} = ovs.bridges.get('br-ex');
  assert.deepEqual([problems, isUserspace], [[], true]);
  assert.deepEqual(
    ports.map(({name, bond, tag, trunks, error}) => [name, bond, tag ?? trunks, !!error]),
    [
      ['eno1', 'bond0', [10, 20], false],
      ['eno2', 'bond0', [10, 20], false],
      ['tap3f1c9a20-7b', undefined, 4, true],
      ['vxlan-0a000002', undefined, undefined, false],
    ],
  );
  assert.deepEqual(node.interfaces.get('vxlan_sys_8472').tunnel, {kind: 'vxlan', port: 8472});
});

test('flows that name their ports need no list of them', async () => {
  const names = DIALECTS['ovs-ofctl -O OpenFlow15 --names dump-flows br0'];
  await read({...NETWORK, 'flows-br0.txt': names, 'groups-br0.txt': GROUPS});
  assert.deepEqual(await backends(), BOTH);
});

test('flows that fit several bridges are given to none', async () => {
  const {ovs, problems} = await read({'show.txt': SHOW, 'flows.txt': host('ovs-ofctl-dump-flows-br-phys')});
  assert.ok([...ovs.bridges.values()].every(({flowDump}) => !flowDump));
  assert.match(problems.join(), /flows.txt:1: nothing tells which bridge this is of; put one of br-phys, br0 into/);
});

test('two bridges may have the same flows', async () => {
  const flows = host('ovs-ofctl-dump-flows-br-phys');
  const {ovs, problems} = await read({'show.txt': SHOW, 'br0.flows': flows, 'br-phys.flows': flows});
  assert.deepEqual([problems, ...[...ovs.bridges.values()].map(each => each.flowDump.clue)], [[], 'file', 'file']);
});

test('a dump is not whole if its command selects flows, if it went through grep, or if a line is cut', async () => {
  const logs = [
    `$ ovs-ofctl dump-flows br0 table=0\n${FLOWS}`,
    `$ ovs-ofctl dump-flows br0 | grep 10.50\n${FLOWS}`,
    `$ ovs-ofctl dump-flows br0\n${FLOWS.slice(0, FLOWS.lastIndexOf('priority'))}`,
    `$ ovs-ofctl dump-flows br0 --names\n${FLOWS}`,
  ];
  const wholes = [];
  for (const log of logs) wholes.push((await read({'log.txt': log})).ovs.bridges.get('br0').flowDump.isWhole);
  assert.deepEqual(wholes, [false, false, false, true]);
});

test('a dump whose top is cut off gains no flow, and its empty first table drops nothing', async () => {
  const cut = FLOWS.slice(FLOWS.indexOf('ct_state=+inv'));
  const {ovs, problems} = await read({...NETWORK, 'show.txt': SHOW, 'ports.txt': PORTS, 'br0.txt': cut});
  assert.ok(ovs.bridges.get('br0').flows.every(({table}) => table >= 20));
  assert.match(problems.join(), /br0.txt:1: line skipped: its start is cut off/);
  await read({...NETWORK, 'show.txt': SHOW, 'ports.txt': PORTS, 'br0.txt': cut.replace(/.*\n/, '')});
  const {branches} = await trace(['.'], {from: '10.50.1.4', to: '10.50.1.5:80', interface: 'veth6844d090'});
  assert.deepEqual(branches[0].findings, []);
});

test('two dumps of a bridge that differ are told of', async () => {
  const {problems} = await read({'br0-before.txt': FLOWS, 'br0-after.txt': FLOWS.replace(/.*=drop\n/, '')});
  assert.match(problems.join(), /br0 has other flows here than in/);
});

test("the datapath's conntrack keeps its zones, and its flows and the ports' counters are passed over", async () => {
  const {node, problems} = await read({
    'ct.txt': host('ovs-dpctl-dump-conntrack'),
    'dp.txt': FIXTURES['dpctl-dump-flows.txt'],
    'show.txt': host('ovs-dpctl-show'),
    'ports.txt':
      'OFPST_PORT reply (xid=0x2): 1 ports\n  port LOCAL: rx pkts=0, bytes=0, drop=0, errs=0, frame=0, over=0, crc=0\n           tx pkts=0, bytes=0, drop=0, errs=0, coll=0\n',
  });
  const {zone, reply} = [...node.conntrack].find(({original}) => original.dst === '10.60.0.17');
  assert.deepEqual([zone, reply.src, reply.sport, problems], [7, '10.50.2.6', 8080, []]);
});

test('of the many dumps of one bridge in an sos report, the latest version is used', async () => {
  const commands = {
    'ovs-vsctl_-t_5_show': SHOW,
    'ovs-ofctl_show_br0': DIALECTS['ovs-ofctl show br0'],
    'ovs-ofctl_-O_OpenFlow15_show_br0': PORTS,
    'ovs-ofctl_dump-flows_br0': DIALECTS['ovs-ofctl  dump-flows br0'],
    'ovs-ofctl_-O_OpenFlow11_dump-flows_br0': 'ovs-ofctl: br0: failed to connect to socket (Broken pipe)\n',
    'ovs-ofctl_-O_OpenFlow13_dump-flows_br0': DIALECTS['ovs-ofctl -O OpenFlow13 dump-flows br0'],
    'ovs-ofctl_-O_OpenFlow15_dump-flows_br0': FLOWS,
    'ovs-ofctl_-O_OpenFlow15_dump-groups_br0': GROUPS,
    'ovs-appctl_dpctl.dump-conntrack_-m_system_ovs-system': host('ovs-dpctl-dump-conntrack'),
    'ovs-appctl_coverage.show': 'Event coverage, avg rate over last: 5 seconds\n',
  };
  const files = {
    ...inFolder('openvswitch', commands),
    'ovn_host/ovs-ofctl_-O_OpenFlow13_dump-flows_br0': commands['ovs-ofctl_-O_OpenFlow13_dump-flows_br0'],
    'networking/ip_-d_address': host('ip-addr'),
    'networking/ip_route_show_table_all': host('ip-route'),
  };
  const {node, ovs, problems} = await read(files, 'sosreport-host1-2027-01-02-abcdefg/sos_commands');
  assert.deepEqual([node.name, problems, node.conntrack.length > 0], ['host1', [], true]);
  assert.match(ovs.bridges.get('br0').flowDump.place.file, /OpenFlow15/);
  assert.deepEqual(await backends(), BOTH);
});

test("the layout of Antrea's support bundle is read, which has no database", async () => {
  const files = {
    flows: DIALECTS['ovs-ofctl -O OpenFlow15 --names dump-flows br0'].replace(/^.*?(?=table=)/gm, ''),
    groups: GROUPS.replace(/^.*\n /, ''),
    ovsports: PORTS.slice(PORTS.indexOf(' 1('), PORTS.indexOf(' LOCAL(')),
    address: host('ip-addr'),
    route: host('ip-route'),
    ipset: '',
    agentinfo: 'metadata:\n  name: host1\n',
    networkpolicies: '[]\n',
    'logs/ovs/ovs-vswitchd.log': '2027-01-02T16:18:52.285Z|00004|reconnect|INFO|connecting...\n',
  };
  const {node, ovs, problems} = await read(files, 'support-bundles_20270102T110000Z/agent_host1');
  assert.deepEqual([node.name, [...ovs.bridges.keys()], problems], ['host1', ['br-int'], []]);
  const {branches} = await trace(['.'], {from: '10.50.1.4', to: '10.50.2.6:8080'});
  assert.ok(branches[0].request.some(({text}) => text.includes('VXLAN 42, for 192.168.56.34:4789')));
});

test('dumps that are cut or shuffled anywhere are read without a crash, and make up no flow', () => {
  const texts = [
    SHOW,
    PORTS,
    FLOWS,
    GROUPS,
    OVN['ovs-vsctl-list-interface.txt'],
    OVN['ovs-ofctl-dump-tlv-map-br-int.txt'],
  ];
  const piece = fc
    .tuple(fc.constantFrom(...texts), fc.nat(3000), fc.nat(3000))
    .map(([text, from, length]) => text.slice(text.lastIndexOf('\n', from % text.length) + 1).slice(0, length));
  fc.assert(
    fc.property(fc.array(piece, {minLength: 1, maxLength: 4}), pieces => {
      const node = emptyNode('a');
      readDumps(
        node,
        pieces.map((text, index) => ({file: `br0-${index}`, firstLine: 1, lines: text.split('\n')})),
      );
      for (const {flows} of node.ovs?.bridges.values() ?? [])
        for (const {matchText} of flows) assert.ok(FLOWS.includes(matchText));
    }),
    {seed: 17, numRuns: 300},
  );
});

test('flows that plain OpenFlow 1.0 has printed without their registers are not used', async () => {
  const flows = DIALECTS['ovs-ofctl  dump-flows br0'].replace('NXST_FLOW', 'OFPST_FLOW').replace(/,reg\d=[\w/]+/g, '');
  const {ovs, problems} = await read({...NETWORK, 'show.txt': SHOW, 'flows-br0.txt': flows});
  assert.equal(ovs.bridges.get('br0').flowDump, undefined);
  assert.match(problems.join(), /left conditions out of the flows/);
});
