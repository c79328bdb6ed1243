import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {check, trace} from '../../src/index.ts';
import {runHopline} from '../support/hopline.js';
import {edited, GATEWAY, saved} from './states.js';

const [good, bad] = [GATEWAY, edited(GATEWAY, ['--dport 22 -j ACCEPT', '--dport 22 -j DROP'])].map(saved);
const SSH = ['--from', '198.51.100.1', '--to', '203.0.113.2:22'];
const FIX = 'iptables -I INPUT -p tcp --dport 22 -j ACCEPT';

test('the exit status is 1 only if something is broken, also from an archive', () => {
  const archive = join(saved({}), 'bad.tar.gz');
  execFileSync('tar', ['czf', archive, '-C', bad, 'gw']);
  const broken = runHopline(['diff', good, archive]);
  assert.match(broken.stdout, /\+ -A INPUT .* 22 -j DROP\s+\S*gw\/iptables-save.txt:9\n/);
  assert.deepEqual(
    [broken, runHopline(['diff', bad, good]), runHopline(['diff', good, good])].map(({status}) => status),
    [1, 0, 0],
  );
});

test('a change is shown with what it mends and what else it breaks', () => {
  const {stdout, status} = runHopline(['diff', bad, '--change', FIX, '--change', 'iptables -F FORWARD']);
  assert.deepEqual(
    [status, [...new Set(stdout.match(/(?<=^\d {2})(broken|now works)/gm))]],
    [1, ['broken', 'now works']],
  );
  assert.match(stdout, /^changed .*\n +gw: iptables -I INPUT/m);
});

test('with two snapshots, a change is tried on the second', () => {
  assert.match(runHopline(['diff', good, bad, '--change', FIX]).stdout, /: no difference in behaviour/);
});

test('trace and check try a change, and say so', async () => {
  const result = await trace([bad], {from: SSH[1], to: SSH[3], changes: [FIX]});
  assert.deepEqual([result.branches[0].outcome, result.changes[0].command], ['delivered', FIX]);
  assert.equal((await check([bad], {changes: [FIX]})).changes.length, 1);
  for (const words of [['trace', ...SSH], ['check']])
    assert.match(runHopline([...words, bad, '--change', FIX]).stdout, /^changed {2}as if .*\n +gw: iptables -I INPUT/m);
});

test('the order of two snapshots does not decide what trace says', () => {
  const [one, another] = [
    [good, bad],
    [bad, good],
  ].map(paths => runHopline(['trace', ...paths, ...SSH]));
  assert.equal(one.stdout, another.stdout);
  assert.match(one.stderr, /hopline diff BEFORE AFTER/);
});

test('what diff, or a command with a change, printed is no evidence', async () => {
  const folder = saved(GATEWAY);
  const calls = [
    ['diff', good, bad],
    ['diff', good, good],
    ['diff', good, bad, '--json'],
    ['check', bad, '--change', FIX],
    ['trace', bad, ...SSH, '--change', FIX],
  ];
  for (const [at, words] of calls.entries())
    writeFileSync(join(folder, 'gw', `out${at}.txt`), runHopline(words).stdout);
  assert.deepEqual(await check([folder]), await check([good]));
});

test('a wrong call says what is missing', () => {
  for (const [words, message] of [
    [[good], /a second snapshot, --nodes A,B or --change/],
    [[good, '--nodes', 'gw'], /name two/],
    [[good, '--nodes', 'gw,gx'], /no dump of "gx"/],
    [['-', '--change', FIX], /standard input can be only one side/],
  ]) {
    const {status, stderr} = runHopline(['diff', ...words]);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
});
