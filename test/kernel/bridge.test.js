import assert from 'node:assert/strict';
import {test} from 'node:test';
import {bridgeCallsNetfilter} from '../../src/model/devices.ts';
import {assumptionTexts} from '../../src/view/assumptions.ts';
import {traceOf} from '../../src/view/trace.ts';
import {bridged, ROUTES} from './router.js';

const FORWARDING = 'net.ipv4.ip_forward = 1\n';
const MANY = `net.core.somaxconn = 4096\n${Array.from({length: 250}, (_, at) => `net.ipv4.conf.v${at}.tag = 0\n`).join('')}`;
const setTo = value => `net.bridge.bridge-nf-call-iptables = ${value}\n`;

for (const [name, sysctl, own, expected] of [
  ['a whole listing without its settings', `$ sysctl net\n${FORWARDING}`, 1, false],
  ['the same under sudo, with errors hidden', `$ sudo sysctl -a 2>/dev/null\n${FORWARDING}`, 0, false],
  ['the same with no command', MANY, 0, false],
  ['a grep that would have found them', `$ sysctl -a | grep -E "ip_forward|bridge-nf"\n${FORWARDING}`, 0, false],
  ['a grep for something else', `$ sysctl -a | grep forward\n${FORWARDING}`, 0, undefined],
  ['a grep that leaves them out', `$ sysctl -a | grep -v bridge\n${FORWARDING}`, 0, undefined],
  ['a listing that was cut', `$ sysctl -a\n...\n${FORWARDING}`, 0, undefined],
  ['a few settings with no command', `net.core.somaxconn = 4096\n${FORWARDING}`, 0, undefined],
  ['the sysctl at 0', setTo(0), 0, false],
  ["the sysctl at 0 and the bridge's own option at 1", setTo(0), 1, true],
  ['the sysctl at 1', `$ sysctl net\n${setTo(1)}${FORWARDING}`, 0, true],
]) {
  test(`bridge netfilter, given ${name}`, async () => {
    const {node, walk} = await bridged(
      {bridge: `nf_call_iptables ${own} nf_call_ip6tables 0`},
      {filter: ['FORWARD -j DROP']},
      {sysctl},
    );
    assert.equal(bridgeCallsNetfilter(node, 'lan', 4)?.on, expected);
    const [{ending, assumptions}] = walk('10.5.0.2:40000', '10.5.0.3:80');
    assert.equal(ending.kind, expected === false ? 'sent' : 'dropped');
    assert.equal(assumptions.length, Number(expected === undefined));
  });
}

const [FROM, TO] = ['10.5.0.2:40000', '10.5.0.3:80'];
const port = (more, state = 'forwarding') => `state ${state} hairpin off ${more}`;
const ISOLATED = port('isolated on');
const fates = walks =>
  walks.map(({probability, ending}) => `${probability} ${ending.cause ?? ending.interface ?? 'here'}`);

for (const [name, options, dumps, to, expected, assumed] of [
  ['two isolated ports', {p2: ISOLATED, p3: ISOLATED}, {}, TO, ['1 bridge-port']],
  ['one isolated port', {p2: ISOLATED, p4: ISOLATED}, {}, TO, ['1 p3']],
  ['an isolated port and the node', {p2: ISOLATED, p3: ISOLATED}, {}, '10.5.0.1:80', ['1 here']],
  ['only isolated ports, and no FDB', {p2: ISOLATED, p3: ISOLATED, p4: ISOLATED}, {fdb: null}, TO, ['1 bridge-port']],
  [
    'some isolated ports, and no FDB',
    {p2: ISOLATED, p3: ISOLATED},
    {fdb: null},
    TO,
    ['1 lan', '0 bridge-port'],
    /isolated/,
  ],
  ['a blocking port ahead', {p3: port('', 'blocking')}, {}, TO, ['1 bridge-port', '0 p3'], /p3 is blocking/],
  [
    'a learning port behind',
    {p2: port('', 'learning')},
    {},
    '10.5.0.1:80',
    ['1 bridge-port', '0 here'],
    /p2 is learning/,
  ],
  ['a locked port that knows the sender', {p2: port('locked on')}, {}, TO, ['1 p3']],
  ['a locked port, and no FDB', {p2: port('locked on')}, {fdb: null}, TO, ['1 lan', '0 bridge-port'], /locked/],
  ['a port without flooding', {p3: port('flood off')}, {fdb: null}, TO, ['1 lan'], /does not flood to p3/],
  ['VLAN filtering', {bridge: 'vlan_filtering 1'}, {}, TO, ['1 p3'], /filters VLANs/],
  [
    'isolated ports for which the node answers ARP',
    {p2: ISOLATED, p3: ISOLATED},
    {arp: 'net.ipv4.conf.lan.proxy_arp_pvlan = 1\n'},
    TO,
    ['1 p3', '0 bridge-port'],
    /answer ARP/,
  ],
]) {
  test(`a bridge with ${name}`, async () => {
    const walks = (await bridged(options, {}, dumps)).walk(FROM, to);
    assert.deepEqual(fates(walks), expected);
    assert.match(assumptionTexts(walks[0].assumptions).join(), assumed ?? /^$/);
  });
}

test('the options of a port are read from `bridge link` and from JSON too', async () => {
  const json = ifname => ({ifname, flags: ['UP'], master: 'lan', state: 'forwarding', hairpin: false, isolated: true});
  const text = name =>
    `5: ${name}: <UP> mtu 1500 master lan state forwarding priority 32 cost 2\n    hairpin off isolated on\n`;
  for (const links of [JSON.stringify(['p2', 'p3'].map(json)), text('p2') + text('p3')]) {
    const {walk} = await bridged({p2: 'priority 32', p3: 'priority 32'}, {}, {links});
    assert.deepEqual(fates(walk(FROM, TO)), ['1 bridge-port']);
  }
});

test('conntrack takes the routed answer to a SYN that was only bridged for invalid', async () => {
  const filter = ['FORWARD -m conntrack --ctstate INVALID -j DROP'];
  const {walk} = await bridged({}, {filter}, {sysctl: setTo(0)});
  const flow = {state: 'established', direction: 'reply', opening: walk('10.0.0.9:40000', TO, {interface: 'p2'})[0]};
  assert.equal(walk(TO, '10.0.0.9:40000', {flow, header: {tcpFlags: 0x12}})[0].ending.cause, 'rule');
});

test('a connection that was masqueraded while bridged is dropped when it is routed elsewhere', async () => {
  const dumps = {route: `${ROUTES}10.5.0.0/24 dev lan\n10.5.0.3 via 10.1.0.7 dev eth1\n`};
  const {walk} = await bridged({}, {nat: ['POSTROUTING -j MASQUERADE']}, dumps);
  const flow = {state: 'established', direction: 'original', opening: walk(FROM, TO)[0]};
  assert.equal(walk(FROM, TO, {flow, interface: 'eth0'})[0].ending.cause, 'masquerade-moved');
});

test('the answer of a trace takes a port to be as its request did', async () => {
  const {cluster} = await bridged({p3: port('', 'blocking')}, {});
  const {branches} = traceOf(cluster, {from: '10.5.0.2', to: TO});
  assert.deepEqual(
    branches.map(({outcome, findings}) => [outcome, ...findings.map(({code}) => code)]),
    [['dropped', 'bridge-port'], ['delivered']],
  );
});
