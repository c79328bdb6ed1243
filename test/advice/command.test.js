import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';
import fc from 'fast-check';
import {printable} from '../../src/base/words.ts';
import {on, sh} from '../../src/findings/advice/command.ts';
import {pathOf} from '../support/namespaces.js';

const MARKS = [...' \t\n\r`\'"\\$(){}[]<>|&;*?!#~=%:,-a1é\u202e\u001b'];
// No argument holds NUL, and dumps are read by the line, so no name ends in a line break.
const word = fc.string({unit: fc.constantFrom(...MARKS), maxLength: 8}).filter(text => !text.endsWith('\n'));

for (const shell of ['sh', 'bash']) {
  test(`${shell} reads each value of a command, as it is shown, as one argument`, {skip: !pathOf(shell)}, () => {
    const survives = words => {
      const [, line] = /^`([^`]+)`$/.exec(printable(sh`printf '%s\0' ${words} x${words[0]}=1`));
      const printed = execFileSync(shell, ['-c', line], {encoding: 'utf8'});
      assert.deepEqual(printed.split('\0'), [...words, `x${words[0]}=1`, '']);
    };
    fc.assert(fc.property(fc.array(word, {minLength: 20, maxLength: 40}), survives), {seed: 11, numRuns: 30});
  });
}

test('ordinary values stay as they are', () => {
  assert.equal(
    on('node-1', sh`ip route get ${'fd00::1'}`, sh`sysctl -w ${'net/ipv4/conf/eth0.7/rp_filter'}=${2}`),
    'On node-1: `ip route get fd00::1 && sysctl -w net/ipv4/conf/eth0.7/rp_filter=2`.',
  );
});

test("a node's name cannot pass for a command", () => {
  assert.deepEqual(on('a`reboot`', sh`true`).match(/`[^`]*`/g), ['`true`']);
});
