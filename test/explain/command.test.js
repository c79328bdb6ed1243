import assert from 'node:assert/strict';
import {execFileSync, spawnSync} from 'node:child_process';
import {cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {hopline, root} from './hopline.js';

const SAMPLE = 'samples/policy-drop';

test('a fault ends with status 0, and with 1 under --fail-on-fault', () => {
  assert.equal(hopline(['explain', SAMPLE]).status, 0);
  assert.equal(hopline(['explain', SAMPLE, '--fail-on-fault']).status, 1);
  assert.equal(hopline(['explain', SAMPLE, '--fail-on-fault', '--filter', 'answered']).status, 0);
});

test('paths without a command print the timeline when the output is piped', () => {
  assert.equal(hopline([SAMPLE]).stdout, hopline(['explain', SAMPLE]).stdout);
});

test('a capture may come on standard input', () => {
  const input = readFileSync(`${root + SAMPLE}/node1/eth0.pcap`);
  assert.equal(JSON.parse(hopline(['explain', '-', '--json'], {input}).stdout).connections.length, 2);
});

for (const [words, message] of [
  [['explian', SAMPLE], /Did you mean "explain"/],
  [['explain', SAMPLE, '--jsno'], /Did you mean --json/],
  [['explain', SAMPLE, '--filter', 'node nod1'], /Did you mean "node1"/],
  [['explain', SAMPLE, '--filter', '(tcp'], /lacks a "\)"/],
  [['explain', `${SAMPLE}/kubectl.json`], /no capture.*hopline trace/],
]) {
  test(`"${words.join(' ')}" is a wrong call`, () => {
    const {status, stdout, stderr} = hopline(words);
    assert.deepEqual([status, stdout], [2, '']);
    assert.match(stderr, message);
  });
}

test('a missing file is named, and the rest is still used', () => {
  const {status, stdout, stderr} = hopline(['explain', SAMPLE, 'gone.pcap']);
  assert.equal(status, 0);
  assert.match(stderr, /gone\.pcap/);
  assert.match(stdout, /rule-drop on node2/);
});

test('escape codes in a rule comment do not reach the terminal', context => {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-'));
  context.after(() => rmSync(folder, {recursive: true}));
  cpSync(root + SAMPLE, folder, {recursive: true});
  const rules = join(folder, 'node2/iptables-save.txt');
  writeFileSync(rules, readFileSync(rules, 'utf8').replace('default deny', 'deny\x07\x1bc\u009b2J'));
  const {stdout} = hopline(['explain', folder]);
  assert.match(stdout, /"deny/);
  assert.doesNotMatch(stdout.replaceAll('\n', ''), /\p{Cc}/u);
});

test('a closed pipe ends it quietly', () => {
  const {stderr} = spawnSync(
    'sh',
    ['-c', '"$0" dist/cli.js explain samples/service-tour --packets | head -1', process.execPath],
    {cwd: root, encoding: 'utf8'},
  );
  assert.equal(stderr, '');
});

test("each command's help fits a screen and has an example", () => {
  for (const command of [[], ['explain'], ['trace'], ['check'], ['diff'], ['live'], ['collect'], ['flows']]) {
    const lines = execFileSync(process.execPath, [`${root}dist/cli.js`, ...command, '--help'], {encoding: 'utf8'})
      .trimEnd()
      .split('\n');
    assert.ok(lines.length <= 24 && lines.every(line => line.length <= 80), `${command}: ${lines.length} lines`);
    assert.ok(
      lines.some(line => /^Examples?:/.test(line)),
      `${command}`,
    );
  }
});
