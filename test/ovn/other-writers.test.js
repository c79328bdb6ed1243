// Flows that OVN did not write: those of a person, and tables named as Antrea names them.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {saved} from '../diff/states.js';
import {findingFor} from './case.js';

const [CLIENT, SERVER] = ['10.0.0.2', '10.0.0.3'];

const port = (name, number, address) => `_uuid               : 00000000-0000-0000-0000-00000000000${number}
external_ids        : {${address ? `attached_mac="02:00:00:00:00:0${number}", ip_addresses="${address}/24"` : ''}}
name                : ${name}
ofport              : ${number}
type                : ""
`;

const node = (flows, gateway = 'gw0') =>
  saved({
    'n1/ovs-ofctl-dump-flows-br0.txt': `OFPST_FLOW reply (OF1.5) (xid=0x2):\n${flows.join('\n')}\n`,
    'n1/ovs-ofctl-show-br0.txt': `OFPT_FEATURES_REPLY (xid=0x2): dpid:0000000000000001
n_tables:254, n_buffers:0
${[gateway, 'va', 'vb'].map((name, at) => ` ${at + 1}(${name}): addr:02:00:00:00:01:0${at}`).join('\n')}
`,
    'n1/ovs-vsctl-list-interface.txt': [port(gateway, 1), port('va', 2, CLIENT), port('vb', 3, SERVER)].join('\n'),
  });

const pipeline = ([first, filter, last], ...drops) => [
  ` table=${first}, priority=0 actions=goto_table:${filter}`,
  ...drops,
  ` table=${filter}, priority=0 actions=goto_table:${last}`,
  ` table=${last}, priority=1,ip,nw_dst=${SERVER} actions=output:3`,
  ` table=${last}, priority=1,ip,nw_dst=${CLIENT} actions=output:2`,
];

test('the flow that is advised lets that client and port pass, and no other', async () => {
  const flows = pipeline([0, 5, 9], ' table=5, priority=70,tcp,tp_dst=0x50/0xfff0 actions=drop');
  const {code, fix} = await findingFor(node(flows), CLIENT, `${SERVER}:80`);
  assert.equal(code, 'rule-drop');
  const [, table, match, actions] = /add-flow br0 table=(\d+),(\S+),actions=(\S+)`/.exec(fix);
  const mended = node([...flows, ` table=${table}, ${match} actions=${actions}`]);
  assert.equal(await findingFor(mended, CLIENT, `${SERVER}:80`), undefined);
  assert.equal((await findingFor(mended, CLIENT, `${SERVER}:81`)).code, 'rule-drop');
});

test('a table miss is told as one, and gets no command', async () => {
  const {message, fix} = await findingFor(node(pipeline([0, 5, 9])), CLIENT, '10.0.0.9:80');
  assert.match(message, /no flow in br0 table 9 matches it/);
  assert.doesNotMatch(fix, /`/);
});

for (const [table, told, advice] of [
  ['IngressDefaultRule', /^A network policy isolates the pod at 10\.0\.0\.3 for ingress/, /to a NetworkPolicy/],
  ['AntreaPolicyIngressRule', /^A rule of an Antrea-native policy denies it/, /`antctl get networkpolicy`/],
])
  test(`a drop in Antrea's table ${table} is told in its terms`, async () => {
    const flows = pipeline(
      ['PipelineRootClassifier', table, 'Output'],
      ` table=${table}, priority=200,ip,nw_dst=${SERVER} actions=drop`,
    );
    const {message, fix} = await findingFor(node(flows, 'antrea-gw0'), CLIENT, `${SERVER}:80`);
    assert.match(message, told);
    assert.match(fix, advice);
  });
