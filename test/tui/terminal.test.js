import assert from 'node:assert/strict';
import {existsSync, readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {quote} from 'shell-quote';
import {pathOf, until} from '../support/namespaces.js';
import {hopline, Terminal} from './terminal.js';

const TOUR = fileURLToPath(new URL('../../samples/service-tour', import.meta.url));
const CAPTURE = quote([`${TOUR}/master/wlo1.pcap`]);
const options = {skip: !pathOf('tmux') && 'needs tmux'};

function run(context, command) {
  const terminal = new Terminal(80, 24);
  context.after(() => terminal.close());
  terminal.enter(
    `m=$(stty -g); clear; echo before; ${command}; echo "status $?"; [ $m = $(stty -g) ] && echo modes kept`,
  );
  return terminal;
}

async function assertRestored(terminal, status) {
  const screen = await terminal.showing(/^modes kept$/m);
  assert.match(screen, new RegExp(`^before\\n[\\s\\S]*status ${status}$`, 'm'));
  assert.deepEqual(
    ['alternate_on', 'cursor_flag', 'wrap_flag'].map(name => terminal.state(name)),
    ['0', '1', '1'],
  );
  return screen;
}

test('open, filter, drill down, resize and quit', options, async context => {
  const terminal = run(context, hopline(TOUR));
  await terminal.showing(/26 connections, 3 faulty[\s\S]*q quit/);
  assert.ok(terminal.screen({colours: true}).includes('\x1b[31m'));
  terminal.enter('/service empty');
  await terminal.showing(/\/service empty +1 of 26/);
  terminal.press('Enter');
  await terminal.showing(/^>.*✕.*REJECT/m);
  terminal.press('Enter');
  await terminal.showing(/rules on master[\s\S]*^>55 {2}TCP {2}10\.254\.1\.235:80/m);

  terminal.resize(200, 60);
  await terminal.showing(/│ >55 {2}TCP {2}10\.254\.1\.235:80/);
  await terminal.showing(/^(.*\n){59}.*q quit\n$/);
  terminal.resize(80, 24);
  await terminal.showing(/^\[Connections\].*\n(.*\n){22}.*q quit\n$/);

  terminal.press('Escape');
  await terminal.showing(/› ladder \/service/);
  terminal.press('q');
  await assertRestored(terminal, 0);
});

test('the verdict ranks causes under the faults over time, and opens one', options, async context => {
  const terminal = run(context, `TZ=UTC ${hopline(TOUR)}`);
  const screen = await terminal.showing(/^\[Verdict\][\s\S]*Enter open/);
  assert.match(screen, /2027-01-02 06:17:17–06:17:29 UTC\n 3 with a fault/);
  assert.match(screen, /^ faults +(· )+▇▇(· )+▇▇(· )+▇▇[· ]+up to 1\n latency .*up to 25\.9 ms$/m);
  terminal.press('j');
  await terminal.showing(
    /^>2 {2}fault {2}no-endpoints on master +master\/ipvsadm\.txt:55\n +client → empty:80: 1 of 1 refused, 06:17:26$/m,
  );
  terminal.press('Enter');
  await terminal.showing(/› ladder[\s\S]*empty:80[\s\S]*REJECT/);
  terminal.press('q');
  await assertRestored(terminal, 0);
});

test('a key rewrites only the rows that changed, and never clears the screen', options, async context => {
  const terminal = run(context, hopline(TOUR));
  await terminal.showing(/3 with a fault/);
  terminal.press('Tab');
  await terminal.showing(/OUTCOME/);
  const log = join(terminal.folder, 'output');
  terminal.tmux('pipe-pane', `cat > ${quote([log])}`);
  terminal.press('j');
  await terminal.showing(/^>.*empty:80/m);
  terminal.press('q');
  await assertRestored(terminal, 0);
  await until('the log to be written', () => existsSync(log) && readFileSync(log, 'utf8').includes('modes kept'));
  const output = readFileSync(log, 'utf8');
  assert.match(output, /empty:80/);
  assert.doesNotMatch(output, /OUTCOME|mistyped|\[[0-3]?J/);
});

test('with the capture on standard input, NO_COLOR and CI', options, async context => {
  const terminal = run(context, `cat ${CAPTURE} | NO_COLOR=1 CI=true ${hopline('-')}`);
  await terminal.showing(/2 with a fault/);
  terminal.press('Enter');
  await terminal.showing(/› ladder/);
  assert.ok(!terminal.screen({colours: true}).includes('\x1b'));
  terminal.press('C-c');
  await assertRestored(terminal, 0);
});

test('a signal restores the terminal', options, async context => {
  const terminal = run(context, `sh -c ${quote([`echo $$ > "$0"; exec ${hopline(TOUR)}`])} "$(dirname "$TMUX")/pid"`);
  await terminal.showing(/3 with a fault/);
  process.kill(Number(readFileSync(join(terminal.folder, 'pid'), 'utf8')), 'SIGTERM');
  await assertRestored(terminal, 143);
});

test('unusable input leaves its message on the restored terminal', options, async context => {
  const terminal = run(context, hopline(`${TOUR}/master/ip-route.txt`));
  assert.match(await assertRestored(terminal, 2), /hopline: there is no capture/);
});
