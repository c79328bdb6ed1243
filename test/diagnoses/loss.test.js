// The causes of loss, on recordings of a real kernel.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {ROOT} from '../input/folder.js';
import {rewritten} from '../support/rewritten.js';

const RULES = 'n2/iptables-nft-save.txt';

async function lossIn(name, changeRules = text => text) {
  const folder = rewritten(join(ROOT, 'test/fixtures/faults', name), frames => frames);
  writeFileSync(join(folder, RULES), changeRules(readFileSync(join(folder, RULES), 'utf8')));
  const [{losses, findings}] = (await explain([folder])).connections;
  const [{code, node, certainty, evidence, message, fix}] = findings;
  assert.deepEqual([code, node], ['packet-loss', 'n2']);
  return {
    losses,
    certainty,
    message,
    fix,
    cited: evidence.map(({file, line}) => `${file.slice(folder.length + 1)}:${line}`),
  };
}

test('lost pings are put down to the rule whose counter they equal', async () => {
  const {losses, certainty, message, cited} = await lossIn('ping-loss');
  assert.deepEqual([losses.map(({packets}) => packets), certainty, cited], [[5], 'shown', [`${RULES}:8`]]);
  assert.match(message, /drops one packet in 3, and its counter is 5/);
});

test('a rule whose counter is too low is only likely to be the cause', async () => {
  const {certainty, message} = await lossIn('ping-loss', text => text.replace('[5:420]', '[1:84]'));
  assert.equal(certainty, 'likely');
  assert.match(message, /fewer than were lost/);
});

test('without such a rule the place stands, and the advice asks for what is lacking', async () => {
  const {certainty, cited, fix} = await lossIn('ping-loss', text => text.replace(/.*--mode nth.*\n/, ''));
  assert.deepEqual([certainty, cited], ['shown', []]);
  assert.match(fix, /tc -s qdisc/);
  assert.doesNotMatch(fix, /iptables-save/);
});

test('a query that was dropped cost the wait for its retry', async () => {
  const {losses, cited} = await lossIn('query-lost');
  assert.deepEqual([losses.map(({waitedMs}) => Math.round(waitedMs / 100)), cited], [[20], [`${RULES}:8`]]);
});
