import assert from 'node:assert/strict';
import {cpSync, readFileSync, writeFileSync} from 'node:fs';
import {resolve} from 'node:path';
import {test} from 'node:test';
import {pathToFileURL} from 'node:url';
import {chromium} from 'playwright-core';
import {enter, TOUR} from '../input/folder.js';
import {swap} from '../kernel/saved-state.js';
import {ethernet, ipv4, pcap, tcp} from '../packet/build.js';
import {pathOf} from '../support/namespaces.js';
import {answer} from './command.js';

const HOSTILE = `<script>window.ran=1</script><img src=x onerror='window.ran=1'>&amp<style>*{display:none}`;
const executablePath = pathOf('chromium');

function writeHostilePage() {
  enter({});
  cpSync(TOUR, 'tour', {recursive: true});
  const file = 'tour/master/iptables-nat.txt';
  const comment = swap(/kubernetes service portals/g, HOSTILE);
  writeFileSync(file, comment(readFileSync(file, 'utf8')));
  return answer('explain', 'tour', '--html', 'page.html');
}

test('the page draws the report in a browser, and a rule comment stays text', {
  skip: !executablePath && 'needs chromium',
}, async t => {
  const {connections} = writeHostilePage();
  const browser = await chromium.launch({executablePath});
  t.after(() => browser.close());
  // Without the page's own policy, so that the escaping is what is tested.
  const page = await browser.newPage({bypassCSP: true, offline: true});
  const requests = [];
  page.on('request', request => requests.push(request.url()));
  const url = pathToFileURL(resolve('page.html')).href;
  await page.goto(url);

  assert.match(await page.title(), new RegExp(`^hopline: ${connections.length} connections, \\d+ with a fault$`));
  assert.equal(await page.locator('body > .finding h3').first().innerText(), 'fault: no-endpoints on master');
  const story = page.locator('.story', {hasText: 'A? far.default.svc.cluster.local'}).first();
  assert.deepEqual(await story.locator('th.node').allInnerTexts(), ['master', 'slave']);
  assert.equal(await story.locator('.request mark').first().innerText(), '172.30.78.3:53');
  assert.equal(await story.locator('.arrow.wrapped').count(), 2);
  const middle = async locator => {
    const {x, width} = await locator.boundingBox();
    return x + width / 2;
  };
  const [dot, lane] = [story.locator('.request .dot').last(), story.locator('th.lane').last()];
  assert.ok(Math.abs((await middle(dot)) - (await middle(lane))) < 2, 'a hop is drawn on its lane');

  const rule = story.locator('.walk pre', {hasText: HOSTILE}).first();
  assert.equal(await rule.isVisible(), false);
  await story.locator('.unfold > summary').first().click();
  assert.equal(await rule.isVisible(), true);
  assert.equal(await page.locator('script, img, body style').count(), 0);
  assert.equal(await page.evaluate('window.ran'), undefined);
  assert.deepEqual(requests, [url]);
});

test('the page holds no payload beyond the labels', () => {
  const payload = 'POST /login?token=SECRET HTTP/1.1\r\nCookie: SECRET\r\n\r\npassword=SECRET';
  enter({'eth0.pcap': pcap([ethernet(0x0800, ipv4(6, tcp({payload})))])});
  answer('explain', 'eth0.pcap', '--html', 'page.html');
  const page = readFileSync('page.html', 'utf8');
  assert.match(page, /POST \/login/);
  assert.doesNotMatch(page, /SECRET/);
});
