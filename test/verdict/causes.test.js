import assert from 'node:assert/strict';
import {test} from 'node:test';
import {historyOf} from '../../src/view/verdict/history.ts';
import {verdictOf} from '../../src/view/verdict/verdict.ts';
import {MS, SECOND} from '../correlate/network.js';
import {day, printed, rowsOf, STRANGER} from './day.js';

const [DB, WEB, HOST] = ['10.244.2.7:5432', '10.244.2.8:80', '10.244.2.9'];

const outage = ({served, refused}) => {
  served(DB, {times: 10});
  refused(DB, {times: 5});
  served(DB, {times: 5});
};

test('an outage of something that otherwise works leads, with its share and its times', async () => {
  const {causes, scope, tally} = await day(traffic => {
    traffic.served(WEB, {status: 503, times: 30, pause: 100 * MS});
    traffic.refused(`${HOST}:23`, {from: STRANGER, times: 70, pause: 100 * MS});
    outage(traffic);
  });
  assert.deepEqual(rowsOf(causes), [
    'port-closed | 10.244.1.5 → 10.244.2.7:5432 | 5 of 20 refused | 22:13:40–22:13:44',
    'port-closed | 198.51.100.9 → 10.244.2.9:23 | 70 of 70 refused | 22:13:23–22:13:29',
    'http-error | 10.244.1.5 → 10.244.2.8:80 | 30 of 30 connections, a 5xx in 30 of their 30 answers | 22:13:20–22:13:22',
  ]);
  assert.equal(scope, '120 connections at 4 points on 2 nodes, 2023-11-14 22:13:20–22:13:49 UTC');
  assert.equal(tally, '75 with a fault');
});

test('a filter says what it left out, and shares stay those of all connections', async () => {
  const {report} = await day(outage);
  const {causes, selection, tally} = verdictOf(report.filtered('fault'));
  assert.equal(causes[0].harm, '5 of 20 refused');
  assert.equal(selection, 'filtered by "fault", which leaves 5 of 20 connections');
  assert.equal(tally, 'of those, 5 with a fault');
});

test('faults and latency fall into the periods in which they happened', async () => {
  const {report} = await day(traffic => {
    outage(traffic);
    traffic.served(DB, {after: 300 * MS});
  });
  const {periods, from, step} = historyOf(report, 6);
  assert.deepEqual([from, step], ['22:13:20', '5 s']);
  assert.deepEqual(
    periods.map(({connections, faults, latency}) => [connections, faults, latency && Math.floor(latency.max / MS)]),
    [
      [5, 0, 1],
      [5, 0, 1],
      [5, 5, null],
      [5, 0, 1],
      [1, 0, 300],
    ],
  );
});

test('a scan is one line, is still counted, and keeps the port that others use out of it', async () => {
  const {report, causes, folds, tally} = await day(traffic => {
    traffic.served(`${HOST}:443`);
    for (const port of [21, 22, 23, 25, 443, 445, 3389]) traffic.refused(`${HOST}:${port}`, {from: STRANGER});
  });
  assert.deepEqual(rowsOf(causes), ['port-closed | 198.51.100.9 → 10.244.2.9:443 | 1 of 1 refused | 22:13:25']);
  assert.match(
    folds[0].text,
    /port scan from 198\.51\.100\.9: 6 refused on 6 ports of 10\.244\.2\.9, 22:13:21–22:13:27/,
  );
  assert.equal(tally, '7 with a fault (6 of them in a scan)');
  assert.doesNotMatch(printed(report), /:3389/);
  assert.match(printed(report, {all: true}), /:3389/);
});

const NO_SCANS = {
  'five ports': [21, 22, 23, 25, 80].map(port => `${HOST}:${port}`),
  'the data ports of passive FTP': Array.from({length: 30}, (_, index) => `${HOST}:${50000 + index}`),
  'one port of many hosts': Array.from({length: 30}, (_, index) => `10.244.2.${10 + index}:443`),
};

for (const [name, targets] of Object.entries(NO_SCANS))
  test(`${name} make no scan`, async () => {
    const {causes, folds} = await day(({refused}) => {
      for (const target of targets) refused(target, {from: STRANGER});
    });
    assert.deepEqual(folds, []);
    assert.equal(
      causes.reduce((sum, {connections}) => sum + connections, 0),
      targets.length,
    );
  });

test('causes past the screen are counted by code', async () => {
  const {report} = await day(({refused}) => {
    for (let index = 0; index < 20; index++) refused(`10.244.2.${10 + index}:${8000 + index}`);
  });
  assert.match(printed(report), /^12 .*\nmore +port-closed \(8 faults, 8 connections\)$/m);
});

test('health checks fold until they fail', async () => {
  const {causes, folds} = await day(({served, touched, refused}) => {
    served(WEB, {path: '/healthz', times: 4});
    touched(DB, {times: 6, pause: 2 * SECOND});
    refused(DB, {times: 2});
    served(`${HOST}:80`, {path: '/readyz', status: 500, times: 3});
    served(`${HOST}:81`, {path: '/orders', times: 5});
    for (const seconds of [1, 7, 2, 19, 4]) touched(`${HOST}:82`, {pause: seconds * SECOND});
  });
  assert.deepEqual(
    folds.map(({text}) => text),
    ['with no fault: health checks (10)'],
  );
  assert.deepEqual(
    causes.map(({code, harm}) => `${code} ${harm}`),
    ['port-closed 2 of 8 refused', 'http-error 3 of 3 connections, a 5xx in 3 of their 3 answers'],
  );
});

test('a cause has dates where the captures span several days', async () => {
  const {causes} = await day(({served, refused}) => {
    served(DB, {pause: 7200 * SECOND});
    refused(DB, {times: 2});
  });
  assert.equal(causes[0].when, '2023-11-15 00:13:20–00:13:21');
});

test('words about one of several clients say so', async () => {
  const text = async clients => {
    const {report} = await day(({refused}) => {
      for (const from of clients) refused(DB, {from, times: 4});
    });
    return printed(report);
  };
  assert.match(await text(['10.244.1.5', '10.244.1.6']), /For one: /);
  assert.doesNotMatch(await text(['10.244.1.5']), /For one: /);
});
