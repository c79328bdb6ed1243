import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {FileLines} from '../../src/input/text/batches.ts';

const LINES = Array.from({length: 6000}, (_, index) => (index % 50 ? `line ${index} ${'é'.repeat(index % 97)}` : ''));

function linesOf(text) {
  const bytes = Buffer.from(text);
  return new FileLines({bytes, size: bytes.length});
}

for (const [name, text] of [
  ['with a last line feed', `${LINES.join('\n')}\n`],
  ['without one', LINES.join('\n')],
  ['with CRLF', LINES.join('\r\n')],
]) {
  test(`a large text ${name} gives each line by its number, in any order and while it is being read`, () => {
    const indexes = fc.array(fc.nat(LINES.length + 100), {minLength: 8, maxLength: 20});
    const property = fc.property(indexes, fc.nat(3), (wanted, ahead) => {
      const file = linesOf(text);
      const batches = file.batches();
      const read = Array.from({length: ahead}, () => batches.next().value);
      for (const index of [...wanted, LINES.length, LINES.length - 1, 0]) assert.equal(file.at(index), LINES[index]);
      assert.deepEqual([...read, ...batches].flat(), LINES);
    });
    fc.assert(property, {numRuns: 8, seed: 1});
  });
}
