import assert from 'node:assert/strict';
import {after, before, describe, test} from 'node:test';
import {explain} from '../../src/index.ts';
import {POORER, PROXIES, proxyLab, recordLoad, score, skip, watchLoad} from './proxies.js';

const connections = 40;
const scoreOf = async (recording, folder = recording.folder) => score((await explain([folder])).connections, recording);

describe('real proxies', {skip}, () => {
  let lab;
  before(async () => {
    lab = await proxyLab();
  });
  after(() => lab.destroy());

  for (const proxy of Object.keys(PROXIES)) {
    test(`${proxy}: identical requests at once get no wrong link`, async () => {
      const recording = await recordLoad(lab, proxy, {connections, atOnce: 3, keptAlive: 8});
      const {right, wrong} = await scoreOf(recording);
      assert.equal(wrong, 0);
      if (proxy.includes('PROXY')) assert.equal(right, connections);
      for (const [name, poorer] of Object.entries(POORER))
        assert.equal((await scoreOf(recording, poorer(recording.folder))).wrong, 0, name);
    });
  }

  for (const proxy of ['nginx', 'haproxy, TCP', 'nginx, then haproxy']) {
    test(`${proxy}: distinct requests at once are all linked`, async () => {
      const recording = await recordLoad(lab, proxy, {connections, atOnce: 8, areDistinct: true});
      assert.deepEqual(await scoreOf(recording), {possible: connections, right: connections, wrong: 0});
    });
  }

  test('live makes links, and no wrong one', async () => {
    const watched = await watchLoad(lab, 'nginx', {connections: 200, atOnce: 2});
    const {right, wrong} = score(watched.connections, watched);
    assert.deepEqual([right > 0, wrong], [true, 0]);
  });
});
