import assert from 'node:assert/strict';
import {test} from 'node:test';
import {FrameRing} from '../../src/acquire/live/frame-ring.ts';
import {History} from '../../src/acquire/live/history.ts';
import {Tables} from '../../src/acquire/live/tables.ts';
import {CLI, Lab, lacking} from '../support/namespaces.js';

/** Multicast listener reports, each between two addresses that were never seen, until standard input ends. */
const STRANGERS = `import select, socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(('eth0', 0))
head = bytes.fromhex('020000000009 020000000001 86dd 60000000 0008 3a 01')
number = 0xfd << 120
while not select.select([sys.stdin], [], [], 0.02)[0]:
  for _ in range(2000):
    number += 2
    wire.send(head + number.to_bytes(16, 'big') + (number + 1).to_bytes(16, 'big') + bytes([143] + [0] * 7))`;

test('after very many IPv6 addresses live starts afresh, and tells of connections before and after', {
  skip: lacking('tcpdump', 'python3', 'curl'),
}, async t => {
  const lab = new Lab();
  t.after(() => lab.destroy());
  for (const name of ['edge', 'outside']) lab.add(name);
  lab.connect('edge', 'eth0', 'outside', 'eth0');
  lab.sh('edge', 'ip addr add fd77::1/128 dev lo; ip addr add fd77::2/128 dev lo');
  const run = lab.start('edge', [process.execPath, CLI, 'live', '--json', '--save', 'saved', '--max-size', '1000']);
  await run.says(/capturing/);
  const knock = target => lab.run('edge', ['curl', '--noproxy', '*', `http://${target}/`]);

  await knock('[fd77::1]:81');
  const flood = lab.start('outside', ['python3', '-c', STRANGERS]);
  await run.says(/after so many IPv6 addresses, live starts afresh/);
  flood.child.stdin.end();
  assert.equal(await flood.ended, 0, flood.err);
  await knock('[fd77::2]:82');
  await run.says(/:82"/);
  run.child.kill('SIGINT');
  assert.equal(await run.ended, 0, run.err);

  const gist = ({target, outcome, request}) => [target, outcome, request.hops[0].frame];
  const told = run.out.trimEnd().split('\n').map(JSON.parse).map(gist);
  assert.deepEqual(
    told.map(([target, outcome]) => `${target} ${outcome}`),
    ['[fd77::1]:81 refused', '[fd77::2]:82 refused'],
  );
  const {out} = await lab.run('edge', [process.execPath, CLI, 'explain', '--json', 'saved']);
  assert.deepEqual(JSON.parse(out).connections.map(gist), told);
});

test('interfaces that are gone count against a limit, and those that are up do not', () => {
  const tables = new Tables({}, {nodes: new Map()}, new FrameRing(2 ** 20));
  const take = tables.intake.tap('any.pcap', 276, {node: 'oak', host: 'oak', interface: 'any', interfaceAt() {}});
  for (let index = 1; index <= 5000; index++) {
    const cooked = Buffer.alloc(20);
    cooked.writeUInt32BE(index, 4);
    take(index, index, cooked, cooked.length);
  }
  tables.drain();
  assert.deepEqual([tables.excess(10), tables.excess(1000)], ['interfaces', undefined]);
});

test("the UI's history lets go of tables that were given up long ago", () => {
  const history = new History();
  const reportFrom = points => ({ids: [0], stories: [], evidence: {points}});
  for (const points of [{}, {}, {}, {}, {}]) for (const _ of [1, 2]) history.add(reportFrom(points), {spaces: []});
  assert.deepEqual(history.snapshot(reportFrom({}), []).ids, [4, 5, 6, 7, 8, 9]);
});
