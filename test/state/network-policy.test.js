import assert from 'node:assert/strict';
import {test} from 'node:test';
import {readKubeObjects} from '../../src/dumps/kube/objects.ts';
import {admits, policiesSelecting} from '../../src/model/network-policy.ts';

const pod = (namespace, name, podIP, labels) => ({
  kind: 'Pod',
  metadata: {name, namespace, labels},
  spec: {containers: [{ports: [{name: 'sql', containerPort: 5432}]}]},
  status: {podIP},
});

function read(spec, more = []) {
  const values = [
    pod('shop', 'db', '10.0.0.2', {app: 'db'}),
    pod('ops', 'backup', '10.0.0.3', {app: 'backup'}),
    pod('shop', 'bare', '10.0.0.4'),
    {apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: {name: 'p', namespace: 'shop'}, spec},
    ...more,
  ];
  return readKubeObjects(values.map(value => ({value, place: {file: 'objects', line: 1}})));
}

test('a policy selects the pods of its namespace, in its directions, as far as labels are known', () => {
  const counts = (spec, direction) => {
    const objects = read(spec);
    return objects.pods.map(each => policiesSelecting(objects, each, direction)?.length);
  };
  assert.deepEqual(counts({podSelector: {}}, 'ingress'), [1, 0, 1]);
  assert.deepEqual(counts({podSelector: {}}, 'egress'), [0, 0, 0]);
  assert.deepEqual(counts({podSelector: {}, egress: [{}]}, 'egress'), [1, 0, 1]);
  assert.deepEqual(counts({podSelector: {}, policyTypes: ['Egress']}, 'ingress'), [0, 0, 0]);
  const not = values => ({podSelector: {matchExpressions: [{key: 'app', operator: 'NotIn', values}]}});
  assert.deepEqual(counts(not(['db']), 'ingress'), [0, 0, undefined]);
  assert.deepEqual(counts(not(['web']), 'ingress'), [1, 0, undefined]);
});

const TEAM = {namespaceSelector: {matchLabels: {team: 'ops'}}};
const OPS = {kind: 'Namespace', metadata: {name: 'ops', labels: {team: 'ops'}}};

for (const [rule, client, expected, more] of [
  [{}, '10.0.0.3', true],
  [{from: [{podSelector: {}}]}, '10.0.0.3', false],
  [{from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: 'backup'}}}]}, '10.0.0.3', true],
  [{from: [TEAM]}, '10.0.0.3', undefined],
  [{from: [TEAM]}, '10.0.0.3', true, [OPS]],
  [{from: [{ipBlock: {cidr: '192.0.2.0/24', except: ['192.0.2.8/29']}}]}, '192.0.2.1', true],
  [{from: [{ipBlock: {cidr: '192.0.2.0/24', except: ['192.0.2.8/29']}}]}, '192.0.2.9', false],
  [{ports: [{port: 'sql'}]}, '10.0.0.3', true],
  [{ports: [{port: 5000, endPort: 6000}]}, '10.0.0.3', true],
  [{ports: [{port: 5432, protocol: 'UDP'}]}, '10.0.0.3', false],
]) {
  test(`whether ${JSON.stringify(rule)} admits ${client} is ${expected}`, () => {
    const objects = read({podSelector: {}, ingress: [rule]}, more);
    const end = address => ({address, pod: objects.pods.find(({addresses}) => addresses.includes(address))});
    const flow = {protocol: 6, port: 5432, client: end(client), server: end('10.0.0.2')};
    assert.equal(admits(objects, objects.policies[0], 'ingress', flow), expected);
  });
}
