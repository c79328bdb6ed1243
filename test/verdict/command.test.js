import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';
import {hopline, root} from '../explain/hopline.js';
import {runHopline} from '../support/hopline.js';

const TOUR = `${root}samples/service-tour`;

test('npm start shows one fault and one translated connection in at most 80 lines', () => {
  const text = execFileSync('npm', ['--silent', 'start'], {cwd: root, encoding: 'utf8'});
  assert.ok(text.split('\n').length <= 80, text);
  assert.equal(text.match(/^fault /gm).length, 1);
  assert.match(text, /^tcp .* answered[\s\S]*DNAT +to /m);
});

test('times of day are in the zone of the reader, which is named', () => {
  const {stdout} = runHopline(['explain', TOUR], {env: {...process.env, TZ: 'Asia/Kolkata'}});
  assert.match(stdout, /^26 connections .* 2027-01-02 11:47:17–11:47:29 UTC\+05:30\n/);
  assert.match(stdout, /client → empty:80 +1 of 1 refused, 11:47:26 /);
});

test('text names the shared folder once, and JSON keeps whole paths', () => {
  const {stdout} = hopline(['explain', TOUR]);
  assert.deepEqual(stdout.match(/^.*service-tour.*$/gm), [`files    are in ${TOUR}/`]);
  assert.ok(hopline(['explain', '--json', TOUR]).stdout.includes(`"${TOUR}/master/ipvsadm.txt"`));
});
