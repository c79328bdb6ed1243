import assert from 'node:assert/strict';
import {test} from 'node:test';
import {playEdit} from './diff-trial.js';
import {obstacle} from './trial.js';

// docs/diff.md has the command for a long run.
const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const EDITS = Number(process.env.DIFFERENTIAL_EDITS ?? 10);

const skip = obstacle();

test('what diff reports of a random edit is so in the kernel, and it finds what random packets do', {
  skip,
}, async context => {
  const [total, untrue, missed] = [{}, [], []];
  for (let seed = SEED; seed < SEED + EDITS; seed++) {
    const result = await playEdit(seed);
    for (const [name, value] of Object.entries(result.tally)) total[name] = (total[name] ?? 0) + value;
    untrue.push(...result.untrue);
    missed.push(...result.missed);
  }
  context.diagnostic(`${EDITS} edits from seed ${SEED}: ${JSON.stringify(total)}, ${untrue.length} untrue`);
  for (const text of missed) context.diagnostic(text);
  assert.deepEqual(untrue, []);
  assert.ok(total.claims > 0 && total.differing > 0);
  assert.ok(total.found >= 0.95 * total.differing, missed.join('\n'));
});

test('the comparison notices a difference that is not there', {skip}, async () => {
  const {untrue} = await playEdit(SEED, log => log.replace(/(ip_forward|forwarding) = 1/g, '$1 = 0'));
  assert.notDeepEqual(untrue, []);
});
