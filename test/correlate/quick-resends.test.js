import assert from 'node:assert/strict';
import {test} from 'node:test';
import {generate} from '../../bench/shapes/generate.js';
import {SHAPES} from '../../bench/shapes/shapes.js';
import {explain} from '../../src/index.ts';
import {newFolder} from '../support/rewritten.js';
import {sum} from '../traffic/answers.js';

test('equal segments of one tick tie the clocks so well that a resend within microseconds counts as a loss', async () => {
  const folder = newFolder();
  generate(folder, 1, SHAPES['long-loss']);
  const {connections} = await explain([folder]);
  const counted = name => sum(connections.map(({irregular}) => irregular.server[name]));
  const lost = sum(
    connections.flatMap(({losses}) => losses.filter(({by}) => by === 'server').map(loss => loss.packets)),
  );
  assert.ok(lost > 200, `${lost} lost`);
  assert.deepEqual([counted('resent'), counted('needless'), counted('missedByCapture')], [lost, 0, 0]);
});
