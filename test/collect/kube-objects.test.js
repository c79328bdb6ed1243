import assert from 'node:assert/strict';
import {test} from 'node:test';
import {fetchObjects, objectsOf, objectsText} from '../../src/acquire/collect/kube-objects.ts';
import {selects} from '../../src/model/network-policy.ts';

const SECRET = 'swordfish';

/** A kubectl whose --raw puts `added` before each path. */
const kubectlFor = (server, lists, added = '') => ({
  async run([verb, , path]) {
    if (verb === 'config')
      return server ?? Promise.reject(new Error('error: current-context must exist in order to minify'));
    const items = lists[added + path.split('?')[0]];
    if (!items) throw new Error('Error from server (NotFound): the server could not find the requested resource');
    return JSON.stringify({metadata: {}, items});
  },
});

const metadata = {
  name: 'mx',
  labels: {token: SECRET},
  annotations: {'kubectl.kubernetes.io/last-applied-configuration': SECRET},
  managedFields: [{manager: SECRET}],
};
const listsAt = (root, ...paths) => Object.fromEntries(paths.map(path => [root + path, [{metadata}]]));
const CORE = ['/api', '/api/v1/nodes', '/api/v1/services', '/api/v1/pods', '/api/v1/endpoints'];
const SLICES = '/apis/discovery.k8s.io/v1/endpointslices';

for (const [server, root] of [
  ['https://kube.example:6443', ''],
  ['https://kube.example/', ''],
  ['https://manager.example/clusters/blue/', '/clusters/blue'],
  ['kube.example:6443/blue', '/blue'],
  [undefined, ''],
]) {
  test(`fetches all kinds from ${server ?? 'inside a pod'}`, async () => {
    const {items, failures} = await fetchObjects(kubectlFor(server, listsAt(root, ...CORE, SLICES)));
    assert.deepEqual([items.map(({kind}) => kind), failures], [['Node', 'Service', 'EndpointSlice', 'Pod'], []]);
  });
}

test("does not double the path where kubectl adds it, nor ask the host's own cluster where it does not", async () => {
  const lists = {
    ...listsAt('/blue', ...CORE, SLICES),
    ...Object.fromEntries([...CORE, SLICES].map(path => [path, []])),
  };
  for (const added of ['/blue', '']) {
    const {items, failures} = await fetchObjects(kubectlFor('https://manager.example/blue', lists, added));
    assert.deepEqual([items.length, failures], [4, []]);
  }
});

test('takes policies and namespaces too, and misses nothing if the role forbids them', async () => {
  const optional = ['/apis/networking.k8s.io/v1/networkpolicies', '/api/v1/namespaces'];
  const allowed = kubectlFor(undefined, listsAt('', ...CORE, SLICES, ...optional));
  const {items} = await fetchObjects(allowed);
  assert.deepEqual(
    items.slice(4).map(({kind}) => kind),
    ['NetworkPolicy', 'Namespace'],
  );
  const refusal = new Error('Error from server (Forbidden): User "ops" cannot list resource at the cluster scope');
  const run = words =>
    optional.some(path => words[2].startsWith(path)) ? Promise.reject(refusal) : allowed.run(words);
  const narrow = await fetchObjects({run});
  assert.deepEqual([narrow.items.length, narrow.failures], [4, []]);
});

test('takes Endpoints where there are no slices', async () => {
  const {items, failures} = await fetchObjects(kubectlFor(undefined, listsAt('', ...CORE)));
  assert.deepEqual([items[2].kind, failures], ['Endpoints', []]);
});

test('saves no environment, argument, or label or annotation that it does not read', async () => {
  const spec = {nodeName: 'oak', containers: [{args: [SECRET], env: [{name: 'KEY', value: SECRET}]}]};
  const lists = {...listsAt('', ...CORE, SLICES), '/api/v1/pods': [{metadata, spec}]};
  const text = objectsText(await fetchObjects(kubectlFor(undefined, lists)));
  assert.ok(text.includes('"oak"') && !text.includes(SECRET));
});

test('pods and namespaces keep the labels that a policy selects by, and no others', async () => {
  const labelled = [{metadata: {name: 'mx', labels: {app: 'db', tier: 'back', token: SECRET}}}];
  const from = [{namespaceSelector: {matchExpressions: [{key: 'tier', operator: 'Exists'}]}}];
  const spec = {podSelector: {matchLabels: {app: 'web'}}, ingress: [{from}]};
  const lists = {
    ...listsAt('', ...CORE, SLICES),
    '/api/v1/pods': labelled,
    '/api/v1/namespaces': labelled,
    '/apis/networking.k8s.io/v1/networkpolicies': [{metadata, spec}],
  };
  const {items} = await fetchObjects(kubectlFor(undefined, lists));
  for (const wanted of ['Pod', 'Namespace'])
    assert.deepEqual(items.find(({kind}) => kind === wanted).metadata.labels, {
      app: 'db',
      tier: 'back',
      'hopline/labels': 'trimmed',
    });

  const {pods} = objectsOf(await fetchObjects(kubectlFor(undefined, {...lists, '/api/v1/pods': [{metadata}]})));
  assert.equal(selects([{key: 'app', operator: 'In', values: ['web']}], pods[0].labels), false);
});
