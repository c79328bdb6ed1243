import assert from 'node:assert/strict';
import {test} from 'node:test';
import {auditOf} from '../../src/audit/audit.ts';
import {objects, recorded, without} from '../kernel/saved-state.js';

const ZONES = {node1: 'east', node2: 'west'};
const TO_WEB = String.raw`-t 10\.96\.0\.84:80 -r 10\.233\.`;

const byZone = ({nodeName}) => ({forZones: [{name: ZONES[nodeName]}]});

/** Each node's IPVS table has only its own endpoints of `web`. */
function audit(hintsOf, {zones = ZONES, asks = true} = {}) {
  return recorded('ipvs', {
    'node1/ipvsadm.txt': without(`${TO_WEB}78`),
    'node2/ipvsadm.txt': without(`${TO_WEB}22`),
    'kubectl.json': objects(find => {
      for (const [node, zone] of Object.entries(zones))
        find('Node', node).metadata.labels = {'topology.kubernetes.io/zone': zone};
      if (asks) find('Service', 'web').spec.trafficDistribution = 'PreferClose';
      for (const endpoint of find('EndpointSlice', 'web').endpoints) endpoint.hints = hintsOf(endpoint);
    }),
  }).then(({cluster}) => auditOf(cluster));
}

for (const [title, hintsOf, options] of [
  ['zone hints', byZone],
  ['node hints', ({nodeName}) => ({forNodes: [{name: nodeName}]})],
  ["zone hints, when the nodes' zones are not known", byZone, {zones: {}}],
]) {
  test(`following ${title} is no drift`, async () => {
    const {findings, unchecked} = await audit(hintsOf, options);
    assert.deepEqual([findings, unchecked], [[], []]);
  });
}

test("using another zone's endpoints is drift", async () => {
  const {findings} = await audit(byZone, {zones: {node1: 'west', node2: 'east'}});
  assert.equal(findings.length, 6);
  assert.ok(findings.every(({code}) => code === 'drift'));
});

test('without hints, a missing endpoint is drift unless the Service asks for near ones', async () => {
  const plain = await audit(() => undefined, {asks: false});
  assert.deepEqual(
    plain.findings.map(({node, certainty}) => `${node} ${certainty}`),
    ['node1 shown', 'node1 shown', 'node2 shown'],
  );
  const asking = await audit(() => undefined);
  assert.deepEqual(asking.findings, []);
  assert.match(asking.unchecked[0].what, /topology-aware/);
});
