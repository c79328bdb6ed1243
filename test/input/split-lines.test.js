import assert from 'node:assert/strict';
import {test} from 'node:test';
import {splitLines} from '../../src/input/text/split-lines.ts';

test('a text has the same lines wherever its blocks end', () => {
  const block = 'x'.repeat(2 ** 20);
  const repeated = Array.from({length: 60_000}, (_, at) => `  - name: SETTING_${at % 7}\n${at}`).join('\n');
  for (const text of ['', '\n', ' a\n a\n', block, `${block}\n`, `${block}\n\n a`, `${block}y\n${block}\n`, repeated])
    assert.deepEqual(splitLines(text), text.split('\n'));
});
