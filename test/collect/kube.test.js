import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readdirSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {after, before, describe, test} from 'node:test';
import {IMAGE, lackingKubernetes, removeCgroups, startKubernetes} from '../support/kubernetes.js';
import {CLI, lacking, until} from '../support/namespaces.js';
import {assertBothStories, BLOCKED, request, SERVER, startSshd, twoNodes, WEB} from '../support/two-nodes.js';

const SECRET = 'hunter2';
const annotations = {'example.com/token': SECRET};

const service = (name, clusterIP, port) => [
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {name, annotations},
    spec: {clusterIP, ports: [{port: 80, targetPort: port}]},
  },
  {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: {name, labels: {'kubernetes.io/service-name': name}},
    addressType: 'IPv4',
    ports: [{name: '', port}],
    endpoints: [{addresses: [SERVER], nodeName: 'node2', conditions: {ready: true}}],
  },
];

const OBJECTS = [
  ...service('web', WEB, 8080),
  ...service('blocked', BLOCKED, 9090),
  {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {name: 'unscheduled', annotations},
    spec: {containers: [{name: 'main', image: IMAGE, args: [SECRET], env: [{name: 'PASSWORD', value: SECRET}]}]},
  },
];

describe('collect through Kubernetes', {skip: lackingKubernetes() || lacking('iptables', 'curl', 'sshd')}, () => {
  let lab;
  let kubectl;
  before(async () => {
    lab = await twoNodes();
    kubectl = await startKubernetes(lab);
    writeFileSync(at('objects.json'), JSON.stringify({apiVersion: 'v1', kind: 'List', items: OBJECTS}));
    await until('the objects', async () => (await kubectl('apply', '-f', 'objects.json')).status === 0);
  });
  after(async () => {
    lab.destroy();
    await removeCgroups();
  });

  const at = path => join(lab.folder, path);
  const collect = (args, options) =>
    lab.start('desk', [process.execPath, CLI, 'collect', '--image', IMAGE, ...args], options);
  const printed = file => execFileSync('tcpdump', ['-nr', at(file)], {encoding: 'utf8', stdio: 'pipe'});
  const traffic = () => `${request(lab, 'client', WEB)}; ${request(lab, 'client', BLOCKED, 1.5)}; true`;
  const capturing = () => ['node1', 'node2'].filter(node => lab.processes(node).some(({name}) => name === 'tcpdump'));
  const nothingLeft = () =>
    until(
      'the pods to go',
      async () => (await kubectl('get', 'pods', '-o', 'name')).out === 'pod/unscheduled\n' && capturing().length === 0,
    );

  test('captures on all nodes, and saves objects without their secrets', async () => {
    const run = collect(['--kube', '-o', 'all', '--run', traffic()]);
    assert.equal(await run.ended, 0, run.err);
    await assertBothStories(lab, 'all');
    assert.match(run.out, /service (default\/)?web/);
    const objects = readFileSync(at('all/kubectl.json'), 'utf8');
    assert.ok(objects.includes('"unscheduled"') && !objects.includes(SECRET));
    assert.doesNotMatch(printed('all/node1/any.pcap'), /\.10250\b/);
    await nothingLeft();
  });

  test("--service adds the Service's nodes, and keeps all halves of its traffic and no other", async () => {
    const other = request(lab, 'client', '10.244.2.1:81');
    const run = collect([
      '--kube',
      'node1',
      '--service',
      'web',
      'default/blocked',
      '-o',
      'chosen',
      '--run',
      `${other}; ${traffic()}`,
    ]);
    assert.equal(await run.ended, 0, run.err);
    await assertBothStories(lab, 'chosen');
    for (const node of ['node1', 'node2']) assert.doesNotMatch(printed(`chosen/${node}/any.pcap`), /\.81\b[: ]|\.6443/);
    await nothingLeft();
  });

  test('a killed hopline leaves no pod', async () => {
    const run = collect(['--kube', '--service', 'web', '-d', '5m', '-o', 'killed']);
    await run.says(/capturing on/, 60);
    assert.deepEqual(capturing(), ['node2']);
    run.child.kill('SIGKILL');
    await nothingLeft();
  });

  test('nor does one that is killed while its pods start', async () => {
    const run = collect(['--kube', '-o', 'early']);
    await until('a pod', async () => /hopline/.test((await kubectl('get', 'pods', '-o', 'name')).out));
    run.child.kill('SIGKILL');
    await until('kubectl to end', () => !lab.processes('desk').some(({name}) => name === 'kubectl'));
    await nothingLeft();
  });

  test('an image that cannot be pulled, and an unknown node or Service, are named', async () => {
    for (const [args, message] of [
      [['node1', '--image', 'localhost/absent:1'], /node1.*did not start: (ErrImagePull|ImagePullBackOff)/],
      [['node9'], /no node node9; it has node1, node2/],
      [['--service', 'absent'], /no Service absent/],
    ]) {
      const run = collect(['--kube', ...args, '-o', 'never']);
      assert.equal(await run.ended, 2);
      assert.match(run.err, message);
    }
    await nothingLeft();
  });

  test("--ssh saves the cluster's objects too", async () => {
    const run = collect(['--ssh', '192.168.77.12', '-d', '0.2', '-o', 'over-ssh'], {env: await startSshd(lab)});
    await run.ended;
    assert.deepEqual(readdirSync(at('over-ssh')).sort(), ['kubectl.json', 'manifest.json', 'node2']);
  });
});
