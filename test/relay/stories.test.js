// Recordings of nginx and haproxy, as the outputs tell them.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {reportText} from '../../src/output/report-text.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {verdictOf} from '../../src/view/verdict/verdict.ts';
import {saved} from '../export/browser.js';
import {ROOT} from '../input/folder.js';
import {Driver} from '../tui/drive.js';

const reportOn = async name => explainEvidence(await gatherEvidence([join(ROOT, 'test/fixtures/hosts', name)]));
const textOf = (report, options) => [...reportText(report, {width: 300, ...options})].join('');
const headings = text => text.match(/^tcp \S+/gm).length;

test('each link says how sure it is, and why', async () => {
  const report = await reportOn('proxy.tour');
  assert.deepEqual(
    report.ids
      .flatMap(id => report.connection(id).relay ?? [])
      .map(({client, certainty, restsOn, program}) => `${client} ${program} ${certainty} ${restsOn}`),
    [
      '192.168.40.21:53222 nginx likely request,owner,timing',
      '192.168.40.21:53228 haproxy likely request,bytes,owner,timing',
      '192.168.40.21:53244 haproxy shown proxy-header',
    ],
  );
});

test('the legs are one timeline on one time axis, and --all has each too', async () => {
  const report = await reportOn('proxy.tour');
  const {sections, arrival} = report.connection(report.ids[0]).timeline();
  assert.deepEqual(
    sections.map(({title}) => title),
    ['request', 'reply', 'leg 2', 'reply'],
  );
  assert.equal(arrival, '192.168.40.27:80 sees the client as 192.168.40.21');
  assert.equal(sections[2].lines.find(({kind}) => kind === 'hop').ms.toFixed(1), '35.4');
  assert.deepEqual([headings(textOf(report)), headings(textOf(report, {all: true}))], [3, 6]);
});

test("a 502 and a 504 are told with their backends' faults, and are no causes of their own", async () => {
  const report = await reportOn('proxy.backend-down');
  const {causes} = verdictOf(report);
  assert.deepEqual(
    causes.map(({title}) => title),
    ['port-closed on back1', 'rule-drop on back1'],
  );
  assert.match(
    causes[0].effect,
    /likely fails 2 connections.*answered 502, because its connection to the backend \S+:81 was refused/,
  );
  assert.match(causes[1].effect, /answered 504, because its connection to the backend \S+:82 got no answer/);
});

test('a filter that leaves only the clients still shows the cause', async () => {
  const {causes} = verdictOf((await reportOn('proxy.backend-down')).filtered('port 8083'));
  assert.deepEqual(
    causes.map(({gravity, title}) => `${gravity} ${title}`),
    ['likely fault upstream-failed on back1'],
  );
  assert.match(causes[0].finding().message, /hung up without an answer.*Nothing listens/);
});

test('the UI and the page tell the same story', async () => {
  const report = await reportOn('proxy.backend-down');
  const driver = new Driver(report, {width: 200, height: 60});
  const screens = driver.screen + driver.press('tab').press('tab').screen;
  const page = readFileSync(new URL(saved(report)), 'utf8');
  for (const told of [
    /Through a proxy, it likely fails/,
    /failed behind it/,
    /nginx on edge opens this for leg 1/,
    /58152/,
  ])
    for (const text of [screens, page]) assert.match(text, told);
});
