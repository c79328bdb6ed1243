import assert from 'node:assert/strict';
import {test} from 'node:test';
import {check, diff} from '../../src/index.ts';
import {caseWith, FLOWS, GROUPS, withoutLines} from './case.js';

const NODE = 'ovn-worker';
const messages = async folder => (await check([folder])).findings.map(({code, message}) => `${code}: ${message}`);
const staleGroups = {[GROUPS(NODE)]: text => text.replaceAll('10.244.2.8:53', '10.244.2.99:53')};

test('healthy flows have no drift, and a policy that shields pods is no fault', async () => {
  const {findings, unchecked} = await check([caseWith()]);
  assert.deepEqual(findings, []);
  assert.deepEqual(
    unchecked.filter(({what}) => /Service/.test(what)),
    [],
  );
});

test('a stale bucket is drift, and the database tells who is behind', async () => {
  const {findings} = await check([caseWith(staleGroups)]);
  assert.deepEqual(
    findings.map(({node, certainty}) => `${node} ${certainty}`),
    [`${NODE} shown`, `${NODE} shown`],
  );
  assert.match(findings[0].message, /sends udp 10\.96\.0\.133:53 .* to 10\.244\.2\.99:53/);
  assert.match(findings[0].fix, /^OVN's database has it right/);
  const stale = {...staleGroups, 'ovn-nbctl-list-load_balancer.txt': staleGroups[GROUPS(NODE)]};
  assert.match((await check([caseWith(stale)])).findings[0].fix, /^OVN's database is out of date too/);
});

test('a node port that either bridge lacks is drift', async () => {
  for (const file of [FLOWS(NODE), FLOWS(NODE).replace('br-int', 'br-ex')])
    assert.deepEqual(await messages(caseWith({[file]: withoutLines(/tp_dst=30086/)})), [
      'drift: Nothing on ovn-worker translates tcp port 30086 (NodePort of Service default/far), which should lead to 10.244.2.6:8080.',
    ]);
});

test('flows of a Service that is gone are left over', async () => {
  const gone = text => {
    const list = JSON.parse(text);
    return JSON.stringify({...list, items: list.items.filter(({metadata}) => !/^self/.test(metadata.name))}, null, 1);
  };
  assert.deepEqual(
    await messages(caseWith({'kubectl.json': gone})),
    [NODE, 'ovn-worker2'].map(
      node => `drift: ${node} still serves tcp 10.96.0.92:80 for default/self, but no Service has it.`,
    ),
  );
});

test('without groups or flows nothing is drift, and what is missing is said', async () => {
  for (const without of [/dump-groups/, /dump-flows/, /ovs-/]) {
    const {findings, unchecked} = await check([caseWith({}, without)]);
    assert.deepEqual(findings, []);
    assert.ok(unchecked.some(({what, needs}) => /^Services/.test(what) && needs.includes('dump-groups')));
    assert.ok(!unchecked.some(({needs}) => needs.includes('kube-proxy')));
  }
});

test('cookies, counters, order, spelling and the numbers of groups are no change', async () => {
  const churn = text =>
    text
      .replace(/cookie=0x\w+, (table=\d+,)/g, 'cookie=0x1, duration=9.1s, $1 n_packets=5, n_bytes=99,')
      .replace(/group:(\d+)/g, 'group:7$1')
      .replaceAll('set_field:0x8/0x8->reg10', 'load:0x1->NXM_NX_REG10[3]')
      .split('\n')
      .reverse()
      .join('\n');
  const after = caseWith({[FLOWS(NODE)]: churn, [GROUPS(NODE)]: text => text.replaceAll('group_id=', 'group_id=7')});
  const answer = await diff([caseWith()], {after: [after]});
  assert.deepEqual(answer.differences, []);
  assert.deepEqual(answer.otherLines, []);
  assert.doesNotMatch(JSON.stringify(answer.unknown), /not modelled/);
});

test('a new policy breaks connections, and its flow is named', async () => {
  const before = caseWith({[FLOWS('ovn-worker2')]: withoutLines(/priority=2000,.*reg15=0x2,/)});
  const {differences} = await diff([before], {after: [caseWith()]});
  assert.deepEqual(
    differences.map(({kind}) => kind),
    ['broken'],
  );
  assert.match(differences[0].lines[0].text, /^br-int table=51, priority=2000,.*reg15=0x2,/);
});

test('flows that only one side has a dump of are no difference', async () => {
  const answer = await diff([caseWith()], {after: [caseWith({}, /^ovn-worker\/.*dump-flows-br-int/)]});
  assert.deepEqual(answer.differences, []);
  assert.match(JSON.stringify(answer), /Open vSwitch's flows or groups \(br-int\)/);
});

test('two nodes whose flows differ only in their own addresses and numbers behave alike', async () => {
  const folder = caseWith({[FLOWS('ovn-worker2')]: withoutLines(/priority=2000,.*reg15=/)});
  assert.deepEqual((await diff([folder], {nodes: [NODE, 'ovn-worker2']})).differences, []);
});
