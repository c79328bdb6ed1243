import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {formatEnds} from '../../src/base/address.ts';
import {enter, filesOf, ROOT, TOUR} from '../input/folder.js';
import {swap} from '../kernel/saved-state.js';
import {ethernet, ipv4, pcap, tcp} from '../packet/build.js';
import {changedTour, reportOn} from '../tui/drive.js';
import {cutOff, IN_BROWSER, newTab, open, saved, unfoldAll} from './browser.js';
import {answer} from './command.js';

const HOSTILE = `<script>window.ran=1</script><img src=x onerror='window.ran=1'>&amp<style>*{display:none}`;
const POLICY_DROP = join(ROOT, 'samples/policy-drop');
const CONNECTIONS = '.story > h3[id], .connection[id], .rows > a[id]';
const tour = await reportOn(TOUR);

const anchorsOf = page => page.locator(CONNECTIONS).evaluateAll(all => all.map(({id}) => id));
const deadLinks = page =>
  page
    .locator('a[href]:not([href="#closed"])')
    .evaluateAll(all => all.map(({hash}) => hash.slice(1)).filter(id => !document.getElementById(id)));

const HOST = '10.7.0.3';
const frame = (src, dst, ports, flags, seq, ack = 0) =>
  ethernet(0x800, ipv4(6, tcp({flags, ports, seq, ack}), {src, dst}));
const unanswered = (src, port, from = 41000) => Array(2).fill(frame(src, HOST, [from, port], 0x02, from + port));
const refused = (src, port, from = 41000) => [
  frame(src, HOST, [from, port], 0x02, from + port),
  frame(HOST, src, [port, from], 0x14, 0, from + port + 1),
];

function reportOnHost(frames, rules, name = 'web') {
  enter({
    [`${name}/eth0.pcap`]: pcap(frames.flat()),
    [`${name}/ip-addr.txt`]: `2: eth0: <BROADCAST,UP> mtu 1500 state UP\n    inet ${HOST}/16 scope global eth0\n`,
    [`${name}/iptables-save.txt`]: ['*filter', ':INPUT ACCEPT [0:0]', ...rules, 'COMMIT', ''].join('\n'),
  });
  return reportOn(process.cwd());
}

test('the page draws the report, loads nothing, and a rule comment stays text', IN_BROWSER, async t => {
  const folder = changedTour(t, {'master/iptables-nat.txt': swap(/kubernetes service portals/g, HOSTILE)});
  const url = saved(await reportOn(folder));
  // With scripts, and without the page's own policy, so that the escaping is what is tested.
  const page = await newTab(t, {bypassCSP: true, javaScriptEnabled: true});
  const requests = [];
  page.on('request', request => requests.push(request.url()));
  await page.goto(url);

  const story = page.locator('.story', {hasText: 'A? far.default.svc.cluster.local'}).first();
  assert.deepEqual(await story.locator('.node > b').allInnerTexts(), ['master', 'slave']);
  assert.equal(await story.locator('.request mark').first().innerText(), '172.30.78.3:53');
  assert.equal(await story.locator('.arrow.wrapped').count(), 2);
  const middle = async locator => {
    const {x, width} = await locator.boundingBox();
    return x + width / 2;
  };
  const [dot, lane] = [story.locator('.request .dot').last(), story.locator('.lane').last()];
  assert.ok(Math.abs((await middle(dot)) - (await middle(lane))) < 2, 'a hop is drawn on its lane');

  await story.locator('.unfold > summary').first().click();
  await story.locator('.walk > .step a[href*="iptables-nat"]').first().click();
  assert.ok((await page.locator(':target').innerText()).includes(HOSTILE));
  assert.equal(await page.locator('script, img, body style').count(), 0);
  assert.equal(await page.evaluate('window.ran'), undefined);
  assert.deepEqual(requests, [url]);
});

test('the page opens on the causes, the times and the backends, in light and dark', IN_BROWSER, async t => {
  const page = await open(t, tour);
  assert.equal(await page.title(), 'hopline: no-endpoints on master, 192.168.0.200 → local@master:30087');
  assert.match(await page.locator('.scope').textContent(), /^26 connections .* \d{4}-\d\d-\d\d \d\d:\d\d:\d\d–/);
  assert.equal(await page.locator('h1').innerText(), '3 with a fault');
  assert.match(
    await page.locator('.causes li').nth(1).innerText(),
    /^2\sfault no-endpoints on master\sclient → empty:80\s1 of 1 refused, \d\d:\d\d:26\smaster\/ipvsadm.txt:55\s/,
  );
  assert.equal(await page.locator('.chart rect.faults').count(), 3);
  assert.match(await page.locator('.backends').innerText(), /spare \(172.30.78.4:8080\)\s2\s0\s0\s/);
  await page.locator('.causes .name a').nth(2).click();
  assert.match(await page.locator('.story:has(:target)').innerText(), /fault: port-closed on slave/);

  const paper = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
  assert.equal(await paper(), 'rgb(255, 255, 255)');
  await page.emulateMedia({colorScheme: 'dark'});
  assert.equal(await paper(), 'rgb(13, 17, 23)');
  await page.emulateMedia({media: 'print'});
  assert.equal(await paper(), 'rgb(255, 255, 255)');
});

test('a citation opens the dump around its line, and closes again', IN_BROWSER, async t => {
  const page = await open(t, await reportOn(POLICY_DROP));
  const panel = page.locator('.source:visible');
  assert.equal(await panel.count(), 0);
  await page.getByRole('link', {name: 'node2/iptables-save.txt:49'}).first().click();
  assert.match(await page.locator(':target').innerText(), /^49\s-A POLICY-far .*"default deny" -j DROP$/);
  assert.match(await panel.innerText(), /^node2\/iptables-save.txt.*\s47\s-A POLICY-far -m conntrack /s);
  await panel.getByRole('link', {name: 'close'}).click();
  await page.waitForURL(/#closed$/);
  assert.equal(await panel.count(), 0);
});

test('a cited object is shown by its fields, and a virtual server among its neighbours', IN_BROWSER, async t => {
  const page = await open(t, tour);
  await page.getByRole('link', {name: 'master/ipvsadm.txt:55'}).first().click();
  assert.match(await page.locator('.source:visible').innerText(), /\s54\s.*\s55\sTCP +10.254.1.235:80 .*\s56\s/s);
  await page.goto(saved(await reportOn(join(ROOT, 'test/fixtures/faults/wrong-node-name'))));
  await unfoldAll(page);
  await page.locator('.finding a[href*="kubectl"]').first().click();
  assert.match(await page.locator(':target').innerText(), /^kind: \w+\nmetadata:\n {2}name: /);
  assert.deepEqual(await page.locator('.lines code', {hasText: /^\s*\{\s*$/}).allTextContents(), []);
});

test('every connection has an anchor that opens it, and that no filter changes', IN_BROWSER, async t => {
  const page = await open(t, tour);
  const anchors = await anchorsOf(page);
  assert.equal(new Set(anchors).size, 26);
  assert.deepEqual(await deadLinks(page), []);
  const headings = (await page.locator('.story > h3, .members summary').allTextContents()).join('\n');
  for (const id of tour.ids) assert.ok(headings.includes(formatEnds(tour.connection(id).original)), `connection ${id}`);

  const folded = page.locator('.members .connection').last();
  const anchor = await folded.getAttribute('id');
  const [ends] = /\S+ → \S+/.exec(await folded.locator('xpath=../summary').textContent());
  assert.equal(await folded.isVisible(), false);
  await page.goto(`${saved(await reportOn(TOUR))}#${anchor}`);
  assert.equal(await page.locator(':target .ladder').isVisible(), true);
  assert.deepEqual(await anchorsOf(page), anchors);

  const alone = tour.only(tour.ids.filter(id => formatEnds(tour.connection(id).original) === ends));
  await page.goto(`${saved(alone)}#${anchor}`);
  assert.ok((await page.locator('h3:target').innerText()).includes(ends));
  await page.goto(saved(tour, {timelines: 0, findings: 0, lines: 100}));
  assert.ok((await page.locator('.rows > a').count()) > 20);
  assert.deepEqual((await anchorsOf(page)).sort(), anchors.toSorted());
});

test('past its limit the page keeps true counts and every kind of fault', IN_BROWSER, async t => {
  const ports = Array.from({length: 250}, (_, index) => 2000 + index);
  const report = await reportOnHost(
    [...ports.map(port => unanswered('10.7.0.2', port)), refused('10.7.0.9', 9000)],
    ports.map(port => `-A INPUT -p tcp -m tcp --dport ${port} -j DROP`),
  );
  const page = await open(t, report, {timelines: 30_000, findings: 60_000, lines: 100});
  assert.equal(await page.locator('h1').innerText(), '251 with a fault');
  assert.match(
    await page.locator('body > .more > summary').innerText(),
    /^239 more causes: rule-drop \(238 faults, 238 connections\), port-closed \(1 fault, 1 connection\)$/,
  );
  assert.equal(await page.locator('.story:has(.ladder) h4', {hasText: 'port-closed'}).count(), 1);
  const [, unlisted] = /(\d+) later connections not listed/.exec(await page.locator('body').textContent());
  assert.equal((await anchorsOf(page)).length + Number(unlisted), 251);
  assert.deepEqual(await deadLinks(page), []);
});

test('faults of one rule keep their own targets and fixes', IN_BROWSER, async t => {
  const report = await reportOnHost([unanswered('10.7.0.2', 5432), unanswered('10.7.0.2', 6379)], ['-A INPUT -j DROP']);
  const page = await open(t, report);
  assert.match(await page.locator('.causes').innerText(), /2 of 2 lost.*For one: .*:5432/s);
  await page.locator('.causes').getByRole('link', {name: '10.7.0.2 → web:6379'}).click();
  const finding = await page.locator('.story:has(:target) .finding').innerText();
  assert.match(finding, /Fix: .*--dport 6379 /);
  assert.doesNotMatch(finding, /5432/);
});

test('clients in one large group each have their own fix', IN_BROWSER, async t => {
  const calls = Array.from({length: 120}, (_, index) => unanswered(`10.7.0.${8 + (index % 2)}`, 80, 41000 + index));
  const page = await open(t, await reportOnHost(calls, ['-A INPUT -j DROP']));
  assert.match(await page.locator('.story').innerText(), /one of 120, from 2 clients/);
  const findings = await page.locator('.finding').allTextContents();
  assert.deepEqual(
    findings.map(text => /INPUT -s (\S+)/.exec(text)[1]),
    ['10.7.0.8', '10.7.0.9'],
  );
  assert.equal((await anchorsOf(page)).length, 120);
});

test('a scan is one line, below the outage, and its connections are still there', IN_BROWSER, async t => {
  const scan = Array.from({length: 120}, (_, index) => refused('10.9.0.9', 1 + index));
  const report = await reportOnHost([...scan, unanswered('10.7.0.2', 6379)], ['-A INPUT -p tcp --dport 6379 -j DROP']);
  const page = await open(t, report);
  assert.deepEqual(await page.locator('.causes .name').allInnerTexts(), ['fault rule-drop on web']);
  assert.match(await page.locator('body > .facts').innerText(), /port scan from 10.9.0.9: 120 refused/);
  assert.equal(await page.locator('.story:visible').count(), 1);
  assert.equal((await anchorsOf(page)).length, 121);
});

test('a filtered page says so before it says that nothing has a fault', IN_BROWSER, async t => {
  const page = await open(t, tour.filtered('udp'));
  assert.match(await page.title(), /filtered by "udp"/);
  assert.match(
    await page.locator('body > header').innerText(),
    /^26 connections .*Filtered by "udp", which leaves \d of 26 connections\s+Of those, none with a fault/s,
  );
});

test("the terminal's warnings and the missing dumps are on the first screen", IN_BROWSER, async t => {
  const files = Object.entries(filesOf('samples/policy-drop')).filter(([name]) => !/node2\/ip(tables|set)/.test(name));
  enter({
    ...Object.fromEntries(files),
    'node2/eth0.pcap': readFileSync(join(POLICY_DROP, 'node2/eth0.pcap')).subarray(0, -9),
    'node1/eth1.txt': `$ tcpdump -nn -i eth1 port 80
06:29:01.000001 IP 10.9.0.2.41000 > 10.9.0.3.80: Flags [S], seq 1, win 64240, length 0
1 packet captured
8 packets received by filter
7 packets dropped by kernel
`,
  });
  const caveats = (await open(t, await reportOn(process.cwd()))).locator('.caveats');
  const text = await caveats.innerText();
  assert.match(text, /node2 is 42.1 ms behind node1/);
  assert.match(text, /node1\/eth1.txt missed 7 packets/);
  assert.match(text, /node1\/eth1.txt was filtered by "port 80"/);
  assert.match(text, /iptables-save.* on node2 would tell more/);
  assert.match(text, /warning\snode2\/eth0.pcap, byte \d+: /);
  const {y, height} = await caveats.boundingBox();
  assert.ok(y + height < 400);
});

const A4_WITHIN_MARGINS = Math.floor(((210 - 2 * 14) / 25.4) * 96);

for (const [name, width, media] of [
  ['at 390 px', 390, 'screen'],
  ['at 1024 px', 1024, 'screen'],
  ['on A4', A4_WITHIN_MARGINS, 'print'],
]) {
  test(`nothing is cut off ${name}, and each hop names its node`, IN_BROWSER, async t => {
    const longName = 'ip-10-7-0-3.ap-southeast-2.compute.internal';
    const rule = `-A INPUT -m comment --comment "${'x'.repeat(250)}" -j DROP`;
    const page = await newTab(t, {viewport: {width, height: 800}});
    await page.emulateMedia({media});
    for (const [report, nodes] of [
      [tour, ['master', 'slave']],
      [await reportOnHost([unanswered('10.7.0.2', 80)], [rule], longName), [longName]],
    ]) {
      await page.goto(saved(report));
      await page.locator('.causes a.place').first().click();
      await unfoldAll(page);
      assert.deepEqual(await cutOff(page), []);
      const hops = await page
        .locator('.hop .what')
        .evaluateAll(all => all.map(hop => ({node: hop.textContent.split(' ')[0], room: hop.clientWidth})));
      assert.deepEqual([...new Set(hops.map(({node}) => node))].sort(), nodes);
      assert.ok(Math.min(...hops.map(({room}) => room)) > width / 2, 'the text has more room than the drawing');
    }
  });
}

test('the page holds no payload beyond the labels', () => {
  const payload = 'POST /login?token=SECRET HTTP/1.1\r\nCookie: SECRET\r\n\r\npassword=SECRET';
  enter({'eth0.pcap': pcap([ethernet(0x0800, ipv4(6, tcp({payload})))])});
  answer('explain', 'eth0.pcap', '--html', 'page.html');
  const page = readFileSync('page.html', 'utf8');
  assert.match(page, /POST \/login/);
  assert.doesNotMatch(page, /SECRET/);
});
