import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {existsSync, openSync} from 'node:fs';
import {test} from 'node:test';
import fc from 'fast-check';
import {printable, printableJson} from '../../src/base/words.ts';
import {paragraph} from '../../src/output/finding-text.ts';
import {findingBody} from '../../src/tui/finding-lines.ts';
import {enter, TOUR} from '../input/folder.js';
import {runHopline} from '../support/hopline.js';
import {CLI} from '../support/namespaces.js';

const OBEYED = 'a\u009b2J\u202eb';
const SYN = '09:00:01.000000 IP 192.0.2.9.40000 > 192.0.2.1.80: Flags [S], seq 1, win 64240, length 0\n';

/** A node that drops the one packet of its capture, and whose conntrack table is full. */
const enterFaulty = (node = 'edge') =>
  enter({
    [`${node}/eth0.txt`]: SYN + SYN.replace(':01.', ':02.') + SYN.replace(':01.', ':04.'),
    [`${node}/ip-addr.txt`]: '2: eth0: <BROADCAST,UP> mtu 1500 state UP\n    inet 192.0.2.1/24 scope global eth0\n',
    [`${node}/sysctl.txt`]: 'net.netfilter.nf_conntrack_count = 4096\nnet.netfilter.nf_conntrack_max = 4096\n',
    [`${node}/rules.txt`]: `*filter\n:INPUT ACCEPT [0:0]\n:FORWARD ACCEPT [0:0]\n:OUTPUT ACCEPT [0:0]
-A INPUT -m comment --comment "${OBEYED}" -j DROP\nCOMMIT\n`,
  });

const COMMANDS = [
  [1, 'explain', '.', '--fail-on-fault'],
  [1, 'check', '.'],
  [0, 'trace', '.', '--from', '192.0.2.9', '--to', '192.0.2.1:80'],
  [0, 'flows', 'edge/eth0.txt'],
];

test('closed pipes change no exit status', async () => {
  enterFaulty();
  const calls = [
    ...COMMANDS,
    ...COMMANDS.map(call => [...call, '--json']),
    [1, 'explain', TOUR, '--packets', '--json', '--fail-on-fault', '--html', 'page'],
    [0, '.'],
    [0, '--help'],
    [0, 'collect', '--script'],
    [2, 'explain', 'absent'],
    [2, 'explain', '--wrong'],
  ];
  for (const [status, ...args] of calls) {
    const child = spawn(process.execPath, [CLI, ...args]);
    child.stdout.destroy();
    child.stderr.destroy();
    assert.deepEqual(await once(child, 'exit'), [status, null], args.join(' '));
  }
  assert.ok(existsSync('page'));
});

test('output that does not fit is a failure, said once', {skip: !existsSync('/dev/full') && 'needs /dev/full'}, () => {
  enterFaulty();
  for (const [, ...args] of COMMANDS) {
    const {status, stderr} = runHopline(args, {stdio: ['ignore', openSync('/dev/full', 'w')]});
    assert.deepEqual([status, stderr.match(/cannot write the output: ENOSPC/g).length], [2, 1], args[0]);
  }
});

test('JSON holds nothing that a terminal obeys, and keeps its values', () => {
  enterFaulty(OBEYED);
  for (const [, ...args] of COMMANDS.slice(0, 3)) {
    const {stdout} = runHopline([...args, '--json']);
    assert.doesNotMatch(stdout, /[\u009b\u202e]/);
    assert.ok(JSON.stringify(JSON.parse(stdout)).includes(OBEYED), args[0]);
  }
});

test('whatever is not printable is escaped in JSON', () => {
  const everything = String.fromCharCode(...Array(0xd800).keys());
  assert.equal(printable(printableJson(everything)), printableJson(everything));
  const property = fc.property(fc.string({unit: 'binary'}), text => JSON.parse(printableJson(text)) === text);
  fc.assert(property, {seed: 1, examples: [[everything]]});
});

test('text is wrapped by the columns that it takes, and a command keeps its very characters', () => {
  assert.deepEqual(paragraph('节点 ', '规则 丢弃 数据包 here', 15), ['节点 规则 丢弃', '     数据包', '     here']);
  assert.deepEqual(paragraph('', ' one  space `a  b` ', 40), ['one space `a  b`']);
  const command = '`iptables -D INPUT -m comment --comment "cafe\u0301  $& a_b"`';
  assert.deepEqual(paragraph('', `Run ${command} there`, 20), ['Run', command, 'there']);
});

test('no line holds the start of a command that would run alone', () => {
  const fix = 'On edge, run `conntrack -D -p udp --orig-dst 192.0.2.1 --dport 53` and try again.';
  assert.deepEqual(paragraph('', fix, 40), [
    'On edge, run',
    '`conntrack -D -p udp --orig-dst 192.0.2.1 --dport 53`',
    'and try again.',
  ]);
  assert.deepEqual(
    findingBody({message: 'Stale.', fix}, 44).map(line =>
      line
        .map(({text}) => text)
        .join('')
        .replace(/ +/g, ' '),
    ),
    [' Stale.', ' fix On edge, run `conntrack -D -p udp \\', ' --orig-dst 192.0.2.1 --dport 53` ', ' and try again.'],
  );
});
