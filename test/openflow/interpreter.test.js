import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import {Connections} from '../../src/dataplane/ovs/openflow/connections.ts';
import {interpret} from '../../src/dataplane/ovs/openflow/interpret.ts';
import {ovnReply} from '../../src/dataplane/ovs/openflow/ovn-controller.ts';
import {endsIn, packetOf} from '../../src/dataplane/ovs/openflow/packet.ts';
import {verdictOf} from '../../src/dataplane/ovs/openflow/provenance.ts';
import {trace} from '../../src/index.ts';
import {saved} from '../diff/states.js';
import {filesOf} from '../input/folder.js';
import {bridgeOf} from './bridges.js';

// What a trace cannot show: what is not known, who is to blame, and why a packet ended.

const SYN = {protocol: 6, src: '10.0.0.1', sport: 40000, dst: '10.0.0.2', dport: 80, tcpFlags: 2, ttl: 64};
const NUMBERED = [1, 2, 3].map(number => ({name: `p${number}`, number}));

function pass(flows, {groups, ports = NUMBERED, header = SYN, answer = false, choice = 0} = {}) {
  const bridge = bridgeOf({ports}, flows.join('\n'), groups);
  const asked = [];
  const shares = [];
  const around = {
    bridges: [bridge],
    conntrack: new Connections().track,
    holds({tests}) {
      asked.push(tests.map(({text}) => text).join());
      return answer;
    },
    draw(outcomes, share) {
      shares.push(...outcomes.map(share));
      return outcomes[choice];
    },
  };
  const {events, lookups} = interpret({bridge, port: bridge.ports[0], packet: packetOf(header)}, around);
  const told = events.map(({kind, port, reason, about}) =>
    `${kind} ${reason ?? about ?? port?.name ?? port?.number ?? ''}`.trim(),
  );
  return {events, lookups, asked, shares, told, end: events.at(-1)};
}

test('an unknown field is asked about, unless the rest of the match settles it', () => {
  const flows = [
    'priority=3,udp,novel=1 actions=drop',
    'priority=2,tcp,novel=2 actions=output:2',
    'priority=1 actions=output:3',
  ];
  assert.deepEqual(pass(flows).asked, ['novel=2']);
  assert.deepEqual(
    [false, true].map(answer => pass(flows, {answer}).told),
    [['output p3'], ['output p2']],
  );
});

test('bits that are not known stay so through moves, and are known once a match is taken to hold', () => {
  const flows = [
    'actions=move:NXM_OF_ETH_DST[0..7]->NXM_NX_REG0[8..15],resubmit(,1)',
    'table=1, priority=3,dl_dst=ff:ff:ff:ff:ff:ff actions=drop',
    'table=1, priority=2,reg0=0x501 actions=drop',
    'table=1, priority=1,reg0=0x500 actions=resubmit(,2)',
    'table=2, reg0=0x500 actions=output:2',
  ];
  const {asked, told} = pass(flows, {answer: true});
  assert.deepEqual([asked, told], [['reg0=0x500'], ['output p2']]);
});

test('a clause is not asked about if its conjunction cannot hold', () => {
  const flows = port => [
    'novel=1 actions=conjunction(7,1/2)',
    `tcp,tp_dst=${port} actions=conjunction(7,2/2)`,
    'conj_id=7 actions=output:2',
  ];
  assert.deepEqual(pass(flows(81)).asked, []);
  assert.deepEqual(
    pass(flows(80), {answer: true}).end.by.clauses.map(({place}) => place.line),
    [1, 2],
  );
});

test('what is passed over is doubted', () => {
  assert.deepEqual(pass(['actions=encap(nsh),output:2']).told, ['doubt action', 'output p2']);
  assert.deepEqual(pass(['actions=group:9']).told, ['doubt group', 'drop no-group']);
  assert.deepEqual(pass(['tcp actions=output:2', 'ip actions=drop']).told, ['doubt overlap', 'output p2']);
  assert.deepEqual(pass(['tcp actions=output:2', 'ip actions=output:2']).told, ['output p2']);
});

test('ports that have only names', () => {
  const ports = [{name: 'a-name-of-more-than-15'}, {name: 'other'}];
  const flows = [
    'priority=2,in_port=other actions=drop',
    'priority=1,in_port="a-name-of-more-" actions=output:other,output:"a-name-of-more-"',
  ];
  assert.deepEqual(pass(flows, {ports}).told, ['output other']);
  assert.deepEqual(pass(['in_port=4 actions=output:5'], {ports, answer: true}).told, ['doubt port', 'output 5']);
});

test('a named first table is found also in a sorted dump', () => {
  const flows = ['table=Output, priority=9 actions=output:2', 'table=Root, priority=1 actions=goto_table:Output'];
  for (const order of [flows, flows.toReversed()])
    assert.deepEqual(
      pass(order).lookups.map(({table}) => table),
      ['Root', 'Output'],
    );
});

test('a bucket that numbers a table which the flows name leads to the one that reads what it set', () => {
  const flows = ['table=Root, actions=group:1', 'table=Dnat, reg3=0x5 actions=output:2', 'table=Later, actions=drop'];
  for (const number of [1, 2]) {
    const groups = `group_id=1,type=select,bucket=actions=set_field:0x5->reg3,resubmit(,${number})`;
    assert.deepEqual(pass(flows, {groups}).told, ['doubt table', 'output p2']);
  }
});

test('the callers of a flow do not see what it does after check_pkt_larger', () => {
  const flows = [
    'actions=resubmit(,1),output:NXM_NX_REG0[]',
    'table=1, actions=load:0x2->NXM_NX_REG0[],check_pkt_larger(1)->NXM_NX_REG1[0],load:0x3->NXM_NX_REG0[]',
  ];
  assert.deepEqual(pass(flows).told, ['output p2']);
});

test('each end of a packet has its reason', () => {
  const ends = {
    flow: 'actions=load:0x1->NXM_NX_REG0[]',
    miss: 'actions=resubmit(,1)',
    'same-port': 'actions=output:1',
    'no-port': 'actions=output:9',
    ttl: 'ip actions=mod_nw_ttl:1,dec_ttl,output:2',
    limit: 'actions=output:2,resubmit(,0)',
  };
  for (const [reason, flow] of Object.entries(ends)) assert.deepEqual(pass([flow]).told, [`drop ${reason}`]);
  assert.equal(pass(['ip actions=ct(table=0),ct(table=0)']).end.reason, 'limit');
  assert.deepEqual(pass(['actions=group:1'], {groups: 'group_id=1,type=select'}).told, ['drop no-bucket']);
});

test('buckets and hashes are drawn by weight', () => {
  const groups =
    'group_id=1,type=select,bucket=weight:3,actions=output:2,bucket=weight:0,actions=drop,bucket=actions=output:3';
  const {shares, told} = pass(['actions=group:1'], {groups, choice: 1});
  assert.deepEqual([shares, told], [[0.75, 0.25], ['output p3']]);
  assert.deepEqual(pass(['actions=bundle(eth_src,0,hrw,ofport,members:2,3)'], {choice: 1}).told, ['output p3']);
  assert.deepEqual(
    pass(['actions=multipath(eth_src,0,modulo_n,4,0,NXM_NX_REG0[0..3]),output:NXM_NX_REG0[]'], {choice: 2}).told,
    ['output p2'],
  );
});

test('a drop on a flag is the verdict of the flow that raised it, through moves and past a clone', () => {
  const flows = match => [
    'actions=load:0x2->OXM_OF_METADATA[],resubmit(,1),move:NXM_NX_REG10[12]->OXM_OF_PKT_REG4[49],clone(resubmit(,2)),resubmit(,3)',
    'table=1, tcp actions=load:0x1->NXM_NX_REG10[12]',
    'table=2, actions=load:0x1->NXM_NX_REG8[17]',
    `table=3, ${match}reg8=0x20000/0x20000,metadata=0x2 actions=drop`,
  ];
  assert.equal(verdictOf(pass(flows('')).end).flow.place.line, 2);
  assert.equal(verdictOf(pass(flows('tcp,tp_dst=80,')).end).flow.place.line, 4);
});

test('flows see a NAT only after recirculation, but the packet leaves with it', () => {
  const flows = [
    'ip actions=ct(commit,nat(src=10.9.9.9:1000-2000)),resubmit(,1)',
    'table=1, ip,nw_src=10.0.0.1 actions=output:2',
  ];
  assert.deepEqual(endsIn(pass(flows).end.packet), {src: '10.9.9.9', sport: null, dst: '10.0.0.2', dport: 80});
});

test("what OVN's controller makes of a packet", () => {
  const text = readFileSync(
    new URL('../fixtures/ovn/ovn-worker/ovs-ofctl-dump-flows-br-int.txt', import.meta.url),
    'utf8',
  );
  const {flows} = bridgeOf({}, text);
  const replyTo = pattern => {
    const flow = flows.find(
      ({matchText, actionsText}) => pattern.test(matchText) && actionsText.includes('controller'),
    );
    return ovnReply(flow.actions.find(({kind}) => kind === 'controller').userdata);
  };
  assert.deepEqual(replyTo(/reg8=0x40000/), {kind: 'reject'});
  assert.deepEqual(replyTo(/^ip,.*nw_ttl=1,/), {kind: 'icmp', type: 11, code: 0});
  assert.deepEqual(replyTo(/^ip,reg9=0x2\/0x3/), {kind: 'icmp', type: 3, code: 4});
  assert.deepEqual(pass(['actions=controller(userdata=00.00.00.07.00.00.00.00)']).told, ['controller', 'drop flow']);
  assert.deepEqual(pass(['actions=controller(id=32776,userdata=01.02)']).told, ['controller']);
});

test('a trace of a hairpin learns the flow that its reply needs', async () => {
  const texts = Object.entries(filesOf('test/fixtures/ovn')).filter(([name]) => !name.endsWith('.pcap'));
  const gateway = ' table=34, arp,arp_tpa=10.244.1.1 actions=set_field:0a:58:0a:f4:01:01->arp_sha\n';
  const edited = (name, text) =>
    name.endsWith('flows-br-int.txt') ? text.replace(/^.*, table=69,.*\n/gm, '') + gateway : text;
  const folder = saved(Object.fromEntries(texts.map(([name, bytes]) => [name, edited(name, `${bytes}`)])));
  const {branches} = await trace([folder], {from: '10.244.1.5', to: '10.96.0.10:80'});
  const {findings, reply} = branches.find(({server}) => server === '10.244.1.5:8080');
  assert.deepEqual(findings, []);
  assert.match(reply.at(-1).text, /10\.96\.0\.10:80 → 10\.244\.1\.5/);
});
