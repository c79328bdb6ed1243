import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {objectsOf} from '../../src/acquire/collect/kube-objects.ts';
import {captureFilter, select} from '../../src/acquire/collect/selection.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {pathOf} from '../support/namespaces.js';
import {CLIENT, SERVER, WEB} from '../support/two-nodes.js';

const RECORDED = fileURLToPath(new URL('../fixtures/collection-v1', import.meta.url));
const skip = !pathOf('tcpdump') && 'needs tcpdump';

const pod = (namespace, name, nodeName, podIP) => ({
  kind: 'Pod',
  metadata: {namespace, name},
  spec: {nodeName},
  status: {podIP},
});
const objects = objectsOf({
  items: [
    pod('default', 'client', 'node1', CLIENT),
    pod('default', 'server', 'node2', SERVER),
    pod('default', 'idle', 'node3', '10.244.3.2'),
    pod('other', 'idle', 'node3'),
    {kind: 'Service', metadata: {namespace: 'default', name: 'web'}, spec: {clusterIP: WEB, ports: [{port: 80}]}},
    {
      kind: 'EndpointSlice',
      metadata: {namespace: 'default', name: 'web', labels: {'kubernetes.io/service-name': 'web'}},
      addressType: 'IPv4',
      ports: [{port: 8080}],
      endpoints: [{addresses: [SERVER], nodeName: 'node2'}],
    },
  ],
});

/** The lines that tcpdump prints, on both nodes, for the connection to WEB. */
const webLines = filter =>
  ['node1', 'node2'].flatMap(node =>
    execFileSync('tcpdump', ['-nSr', `${RECORDED}/${node}/any.pcap`, filter], {encoding: 'utf8', stdio: 'pipe'})
      .split('\n')
      .filter(line => /10\.96\.0\.10\.80\b|\.8080\b/.test(line)),
  );

test("a pod's filter keeps its packets before DNAT, after MASQUERADE and in the tunnel", {skip}, async () => {
  const nodes = [...(await gatherEvidence([RECORDED])).cluster.nodes.values()];
  const linesFor = name => webLines(captureFilter({selection: select(objects, [], [name])}, nodes, []).expression);
  const all = webLines('');
  assert.ok(webLines(`host ${CLIENT}`).length < all.length / 2);
  assert.deepEqual(linesFor('client'), all);
  assert.deepEqual(linesFor('server'), all);
  assert.deepEqual(linesFor('default/idle'), []);
});

test('a selection names its nodes, and says why a name will not do', () => {
  assert.deepEqual(select(objects, ['web'], ['client']).nodes, ['node1', 'node2']);
  assert.throws(() => select(objects, [], ['idle']), /which pod\? default\/idle, other\/idle/);
  assert.throws(() => select(objects, [], ['other/idle']), /has no address yet/);
});

test('of pods with one name, the namespace picks one, and it hides no other', () => {
  assert.deepEqual(select(objects, [], ['idle'], 'default').nodes, ['node3']);
  assert.deepEqual(select(objects, [], ['client'], 'other').nodes, ['node1']);
  assert.throws(() => select(objects, [], ['idle'], 'third'), /which pod\? default\/idle, other\/idle/);
});
