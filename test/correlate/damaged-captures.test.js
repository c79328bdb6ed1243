import assert from 'node:assert/strict';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {explain} from '../../src/index.ts';
import {framesIn, rewritten, snapped, stepped, stopped} from '../support/rewritten.js';

const own = path => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const fault = name => own(`test/fixtures/faults/${name}`);
const HOUR = 3600e6;

const findingsOf = ({connections}) => connections.flatMap(({findings}) => findings);
const faultsOf = answer =>
  findingsOf(answer)
    .filter(({severity}) => severity === 'fault')
    .map(({code, node, certainty}) => `${code} ${node} ${certainty}`)
    .sort();

test('tunnel packets that one node cuts too short to open are not lost on the way to the other', async () => {
  for (const length of [54, 60, 68]) {
    const answer = await explain([snapped(fault('ordinary-resets'), length, /^node1\//)]);
    assert.deepEqual(faultsOf(answer), [], `at ${length} bytes`);
    const mtu = await explain([snapped(fault('mtu'), length, /^node1\//)]);
    assert.ok(!faultsOf(mtu).some(found => found.startsWith('lost-between-nodes')), `at ${length} bytes`);
  }
});

test('a loss between nodes is not put on the sender because its tunnel packets cannot be opened', async () => {
  assert.deepEqual(faultsOf(await explain([snapped(fault('mtu'), 60)])), ['mtu-black-hole null shown']);
});

test('a port that the snap length cut off is no other port', async () => {
  const folder = own('test/fixtures/explain/ipv6-missing-route');
  const whole = new Set(findingsOf(await explain([folder])).map(({code}) => code));
  for (const only of [/./, /veth|cali/]) {
    const cut = findingsOf(await explain([snapped(folder, 54, only)])).map(({code}) => code);
    assert.deepEqual(
      cut.filter(code => !whole.has(code)),
      [],
    );
  }
});

for (const [name, node, steps = [-1e6, -HOUR]] of [
  ['invalid-reset-snat', 'node1'],
  ['syn-lost', 'node1'],
  ['asymmetric-route', 'node2'],
  ['mtu', 'node1'],
  ['stale-conntrack', 'node2'],
  ['wrong-source', 'node2', [-HOUR]],
]) {
  test(`${name} keeps its faults when the clock of ${node} is set back`, async () => {
    const [folder, only] = [fault(name), new RegExp(`^${node}/`)];
    const placed = answer => faultsOf(answer).map(found => found.replace(/ \w+$/, ''));
    const [expected, frames] = [placed(await explain([folder])), framesIn(folder, only)];
    assert.ok(expected.length > 0);
    for (const by of steps) {
      for (const share of [0.55, 0.9]) {
        const at = frames[Math.floor(frames.length * share)].time;
        const answer = await explain([stepped(folder, {at, by}, only)]);
        assert.deepEqual(placed(answer), expected, `by ${by} at ${share}`);
        if (by !== -HOUR) continue;
        const [step, ...others] = answer.clocks.find(clock => clock.node === node).stepsMs;
        assert.ok(Math.abs(step * 1000 - by) < 2e6 && others.length === 0, `${step} at ${share}`);
      }
    }
  });
}

test('a file that holds one period twice has no step in its clock', async () => {
  const twice = rewritten(fault('syn-lost'), frames => [...frames, ...frames], /eth0/);
  assert.deepEqual((await explain([twice])).clocks[0].stepsMs ?? [], []);
});

test('a capture that stops just after a SYN does not prove that it went unanswered', async () => {
  const folder = fault('ipvs-port-reuse');
  const isSyn = ({bytes}) => bytes[23] === 6 && bytes[47] === 2 && bytes.readUInt16BE(34) === 40002;
  const answer = await explain([stopped(folder, framesIn(folder).find(isSyn).time + 1500)]);
  const {findings} = answer.connections.find(({client}) => client.endsWith(':40002'));
  assert.deepEqual(
    findings.map(({code, certainty}) => `${code} ${certainty}`),
    ['unanswered likely'],
  );
  assert.match(findings[0].message, /has no later frames/);
});
