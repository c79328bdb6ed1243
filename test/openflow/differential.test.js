import assert from 'node:assert/strict';
import {after, before, describe, test} from 'node:test';
import {noOvs, startOvs} from '../support/ovs.js';
import {build, DIALECTS} from './bridges.js';
import {PLAN, randomSet} from './random-flows.js';
import {noRecordings, recordedNodes, recordedSet} from './recorded.js';
import {judge, play} from './trial.js';

// docs/how-it-works.md has the command for a long run.
const SEED = Number(process.env.OPENFLOW_SEED ?? 1);
const SETS = Number(process.env.OPENFLOW_SETS ?? 12);
const IS_LONG = process.env.OPENFLOW_SETS !== undefined;
const PROBES = 25;

/** Each makes the flows that the interpreter reads differ from the switch's in one respect. */
const MUTATIONS = {
  'a lost mask': [/(reg\d+=\w+)\/\w+/g, '$1'],
  'another register': [/->xxreg0/g, '->xxreg1'],
  'a clone that keeps its changes': [/clone\(([^()]*)\)/g, '$1'],
  'a clause too many': [/\/2\)/g, '/3)'],
  'a TTL that stays': [/dec_ttl/g, 'note:00'],
  'another zone': [/zone=64000/g, 'zone=64001'],
  'another NAT port': [/:8080\)/g, ':8081)'],
  'one bucket for all': [/type=all/g, 'type=ff'],
  'another tunnel key': [/->tun_id/g, '->reg15'],
  'an action set that is not written': [/write_actions/g, 'note'],
};

describe('against ofproto/trace', {skip: noOvs}, () => {
  let ovs;
  before(async () => {
    ovs = await startOvs();
  });
  after(() => ovs.stop());
  const setUp = async plan => ({plan, datapath: await build(ovs, plan)});

  test('random flows, read in each dialect, do with each packet what Open vSwitch does', async context => {
    const setup = await setUp(PLAN);
    const tally = {};
    const failures = [];
    for (let seed = SEED; seed < SEED + SETS; seed++) {
      const played = await play(ovs, setup, randomSet(seed, PROBES));
      failures.push(
        ...judge(played, tally)
          .slice(0, 1)
          .map(text => `seed ${seed}, ${text}`),
      );
    }
    context.diagnostic(`${SETS} sets from seed ${SEED}: ${JSON.stringify(tally)}, ${failures.length} sets disagree`);
    assert.equal(failures.length, 0, failures.slice(0, 2).join('\n\n'));
    for (const kind of ['dropped', 'recirculated', 'grouped', 'conjunctive', 'patched', 'tunnelled'])
      assert.ok(tally[kind] > 0, kind);
    assert.ok((tally.overlap ?? 0) + (tally.oversize ?? 0) < tally.packets / 100);
  });

  test('the comparison notices an interpreter that is wrong', async () => {
    const setup = await setUp(PLAN);
    const unnoticed = new Set(Object.keys(MUTATIONS));
    for (let seed = 1; unnoticed.size > 0 && seed <= 200; seed++) {
      const played = await play(ovs, setup, randomSet(seed, PROBES), DIALECTS.slice(0, 1));
      assert.deepEqual(judge(played), []);
      for (const name of unnoticed)
        if (judge(played, {}, text => text.replace(...MUTATIONS[name])).length > 0) unnoticed.delete(name);
    }
    assert.deepEqual([...unnoticed], []);
  });

  test('so do the recorded flows of OVN and of a plain switch', {skip: noRecordings}, async context => {
    const tally = {};
    for (const [at, node] of recordedNodes().entries()) {
      const {plan, set} = recordedSet(node, SEED, IS_LONG ? 250 : 15);
      const dialects = DIALECTS.filter(({level}) => level >= set.level);
      const played = await play(ovs, await setUp(plan), set, IS_LONG ? dialects : [dialects[at % dialects.length]]);
      const [failure] = judge(played, tally);
      assert.ok(!failure, `${node}, ${failure}`);
    }
    context.diagnostic(JSON.stringify(tally));
    assert.ok(tally.recirculated > tally.packets / 4);
  });
});
