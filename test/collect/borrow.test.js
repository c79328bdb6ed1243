import assert from 'node:assert/strict';
import {test} from 'node:test';
import {PodLenders} from '../../src/acquire/collect/pod-lenders.ts';
import {borrow} from '../../src/acquire/state/borrow.ts';

const pod = (name, container, hostNetwork) => ({
  metadata: {namespace: 'system', name},
  spec: {hostNetwork, containers: [{name: container}]},
});

const kubectlWith = (...items) => ({
  run: async ([verb, ...words]) => (verb === 'get' ? JSON.stringify({items}) : words.join(' ')),
});

const commands = ['routes', 'peers'].map(table => ({file: `${table}.txt`, command: `agentctl list ${table}`}));
const families = [{scope: 'host', tools: {lenders: ['agent'], daemons: []}, commands}];
const borrowWith = (kubectl, failures) => borrow(new PodLenders(kubectl).on('oak'), families, failures);
const MISSING = {command: 'agentctl', message: 'not installed'};
const OTHER = {command: 'dmesg', message: 'not installed'};

test("a family's commands run in the container that it names, if that is on the node's network", async () => {
  const kubectl = kubectlWith(
    pod('apart', 'agent', false),
    pod('proxy', 'kube-proxy', true),
    pod('agent-x', 'agent', true),
  );
  const {dumps, failures} = await borrowWith(kubectl, [MISSING, OTHER]);
  assert.deepEqual(
    dumps.map(({file, text}) => [file, text]),
    commands.map(({file, command}) => [file, `--namespace=system agent-x --container=agent -- ${command}`]),
  );
  assert.deepEqual(failures, [OTHER]);
});

test('without that container, the failure stays and says so', async () => {
  assert.deepEqual(await borrowWith(kubectlWith(), [MISSING]), {
    dumps: [],
    from: [],
    failures: [{command: 'agentctl', message: 'not installed; the node has no agent pod to run it in'}],
  });
});
