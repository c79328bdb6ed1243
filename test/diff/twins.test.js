// Rows that both sides have alike are left out before lines are compared. No change may be lost with them.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ciliumLines} from '../../src/analysis/diff/lines/cilium.ts';
import {ipvsLines} from '../../src/analysis/diff/lines/ipvs.ts';
import {readDumps} from '../../src/dumps/read-dumps.ts';
import {emptyNode} from '../../src/model/node.ts';

const IPVS = `IP Virtual Server version 1.2.1 (size=4096)
TCP  10.96.0.1:80 rr persistent 60
  -> 10.1.0.2:8080 Masq 1 0 0
TCP  10.96.0.2:80 wlc
  -> 10.1.0.3:9090 Route 5 0 0`;

const LB = `SERVICE ADDRESS   BACKEND ADDRESS (REVNAT_ID) (SLOT)
10.96.0.1:80/TCP (0)   0.0.0.0:0 (1) (0) [ClusterIP, non-routable]
10.96.0.1:80/TCP (1)   10.1.0.2:8080/TCP (1) (1)
10.96.0.2:80/TCP (0)   0.0.0.0:0 (2) (0) [LoadBalancer]
10.96.0.2:80/TCP (1)   10.1.0.3:9090/TCP (2) (1)`;

const IPCACHE = `IP PREFIX/ADDRESS   IDENTITY
10.1.0.0/24   identity=1001 encryptkey=0 tunnelendpoint=192.168.0.2
10.2.0.3/32   identity=1002 encryptkey=0 tunnelendpoint=192.168.0.3`;

function nodeOf(text) {
  const node = emptyNode('node', 'node');
  assert.deepEqual(readDumps(node, [{file: 'dump', firstLine: 1, lines: text.split('\n')}]), []);
  return node;
}

for (const [source, text, edits] of [
  [
    ipvsLines,
    IPVS,
    [
      ['rr', 'sh', 2],
      ['60', '90', 2],
      ['10.1.0.2', '10.1.0.9', 3],
      ['8080', '81', 3],
      ['Masq', 'Tunnel', 3],
      ['Route 5', 'Route 0', 5],
    ],
  ],
  [
    ciliumLines,
    LB,
    [
      ['non-routable', 'Local', 2],
      ['10.1.0.2', '10.1.0.9', 3],
      ['9090', '91', 5],
    ],
  ],
  [
    ciliumLines,
    IPCACHE,
    [
      ['/24', '/25', 2],
      ['1002', '1003', 3],
      ['192.168.0.3', '192.168.0.4', 3],
    ],
  ],
])
  for (const [from, to, line] of edits)
    test(`${from} changed to ${to} is the one changed line of "${text.slice(0, 15)}"`, () => {
      const changes = source.changes([nodeOf(text), nodeOf(text.replace(from, to))]);
      assert.deepEqual(
        changes.map(lines => lines.map(({place}) => place.line)),
        [[line], [line]],
      );
    });
