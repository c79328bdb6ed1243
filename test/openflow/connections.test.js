import assert from 'node:assert/strict';
import {once} from 'node:events';
import {connect} from 'node:net';
import {join} from 'node:path';
import {test} from 'node:test';
import {reversed} from '../../src/base/address.ts';
import {Connections} from '../../src/dataplane/ovs/openflow/connections.ts';
import {interpret} from '../../src/dataplane/ovs/openflow/interpret.ts';
import {endsIn, packetOf, valueIn} from '../../src/dataplane/ovs/openflow/packet.ts';
import {diceOf} from '../differential/dice.js';
import {noOvs, startOvs} from '../support/ovs.js';
import {bridgeOf, build, load} from './bridges.js';

// A trace only pretends to track connections, so these packets really pass the userspace datapath's conntrack.

const SETS = Number(process.env.OPENFLOW_SETS ?? 30);
const BRIDGE = {name: 'br0', ports: [1, 2, 3].map(number => ({name: `p${number}`, number}))};

/** Requests come by port 1 and pass up to three zones, replies by port 2 and pass them backwards. MACs note what they found. */
function pipeline({pick, times}) {
  const zones = times(1, 3, at => at);
  const stage = (zone, table) => {
    const noted = `move:ct_state[0..7]->eth_dst[${8 * zone}..${8 * zone + 7}],move:ct_mark[0..3]->eth_src[${8 * zone}..${8 * zone + 3}],move:ct_label[64..67]->eth_src[${8 * zone + 4}..${8 * zone + 7}]`;
    const nat = pick([
      '',
      `,nat(dst=10.1.${zone}.1)`,
      `,nat(dst=10.1.${zone}.1:8080)`,
      `,nat(src=10.2.${zone}.1)`,
      `,nat(src=10.2.${zone}.1:999)`,
    ]);
    const commit = `commit,zone=${zone}${nat},exec(load:${pick([1, 6])}->ct_mark[0..3],load:${pick([0, 9])}->ct_label[64..67])`;
    const first = pick([
      `ct(${commit},table=${table + 2})`,
      `ct(${commit},table=${table + 2})`,
      `ct(${commit}),resubmit(,${table + 3})`,
      `resubmit(,${table + 3})`,
    ]);
    return [
      `table=${table},ip actions=ct(table=${table + 1},zone=${zone},nat)`,
      `table=${table + 1},priority=2,ip,in_port=1,ct_state=+new+trk actions=${noted},${first}`,
      `table=${table + 1},priority=1,ip actions=${noted},resubmit(,${table + 3})`,
      `table=${table + 2},ip actions=${noted},resubmit(,${table + 3})`,
    ];
  };
  const lessons = [
    'eth_type=0x800,nw_proto=17',
    pick(['NXM_OF_IP_SRC[]=NXM_OF_IP_DST[]', 'NXM_OF_IP_SRC[16..31]', 'ip_src=10.0.0.2']),
    pick(['NXM_OF_UDP_DST[]=NXM_OF_UDP_SRC[]', 'udp_src=8080', 'NXM_OF_IN_PORT[]']),
    pick(['load:0x5->NXM_OF_ETH_SRC[24..31]', 'load:NXM_OF_IP_DST[0..7]->NXM_OF_ETH_SRC[24..31]']),
  ];
  const learn = `learn(table=5,${lessons})`;
  const way = (port, order) => [
    `udp,in_port=${port} actions=${port === 2 ? 'resubmit(,5),' : ''}resubmit(,${port * 20})`,
    ...order.flatMap((zone, at) => stage(zone, port * 20 + 3 * at)),
    `table=${port * 20 + 3 * order.length},udp actions=${port === 1 ? `${learn},` : ''}output:3`,
  ];
  return [...way(1, zones), ...way(2, zones.toReversed())];
}

test('zones, NAT, marks, labels and learned flows do to requests and replies what they really do', {
  skip: noOvs,
}, async context => {
  const ovs = await startOvs();
  context.after(() => ovs.stop());
  await build(ovs, [BRIDGE]);
  const path = join(ovs.folder, 'p3');
  ovs.run('ovs-vsctl', ['set', 'interface', 'p3', `options:pstream=punix:${path}`]);
  const wire = connect(path);
  context.after(() => wire.destroy());
  await once(wire, 'connect');

  async function send(port, {src, sport, dst, dport}) {
    const arrived = once(wire, 'data');
    await ovs.appctl(
      'netdev-dummy/receive',
      `p${port}`,
      `eth(src=00:00:00:00:00:00,dst=00:00:00:00:00:00),eth_type(0x800),ipv4(src=${src},dst=${dst},proto=17,tos=0,ttl=64,frag=no),udp(src=${sport},dst=${dport})`,
    );
    const frame = (await arrived)[0].subarray(2);
    const address = at => frame.subarray(at, at + 4).join('.');
    return {
      ends: {src: address(26), sport: frame.readUInt16BE(34), dst: address(30), dport: frame.readUInt16BE(36)},
      notes: [0, 6].map(at => frame.readUIntBE(at, 6).toString(16)),
    };
  }

  let translated = 0;
  let taught = 0;
  for (let seed = 1; seed <= SETS; seed++) {
    const flows = pipeline(diceOf(seed));
    // In this order, because a cached flow that is purged repeats its `learn`.
    await ovs.appctl('revalidator/purge');
    load(ovs, BRIDGE.name, {flows, groups: []});
    await ovs.appctl('dpctl/flush-conntrack');
    const bridge = bridgeOf(BRIDGE, ovs.run('ovs-ofctl', ['dump-flows', BRIDGE.name]));
    let entries = [];
    const earlier = [];
    const both = async (port, ends, state) => {
      const connections = new Connections(entries, {state});
      const packet = packetOf({protocol: 17, ...ends}, {eth_src: 0, eth_dst: 0});
      const {events, lookups} = interpret(
        {bridge, port: bridge.ports[port - 1], packet},
        {bridges: [bridge], conntrack: connections.track, earlier},
      );
      entries = connections.entries;
      earlier.push(...lookups);
      taught += lookups.some(({table, flow}) => table === 5 && flow);
      const left = events.find(({kind}) => kind === 'output').packet;
      const real = await send(port, ends);
      const notes = ['eth_dst', 'eth_src'].map(name => valueIn(left, name).toString(16));
      assert.deepEqual(
        {ends: endsIn(left), notes},
        real,
        `seed ${seed}, ${state} by port ${port}:\n${flows.join('\n')}`,
      );
      return real.ends;
    };
    const request = {src: '10.0.0.1', sport: 40000, dst: '10.0.0.2', dport: 80};
    const delivered = await both(1, request, 'new');
    await both(1, request, 'new');
    await both(2, reversed(delivered), 'established');
    await both(1, request, 'established');
    translated += delivered.src !== request.src || delivered.dst !== request.dst;
  }
  assert.ok(translated > SETS / 2 && taught > 0);
});
