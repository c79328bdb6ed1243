import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {withoutKeys} from '../../src/base/keys.ts';
import {runHopline} from '../support/hopline.js';
import {Driver, reportOn} from '../tui/drive.js';
import {caseWith} from './case.js';

const folder = caseWith();

test('the timeline has what translated and what dropped, each with where it came from', () => {
  const {stdout} = runHopline(['explain', '.'], {cwd: folder});
  const story = stdout.split('── cause 1')[1].split('\nrequest')[1];
  const lines = story.split('\n').flatMap(line => /^ {13,15}(\S.*?)(?: +\S+\.txt:\d+)?$/.exec(line)?.[1] ?? []);
  assert.deepEqual(lines, [
    'DNAT        to 10.244.2.6:8080',
    'in br-int table 21, group 3',
    'load balancer Service_default/far_TCP_cluster',
    'DROP        on ovn-worker2 by a flow in br-int table 51',
    'logical flow in ls_out_acl_eval of ovn-worker2',
    'ACL NP:default:Ingress, the default deny of NetworkPolicies in namespace default',
  ]);
  assert.match(stdout, /^placed +the flows of br-int, br-ex are given to their bridge by the file's name$/m);
});

test("the UI's walk folds the tables that changed nothing, and unfolds them", async () => {
  const ui = new Driver(await reportOn(folder), {width: 140, height: 90}).filter('port 48178').press('enter');
  for (let tries = 0; tries < 30 && !ui.selected?.includes('DROP'); tries++) ui.press('down');
  const folded = ui.press('enter').screen;
  assert.match(folded, /▸ \d+ lookups on the way/);
  assert.match(ui.selected, /table 51 ls_out_acl_eval/);
  assert.doesNotMatch(folded, /ls_out_acl_hint/);
  assert.match(ui.press('u').screen, /table 50 ls_out_acl_hint/);
});

test('the page holds the walk, and the lines of the logical flow and the ACL', () => {
  const file = join(folder, 'page.html');
  runHopline(['explain', '.', '--html', file], {cwd: folder});
  const page = readFileSync(file, 'utf8');
  for (const part of ['lookups on the way', 'table 50 ls_out_acl_hint', 'uuid=0x68967f7b', '215c3a72-9e62'])
    assert.ok(page.includes(part), part);
});

test("a register's 128 bits are not hidden as a key would be", () => {
  const bits = `0x${'a'.repeat(32)}`;
  const flow = `xxreg1=${bits}/${bits} actions=set_field:${bits}/${bits}->xxreg0`;
  assert.equal(withoutKeys(flow), flow);
  assert.equal(withoutKeys(`rfc4106 ${bits} 128`), 'rfc4106 (hidden) 128');
});
