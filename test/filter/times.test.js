import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {HOUR, Network, SECOND, WEB, way} from '../correlate/network.js';
import {enter, gather} from '../input/folder.js';
import {runHopline} from '../support/hopline.js';

process.env.TZ = 'Asia/Kolkata';

/** From 2023-11-14 22:13:20 UTC, which is 03:43:20 of the next day in that zone. The second lasts for 30 s. */
function files() {
  const network = new Network({clocks: {b: HOUR}});
  for (const [index, start] of [0, 40.5, 100].entries()) {
    network.now = start * SECOND;
    const flow = network.flow(way({...WEB, client: `10.244.1.5:4000${index}`, seenAs: `10.244.1.0:4000${index}`}));
    flow
      .open()
      .talk(1, index === 1 ? 30 * SECOND : 0)
      .close();
  }
  return network.files();
}

const report = await explainEvidence(await gather(files()));

for (const [filter, ids] of Object.entries({
  'since 03:44': [1, 2],
  'since 03:44:30': [1, 2],
  'since 03:44:31': [2],
  'until 03:43:59': [0],
  'until 03:44:00': [0, 1],
  'until 03:44:00.499': [0],
  'during 03:44:10–03:44:20': [1],
  'during 03:44:40..03:44:50': [],
  'since 22:14:40Z': [2],
  'since 2023-11-15 03:44:40 UTC+05:30': [2],
  'until 2023-11-14T22:13:30Z': [0],
  'during 2023-11-15': [0, 1, 2],
  'until 2023-11-14': [],
  'since 1700000080': [2],
  'since +80s': [2],
  'until +39s': [0],
  'since -1m': [1, 2],
  'since 04:00': [],
  'since 03:00': [0, 1, 2],
}))
  test(`"${filter}" selects [${ids}]`, () => assert.deepEqual(report.filtered(filter).ids, ids));

test('the time that a timeline prints selects its connection', () => {
  for (const id of report.ids)
    assert.deepEqual(report.filtered(`during ${report.connection(id).timeline().time}`).ids, [id]);
});

test('text has times of day, also across midnight, and no date', async () => {
  const line = (time, port) =>
    `${time}.000000 IP 10.0.0.1.${port} > 10.0.0.2.80: Flags [S], seq ${port}, win 64240, length 0\n`;
  const text = await explainEvidence(await gather({'a/eth0.txt': line('23:59:50', 40000) + line('00:00:10', 40001)}));
  assert.deepEqual(text.filtered('since 00:00').ids, [1]);
  assert.deepEqual(text.filtered('until 23:59:55').ids, [0]);
  assert.throws(() => text.filtered('since 2023-11-14 10:00'), /have no date/);
});

test('the library and the command take both, beside a filter, and say so', async () => {
  enter(files());
  const {connections} = await explain(['.'], {filter: 'port 40000 or port 40001', since: '03:44', until: '-5s'});
  assert.deepEqual(
    connections.map(({client}) => client),
    ['10.244.1.5:40001'],
  );
  for (const command of [['explain'], []]) {
    const {stdout} = runHopline([...command, '.', '--since', '-10s']);
    assert.match(stdout, /^total +1 connection.* of 3 before the filter/m);
  }
});

test('a time that selects nothing is answered with those of the captures, and a wrong one with the forms', () => {
  enter(files());
  const said = (...flags) => runHopline(['explain', '.', ...flags], {env: process.env}).stderr;
  assert.match(said('--since', '05:00'), /no connection; the captures span 2023-11-15 03:43:20–03:45:00 UTC\+05:30/);
  assert.match(said('--since', '5m'), /--since has "5m" where a time should be. Write \+5m from .* or -5m from/);
  assert.match(said('--since', '03:45', '--until', '03:44'), /ends \(03:44\) before it begins \(03:45\)/);
});
