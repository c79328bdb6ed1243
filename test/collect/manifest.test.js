import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import fc from 'fast-check';
import {UserError} from '../../src/base/problem.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {factsOf, readManifest} from '../../src/input/manifest.ts';
import {runHopline} from '../support/hopline.js';

// Written by `hopline collect --ssh`. Never record it again: it stands for the collections that people have kept.
const VERSION_1 = fileURLToPath(new URL('../fixtures/collection-v1', import.meta.url));
const text = readFileSync(`${VERSION_1}/manifest.json`, 'utf8');
const changed = fields => JSON.stringify({...JSON.parse(text), ...fields});

test('a collection of version 1 opens whole', async () => {
  const {captures, cluster, problems} = await gatherEvidence([VERSION_1]);
  assert.deepEqual(problems, []);
  assert.deepEqual(
    captures.map(({node, capture}) => [node, capture.facts.droppedByKernel, capture.facts.filter]),
    [
      ['node1', 0, undefined],
      ['node2', 0, undefined],
    ],
  );
  for (const node of cluster.nodes.values()) {
    assert.equal(node.interfaces.get('flannel.1').tunnel.port, 8472);
    assert.ok(
      [node.routes, node.routingRules, node.neighbours, node.fdb, node.conntrack, node.rules.tables].every(
        list => list.length > 0,
      ),
    );
    assert.equal(node.sysctls.get('net.ipv4.ip_forward').value, '1');
  }
});

// Written by the first release with `collect --ssh`, its printed script and `live --save`. Never record them again either.
const RELEASED = fileURLToPath(new URL('../fixtures/collections-released', import.meta.url));

for (const [archives, nodes] of [
  [['ssh'], ['node1', 'node2']],
  [
    ['script-node1', 'script-node2'],
    ['node1', 'node2'],
  ],
  [['live'], ['node2']],
]) {
  test(`what the first release saved opens whole: ${archives.join(', ')}`, async () => {
    const paths = archives.map(name => `${RELEASED}/${name}.tar.gz`);
    const {captures, cluster, problems} = await gatherEvidence(paths);
    assert.deepEqual([problems, [...cluster.nodes.keys()]], [[], nodes]);
    assert.deepEqual(
      captures.map(({node, host, capture}) => [node, host, capture.facts.droppedByKernel]),
      nodes.map(node => [node, node, 0]),
    );
    const {connections} = JSON.parse(runHopline(['explain', '--json', '--filter', 'not port 22', ...paths]).stdout);
    assert.deepEqual(
      connections.map(({outcome, findings}) => [outcome, findings[0]?.code, findings[0]?.certainty]),
      [
        ['answered', undefined, undefined],
        ['lost', 'rule-drop', 'shown'],
      ],
    );
  });
}

test('a manifest with only the fields that version 1 began with opens', () => {
  const [{file, node, started, ended, snapLength}] = JSON.parse(text).captures;
  const filter = {expression: 'host 10.96.0.10', keeps: 'selection', addresses: ['10.96.0.10']};
  const manifest = readManifest(
    changed({captures: [{file, node, interface: 'any', started, ended, snapLength, filter}]}),
  );
  assert.deepEqual(
    [manifest.namespaces, factsOf(manifest.captures[0]).filterKeeps],
    [[], {addresses: ['10.96.0.10'], ports: []}],
  );
});

test('other text is no manifest, and fields from later releases are ignored', () => {
  for (const other of ['', 'null', '{"kind": "List"}', '[{"format": "hopline-collection"}]']) {
    assert.equal(readManifest(other), undefined);
  }
  assert.equal(readManifest(changed({novelty: 1})).captures.length, 2);
});

test('a filter of a kind that a later release wrote may hide any packet', () => {
  const [capture] = JSON.parse(text).captures;
  const later = {...capture, novelty: 1, filter: {expression: 'tcp', keeps: 'samples', rate: 10}};
  assert.deepEqual(factsOf(readManifest(changed({captures: [later]})).captures[0]), {
    filter: 'tcp',
    droppedByKernel: 0,
  });
});

test('a later version and a damaged manifest say so', () => {
  assert.throws(() => readManifest(changed({version: 2})), /format 2.*upgrade hopline/);
  assert.throws(() => readManifest(changed({captures: [{file: 7}]})), /damaged: "captures"/);
  assert.throws(() => readManifest(text.slice(0, 200)), /damaged/);
});

test('whatever a field holds, the result is a usable manifest or a message', () => {
  const [capture] = JSON.parse(text).captures;
  const property = fc.property(fc.constantFrom(...Object.keys(capture)), fc.jsonValue(), (name, value) => {
    try {
      const facts = factsOf(readManifest(changed({captures: [{...capture, [name]: value}]})).captures[0]);
      assert.ok(Number.isInteger(facts.droppedByKernel));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
    }
  });
  fc.assert(property, {seed: 1, numRuns: 300});
});

test("hopline's own filters are told from a user's", () => {
  const facts = filter => factsOf({filter: {expression: 'tcp', ...filter}});
  assert.deepEqual(facts({keeps: 'everything'}), {});
  assert.deepEqual(facts({keeps: 'unknown'}), {filter: 'tcp'});
  assert.deepEqual(facts({keeps: 'selection', addresses: ['10.96.0.10']}), {
    filter: 'tcp',
    filterKeeps: {addresses: ['10.96.0.10'], ports: []},
  });
});
