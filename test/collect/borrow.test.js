import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {Loans} from '../../src/acquire/collect/loans.ts';
import {PodLenders} from '../../src/acquire/collect/pod-lenders.ts';
import {Store} from '../../src/acquire/collect/store.ts';
import {borrow} from '../../src/acquire/state/borrow.ts';
import {newFolder} from '../support/rewritten.js';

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

test("OVN's central databases are saved once, beside the nodes, and a node with no switch is asked nothing", async () => {
  const store = new Store(join(newFolder(), 'saved'));
  const asked = [];
  async function run(words) {
    asked.push(words.join(' '));
    if (words[0] === 'exec') return words.includes('list-br') ? 'br-int\n' : `${words.at(-1)}\n`;
    const isCentral = words.some(word => word.startsWith('--selector=app in (ovn-central'));
    return JSON.stringify({items: [isCentral ? pod('db', 'ovn-central', true) : pod('ovs', 'openvswitch', true)]});
  }
  const loans = new Loans(new PodLenders({run}), store, () => {});
  const read = (name, device) => {
    store.folderOf(name);
    return loans.readAgents({name, kubeName: name, addresses: `3: ${device}: <UP> mtu 1500`}, []);
  };
  assert.deepEqual([await read('ash', 'eth0'), asked], [[], []]);
  assert.deepEqual(await Promise.all(['oak', 'elm'].map(name => read(name, 'ovs-system'))), [[], []]);
  assert.deepEqual(
    readdirSync(store.folder, {recursive: true})
      .filter(file => /dump-flows|lflow/.test(file))
      .sort(),
    ['elm/ovs-ofctl-dump-flows-br-int.txt', 'oak/ovs-ofctl-dump-flows-br-int.txt', 'ovn-sbctl-lflow-list.txt'],
  );
  assert.equal(asked.filter(command => command.endsWith('lflow-list')).length, 1);
});
