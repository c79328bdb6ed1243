import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {parseActions} from '../../src/dumps/ovs/openflow/actions.ts';
import {FLOW_LINE, parseFlow, parseGroup} from '../../src/dumps/ovs/openflow/lines.ts';
import {parseMatch} from '../../src/dumps/ovs/openflow/match.ts';
import {fieldNamed} from '../../src/model/openflow/fields.ts';
import {randomSet} from './random-flows.js';

const PLACE = {file: 'flows.txt', line: 7};
const RUNS = {seed: 1, numRuns: 300};
const flowOf = line => parseFlow(line, PLACE);
const bare = ({text, ...rest}) => rest;

test('each way to print the head of a flow gives the same flow', () => {
  const heads = [
    'cookie=0x2a, duration=1.5s, table=9, n_packets=3, n_bytes=180, idle_age=2, hard_age=65534, priority=5,tcp ',
    'cookie=0x2a, duration=1.5s, table=9, n_packets=3, n_bytes=180, send_flow_rem reset_counts priority=5,tcp ',
    'cookie=0x2a, duration=1.5s, table=9, n_packets=3, n_bytes=180, importance=4, idle_age=2, priority=5,tcp ',
    'table_id=9, duration=74s, n_packets=3, n_bytes=180, n_offload_packets=0, n_offload_bytes=0, priority=5,tcp,',
    'table=9, n_packets=3, n_bytes=180, priority=5,tcp ',
    'cookie=0x2a, table=9, priority=5,tcp ',
    'table=9,priority=5,tcp,',
  ];
  for (const head of heads) {
    const {table, priority, matchText, actionsText, cookie, packets, expires} = flowOf(`${head}actions=drop`);
    assert.match(`${head}actions=drop`, FLOW_LINE);
    assert.deepEqual([table, priority, matchText, actionsText, expires], [9, 5, 'tcp', 'drop', false], head);
    assert.deepEqual(
      [cookie, packets],
      [head.includes('cookie') ? 42n : 0n, head.includes('n_packets') ? 3 : undefined],
    );
  }
  const {table, priority, matchText, expires} = flowOf('idle_timeout=60, actions=NORMAL');
  assert.deepEqual([table, priority, matchText, expires], [0, 32768, '', true]);
  assert.equal(flowOf('table="Egress Rule", priority=0 actions=drop').table, 'Egress Rule');
});

test('a line that is cut short, or runs into the next, is refused', () => {
  for (const line of [
    'table=1, priority=5,tcp,nw_ds',
    'ip actions=',
    'ip actions=ct(commit,',
    'ip actions=load:0x1->',
    'ip actions=resubmit(,1',
  ])
    assert.equal(flowOf(line), 'it is cut short', line);
  assert.equal(flowOf('ip actions=drop table=1, ip actions=drop'), 'other text follows its actions');
  assert.equal(parseGroup('group_id=1,type=select,bucket=actions=output:1,bucket=weight:1', PLACE), 'it is cut short');
  assert.equal(flowOf('these are the actions=that I took'), undefined);
});

test('what is not known is kept as such', () => {
  for (const word of [
    'nsh_spi=0x1',
    'nw_dst=10.0.0.256',
    'reg0=0x1ffffffff',
    'ct_state=+odd',
    'nw_dst=10.0.0.0/33',
    'constructor=1',
  ])
    assert.deepEqual(parseMatch(`ip,${word}`)[1], {kind: 'unknown', text: word});
  for (const word of [
    'encap(nsh)',
    'load:0x1->NXM_NX_REG0[32]',
    'ct(novel)',
    'ct(nat(dst=nowhere))',
    'set_field:1->mpls_label',
    'toString',
    'NORM',
  ])
    assert.deepEqual(parseActions(`dec_ttl,${word}`)[1], {kind: 'unknown', text: word});
});

test('registers overlap with the high word first', () => {
  assert.deepEqual(fieldNamed('NXM_NX_REG1'), {field: 'xxreg0', offset: 64, bits: 32});
  assert.deepEqual(
    bare(parseMatch('reg8=0x20000/0x20000')[0]),
    bare(parseMatch('xreg4=0x2000000000000/0x2000000000000')[0]),
  );
});

test('NAT ranges of both families', () => {
  const natOf = text => parseActions(`ct(commit,nat(${text}))`)[0].nat;
  assert.deepEqual(natOf('src=10.0.0.1-10.0.0.9:20-29,random'), {
    side: 'src',
    flags: ['random'],
    addresses: ['10.0.0.1', '10.0.0.9'],
    ports: [20, 29],
  });
  assert.deepEqual(natOf('dst=[fd00::1]:80'), {
    side: 'dst',
    flags: [],
    addresses: ['fd00::1', 'fd00::1'],
    ports: [80, 80],
  });
  assert.deepEqual(natOf('dst=fd00::1-fd00::80').addresses, ['fd00::1', 'fd00::80']);
});

test('any prefix is the same test as its mask', () => {
  fc.assert(
    fc.property(fc.ipV4(), fc.integer({min: 0, max: 32}), (address, length) => {
      const mask = 2 ** 32 - 2 ** (32 - length);
      const dotted = [24, 16, 8, 0].map(shift => (mask >>> shift) & 255).join('.');
      const [short, long] = [length, dotted].map(each => bare(parseMatch(`nw_dst=${address}/${each}`)[0]));
      assert.deepEqual(short, long);
      assert.equal(short.mask, BigInt(mask));
    }),
    RUNS,
  );
});

test('any load sets the same bits as the set_field that stands for it', () => {
  const effect = ({to, value, mask}) => [to.field, value << BigInt(to.offset), mask << BigInt(to.offset)];
  fc.assert(
    fc.property(fc.nat(15), fc.nat(31), fc.nat(31), fc.nat(), (register, a, b, number) => {
      const [first, last] = [Math.min(a, b), Math.max(a, b)];
      const mask = 2n ** BigInt(last - first + 1) - 1n;
      const value = BigInt(number) & mask;
      const [load, set] = parseActions(
        `load:${value}->NXM_NX_REG${register}[${first}..${last}],set_field:${value << BigInt(first)}/${mask << BigInt(first)}->reg${register}`,
      );
      assert.deepEqual(effect(load), effect(set));
    }),
    RUNS,
  );
});

test('a damaged line is read or refused, and never throws', () => {
  const lines = [2, 6, 7].flatMap(seed =>
    randomSet(seed, 0).contents.flatMap(({flows, groups}) => [...flows, ...groups]),
  );
  const junk = fc.string({unit: fc.constantFrom(...'(),=:/[]".-> 0x9f'), maxLength: 4});
  let read = 0;
  fc.assert(
    fc.property(fc.constantFrom(...lines), fc.nat(), fc.nat(6), junk, (line, place, length, text) => {
      const at = place % line.length;
      const damaged = line.slice(0, at) + text + line.slice(at + length);
      const parsed = parseGroup(damaged, PLACE) ?? flowOf(damaged);
      if (typeof parsed !== 'object') return;
      read++;
      assert.ok((parsed.buckets ?? [...parsed.tests, ...parsed.actions]).every(part => part.kind ?? part.actions));
      assert.equal(typeof (parsed.cookie ?? 0n), 'bigint');
    }),
    {...RUNS, numRuns: 3000},
  );
  assert.ok(read > 1000);
});

test('actions nested without end are not followed', () => {
  let [action] = parseActions(`${'clone('.repeat(5000)}drop${')'.repeat(5000)}`);
  while (action.kind === 'clone') [action] = action.actions;
  assert.equal(action.kind, 'unknown');
});
