import assert from 'node:assert/strict';
import {test} from 'node:test';
import {borrow} from '../../src/acquire/collect/borrow.ts';

const pod = (name, container, hostNetwork) => ({
  metadata: {namespace: 'system', name},
  spec: {hostNetwork, containers: [{name: container}]},
});

const kubectlWith = (...items) => ({
  run: async ([verb, ...words]) => (verb === 'get' ? JSON.stringify({items}) : words.join(' ')),
});

const commands = ['routes', 'peers'].map(table => ({file: `${table}.txt`, command: `agentctl list ${table}`}));
const loan = {node: 'oak', families: [{scope: 'host', lenders: ['agent'], commands}]};
const MISSING = {command: 'agentctl', message: 'not installed'};
const OTHER = {command: 'dmesg', message: 'not installed'};

test("a family's commands run in the container that it names, if that is on the node's network", async () => {
  const kubectl = kubectlWith(
    pod('apart', 'agent', false),
    pod('proxy', 'kube-proxy', true),
    pod('agent-x', 'agent', true),
  );
  const {dumps, failures} = await borrow(kubectl, loan, [MISSING, OTHER]);
  assert.deepEqual(
    dumps.map(({file, text}) => [file, text]),
    commands.map(({file, command}) => [file, `--namespace=system agent-x --container=agent -- ${command}`]),
  );
  assert.deepEqual(failures, [OTHER]);
});

test('without that container, the failure stays and says so', async () => {
  assert.deepEqual(await borrow(kubectlWith(), loan, [MISSING]), {
    dumps: [],
    failures: [{command: 'agentctl', message: 'not installed; the node has no agent pod to run it in'}],
  });
});
