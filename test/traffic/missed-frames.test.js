// Healthy traffic that was recorded once, so that the same frames go missing in every run. bench/gaps.js records anew.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {extract} from 'tar';
import {explain} from '../../src/index.ts';
import {diceOf} from '../differential/dice.js';
import {newFolder, rewritten} from '../support/rewritten.js';
import {alarmsIn, assertNoAlarm, resentIn} from './answers.js';
import {SEED} from './cluster.js';
import {GAPS} from './recorder.js';

const DRAWS = 12;

const archive = name => fileURLToPath(new URL(`../fixtures/missed/${name}.tar.gz`, import.meta.url));
const connectionsIn = async path => (await explain([path])).connections;

for (const name of ['whole-interfaces', 'whole-sll2', 'whole-sll', 'whole-sll-ipv6']) {
  for (const [how, gaps] of Object.entries(GAPS)) {
    test(`${name}: frames that are missing ${how} raise no alarm`, async () => {
      const folder = newFolder();
      await extract({file: archive(name), cwd: folder});
      for (let seed = DRAWS * SEED; seed < DRAWS * (SEED + 1); seed++) {
        const connections = await connectionsIn(rewritten(folder, gaps(diceOf(seed))));
        assert.ok(connections.filter(({outcome}) => outcome === 'answered').length > 40);
        assert.deepEqual(alarmsIn(connections), [], `with seed ${seed}`);
      }
    });
  }
}

/** The recording, the client's port, what the captures lack, and how many packets were really sent again. */
const MISSED = [
  ['bridge-missed-replies', 57095, 'replies on a bridge, which also lacks packets that the node routed', 0],
  ['query-missed-before-dnat', 57874, "a socket's first query before its DNAT", 0],
  ['first-piece-missed', 42876, 'the first piece of a large segment', 0],
  ['first-piece-missed-ipv6', 43046, 'the first piece of a large segment without IP IDs', 0],
  ['gap-filled-further-on', 60172, 'segments at their first node, which the next sees after later ones', 0],
  ['gap-of-rough-clocks', 55754, 'segments at their last node, whose clock is rough', 0],
  ['gap-in-merged-frame', 55736, 'segments that the next node sees merged', 0],
  ['merged-frame-seen-once', 60870, 'all but one sighting of a merged frame', 0],
  ['longest-way-missed', 34260, 'some sighting of every packet', 0],
  ['all-seem-doubled', 51284, "a frame of each of the server's first two packets", 0],
  ['acks-missed-beside-repeat', 34492, 'ACKs just before a needless repeat', 3],
  ['probe-of-missed-tail', 60780, 'a segment that a probe repeats', 2],
  ['dsack-beside-its-twin', 34142, 'a D-SACK at its first node, just after an ACK that is otherwise the same', 2],
];

for (const [name, port, lacking, resent] of MISSED) {
  test(`nothing is lost where the captures lack ${lacking}`, async () => {
    const connections = await connectionsIn(archive(name));
    assertNoAlarm(connections);
    const own = connections.filter(({client}) => client.endsWith(`:${port}`));
    assert.deepEqual(
      own.map(connection => [connection.outcome, resentIn([connection])]),
      [['answered', resent]],
    );
  });
}

test('a lookup whose answers all captures missed is not judged', async () => {
  const connections = await connectionsIn(archive('answers-missed-everywhere'));
  assertNoAlarm(connections);
  assert.equal(connections.find(({client}) => client.endsWith(':37145')).outcome, 'unknown');
});

test('a node whose offload merges segments for a stretch misses no frames, so answers that it lacks are lost', async () => {
  const connections = await connectionsIn(archive('merged-on-the-way'));
  const {outcome, findings} = connections.find(({protocol}) => protocol === 'udp');
  assert.deepEqual([outcome, findings[0].code], ['lost', 'lost-between-nodes']);
});
