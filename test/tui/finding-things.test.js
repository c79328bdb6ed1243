import assert from 'node:assert/strict';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {pathOf} from '../support/namespaces.js';
import {Driver, reportOn, TOUR} from './drive.js';
import {hopline, Terminal} from './terminal.js';

const FOUR_DROPS = fileURLToPath(new URL('../fixtures/four-drops.tar.gz', import.meta.url));
const options = {skip: !pathOf('tmux') && 'needs tmux'};

function open(context, ...args) {
  const terminal = new Terminal(100, 30);
  context.after(() => terminal.close());
  terminal.enter(`TZ=UTC ${hopline(...args)}`);
  return terminal;
}

test('n and N jump among the packets that were lost or sent again', options, async context => {
  const terminal = open(context, FOUR_DROPS);
  await terminal.showing(/1 connection, 1 faulty/);
  terminal.enter('/loss and dst port 443');
  await terminal.showing(/\/loss and dst port 443 +1 of/);
  terminal.press('Enter');
  await terminal.showing(/ladder[\s\S]*at 10:52:5\d\.\d{3}[\s\S]*n next loss/);
  terminal.press('n');
  await terminal.showing(/client {2}seq 4908:5000[\s\S]*^>.*✕.*LOST in n2, between flannel.1 and cni0/m);
  terminal.press('n');
  await terminal.showing(/client {2}sent again: seq 4908:5000/);
  terminal.press('N');
  await terminal.showing(/client {2}seq 4908:5000/);
  terminal.press('p');
  await terminal.showing(/n next of 10 lost or resent/);
  terminal.press('n');
  await terminal.showing(/^>.*seq 4908:5000.*LOST/m);
  terminal.press('N');
  await terminal.showing(/^>.*ACK, seq 10060.*LOST/m);
});

test('--since and --until narrow the UI, which says so', options, async context => {
  const terminal = open(context, TOUR, '--since', '+0s', '--until', '+1s');
  await terminal.showing(/\d connections?/);
  terminal.press('1');
  await terminal.showing(/since \+0s and until \+1s/);
});

test('a connection that lost nothing says so, and the help names the keys and terms', async () => {
  const driver = new Driver(await reportOn(TOUR), {height: 60}).filter('port 35934').press('enter');
  assert.doesNotMatch(driver.screen, /next loss/);
  assert.match((await driver.press('n').settled()).screen, /ladder, none lost/);
  assert.match(driver.press('?').screen, /verdict, connections, overview[\s\S]*latency > 1s[\s\S]*since 11:07/);
});
