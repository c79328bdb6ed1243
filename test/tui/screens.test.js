import assert from 'node:assert/strict';
import {rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {stripVTControlCharacters} from 'node:util';
import fc from 'fast-check';
import stringWidth from 'string-width';
import {BINDINGS} from '../../src/tui/keys.ts';
import {changedTour, Driver, reportOn, TOUR} from './drive.js';

const report = await reportOn(TOUR);
const WIDE = {width: 200, height: 60};

/** From outside to a NodePort on master, and through the tunnel to a pod on slave. */
const nodePort = (size, on = report) => new Driver(on, size).filter('port 35934').press('enter');

test('the connections are listed faults first, over the ladder of the first', () => {
  const rows = new Driver(report).screen.split('\n');
  assert.equal(rows.length, 24);
  assert.match(rows[0], /^ Verdict \[Connections\] Overview .* 26 connections, 3 faulty$/);
  assert.deepEqual(
    rows.slice(2, 6).map(row => row.trim().split(/ +/).slice(0, 7).join(' ')),
    [
      '> refused 1 tcp 192.168.0.200 local@master:30087 no-endpoints',
      'refused 1 tcp client empty:80 no-endpoints',
      'refused 1 tcp client mistyped:80 port-closed',
      'answered 1 tcp client near:80 2.38 ms',
    ],
  );
  assert.match(rows.join('\n'), /✕ +REJECT on master/);
  assert.equal(rows[23], ' Enter ladder  / filter  Tab overview  a addresses  ? help  q quit');
});

test('one key toggles names and addresses', () => {
  const driver = new Driver(report).press('j', 'a');
  assert.match(driver.selected, /172\.30\.22\.3 +10\.254\.1\.235:80/);
  assert.match(driver.press('a').selected, /client +empty:80/);
});

test('a story unfolds into its connections, and folds from any of them', () => {
  const driver = new Driver(report, WIDE).filter('service web');
  assert.match(driver.selected, /▸ answered +4 tcp +client +web:80 .* p99 .* ×2/);
  assert.equal(driver.press('right').screen.match(/· answered +tcp +client:\d+/g).length, 4);
  assert.match(driver.press('j').screen, /─ tcp client:55126 → web:80/);
  assert.doesNotMatch(driver.press('left').screen, /· answered/);
});

test('the ladder has a lane for each interface, and draws the tunnel', () => {
  const {screen} = nodePort(WIDE);
  assert.match(screen, /master +slave\n +wlo1 +flannel\.1 +wlo1 +flannel\.1 +docker0 +veth/);
  const request = screen.slice(screen.indexOf(' request'), screen.indexOf(' reply')).split('\n');
  const drawings = request.filter(row => /[●■]/.test(row)).map(row => row.slice(21, 92).trim());
  assert.deepEqual(drawings, [
    '●           │           │           │           │           │',
    '├──────────►●           │           │           │           │',
    '■◄──────────┤           │           │           │           │',
    '╞══════════════════════►■           │           │           │',
    '│           │           ├──────────►●           │           │',
    '│           │           │           ├──────────►●           │',
    '│           │           │           │           ├──────────►●',
  ]);
  assert.match(screen, /0\.748 \+0\.241 ms ■/);
  assert.match(screen, /◆.*MASQUERADE to 172\.30\.22\.0.* master\/iptables-nat\.txt:50/);
});

test('only the field that changed is highlighted', () => {
  const {ui} = new Driver(report, WIDE).filter('port 53386').press('enter');
  const changed = ui.page.draw(200, 30).flatMap(line => line.filter(({style}) => style === 'changed'));
  assert.deepEqual(
    changed.map(({text}) => text),
    ['172.30.22.4:8080', '10.254.0.10:80'],
  );
});

test('a ladder opens at the mark where the packet ended', () => {
  assert.match(new Driver(report).filter('service empty').press('enter').selected, /│ +✕ +REJECT/);
});

test('a packet that is lost between nodes trails off towards the other one', async context => {
  const folder = changedTour(context, {});
  const syn = (second, port) =>
    `12:00:0${second}.000000 IP 192.168.0.107.${port} > 192.168.0.114.22: Flags [S], seq ${port}, win 64240, length 0\n`;
  writeFileSync(join(folder, 'sent.txt'), syn(0, 40000) + syn(3, 40001) + syn(6, 40002));
  writeFileSync(join(folder, 'received.txt'), syn(0, 40000) + syn(6, 40002));
  const report = await reportOn(
    `master/wlo1=${folder}/sent.txt`,
    `slave/wlo1=${folder}/received.txt`,
    ...['master', 'slave'].flatMap(node => ['addr', 'route'].map(dump => `${node}=${folder}/${node}/ip-${dump}.txt`)),
  );
  assert.match(new Driver(report).filter('port 40001').press('enter').selected, /├╌+✕ +LOST not seen at slave wlo1/);
});

test('Enter on a translation opens the walk at its rule, with the dump and the marks', () => {
  const driver = nodePort({width: 120, height: 35})
    .moveTo(/MASQUERADE to/)
    .press('enter');
  assert.match(driver.selected, /^>POSTROUTING nat +KUBE-POSTROUTING {2}MASQUERADE 192\.168\.0\.200:35934/);
  assert.match(driver.screen, /iptables-nat\.txt:50[\s\S]*\n>50 +0 +0 MASQUERADE/);
  assert.match(driver.press('g').screen, /KUBE-MARK-MASQ .* mark=0x4000/);
});

test('rules that did not match are folded away until asked for', () => {
  const driver = nodePort(WIDE)
    .moveTo(/MASQUERADE to/)
    .press('enter', 'g');
  assert.doesNotMatch(driver.screen, /fails /);
  driver.moveTo(/▸ \d+ rules? did not match in/).press('enter', 'j');
  assert.match(driver.selected, /fails /);
  assert.doesNotMatch(driver.press('left').screen, /fails /);
  assert.doesNotMatch(driver.press('u').screen, /▸/);
});

test('Enter on a hop shows outer and inner layers, and the bytes', () => {
  const driver = nodePort(WIDE)
    .moveTo(/into vxlan/)
    .press('enter');
  const layers = driver.screen.match(/^ (Ethernet|IPv4|UDP|VXLAN|TCP)/gm).join('');
  assert.equal(layers, ' Ethernet IPv4 UDP VXLAN Ethernet IPv4 TCP');
  assert.match(driver.screen, /0000 {2}(\w\w ){8} (\w\w ){4}08 00 45 00/);
  assert.match(driver.press('esc').selected, /into vxlan/);
});

test('every packet can be stepped through, or picked from a list', async () => {
  const driver = await nodePort().press('right').settled();
  const [, total] = driver.screen.match(/packet 1 of (\d+)/);
  const summaries = [];
  for (; summaries.length < total; driver.press('right'))
    summaries.push(driver.screen.match(/^ (client|server) .*/m)[0]);
  assert.match(summaries.join('\n'), /^ client {2}SYN.*\n server {2}SYN-ACK[\s\S]*GET \/[\s\S]*FIN/);
  assert.match(driver.screen, new RegExp(`packet ${total} of ${total}`));
  await driver.press('p').settled();
  assert.match(driver.moveTo(/GET \//).press('enter').screen, /packet 4 of[\s\S]*GET \//);
});

test('the verdict comes first, shows each cause with its evidence, and leads to its ladder', () => {
  const driver = new Driver(report, {view: null, height: 40});
  assert.match(driver.selected, /^>1 {2}fault {2}no-endpoints on master +master\/ipvsadm\.txt:17$/);
  assert.match(driver.screen, /fix {2}Send to a node[\s\S]*ipvsadm\.txt:17[\s\S]*>17 {2}TCP {2}192\.168\.0\.107:30087/);
  assert.match(driver.press('enter').screen, /─ tcp 192\.168\.0\.200:47724 → local@master:30087/);
});

test('the overview has capture points, clocks and what is missing', async () => {
  const bare = await reportOn(`master/wlo1=${TOUR}/master/wlo1.pcap`, `slave/wlo1=${TOUR}/slave/wlo1.pcap`);
  const {screen} = new Driver(bare).press('3');
  assert.match(screen, /─ master .*\n {2}captures wlo1 +\d+ frames/);
  assert.match(screen, /clock +slave is [\d.]+ ms (ahead of|behind) master/);
  assert.match(screen, /missing +the output of iptables-save/);
});

test('the filter is checked as it is typed, and a wrong one is not applied', () => {
  const driver = new Driver(report).press('/', ...'service wb');
  assert.match(driver.screen, /Did you mean "web"\?\n\/service wb▏$/);
  assert.match(driver.press('enter').screen, /26 connections[\s\S]*\/service wb▏$/);
  assert.match(driver.press('left', 'e').screen, /Enter applies.*\n\/service we▏b$/);
  assert.match(driver.press('enter').screen, /\/service web +4 of 26/);
  assert.match(driver.filter('udp and fault').screen, /No connections/);
  assert.match(driver.press('esc').screen, /26 connections/);
});

test('a live view follows new reports, keeps its place, and can be frozen', () => {
  const driver = new Driver(undefined, {live: true});
  assert.match(driver.screen, /Waiting for packets/);
  driver.ui.setReport(report.filtered('answered'));
  const selected = driver.press('j', 'j', 'f').selected;
  driver.ui.setReport(report);
  assert.match(driver.screen, /FROZEN 23 connections/);
  assert.match(driver.press('f').screen, /LIVE 26 connections/);
  assert.equal(driver.selected, selected);
});

test('progress is shown until the report is there', () => {
  const driver = new Driver();
  driver.ui.setProgress(0.25);
  assert.match(driver.press('j', 'enter', '/').screen, /Reading the captures █{10}░{30} 25%\n \? help {2}q quit$/);
});

test('the help has every key', () => {
  const {screen} = new Driver(report, WIDE).press('?');
  for (const {help} of Object.values(BINDINGS)) assert.ok(screen.includes(help), help);
});

test('a capture that is gone gives a message, not a crash', async context => {
  const folder = changedTour(context, {});
  const driver = nodePort({}, await reportOn(folder)).moveTo(/out of vxlan/);
  rmSync(join(folder, 'slave/flannel.1.pcap'));
  assert.match(driver.press('enter').screen, /This cannot be shown: .*ENOENT/);
  assert.match(driver.press('esc').selected, /out of vxlan/);
});

test('any keys at any size fill the screen exactly, with wide characters and no escape code from a dump', async context => {
  const hostile = await reportOn(
    changedTour(context, {
      'master/iptables-nat.txt': text => text.replaceAll('/* ', '/* \x1b]0;owned\x07a\u202e 日本語🎉 '),
      'kubectl.json': text => text.replaceAll('"client"', '"客户端\\u001b[2J👩‍💻"'),
    }),
  );
  const walk = nodePort(WIDE, hostile)
    .moveTo(/MASQUERADE to/)
    .press('enter');
  assert.match(walk.screen, /\/\* a\ufffd 日本語🎉/);
  assert.match(new Driver(hostile).screen, /客户端\ufffd\[2J👩‍💻/);

  const keys = [...Object.values(BINDINGS).map(({keys}) => keys[0]), ...Array(4).fill(['enter', 'j', 'j']).flat()];
  const sizes = fc.record({width: fc.integer({min: 1, max: 220}), height: fc.integer({min: 3, max: 70})});
  const run = async (size, presses) => {
    const driver = new Driver(hostile, size);
    for (const key of presses) {
      const {body, ui} = await driver.press(key).settled();
      assert.notEqual(ui.page.title, 'error');
      assert.doesNotThrow(() => ui.page.draw(size.width, size.height - 2));
      assert.equal(body.length, size.height - 2);
      // biome-ignore lint/suspicious/noControlCharactersInRegex: colours are the only escape codes allowed
      assert.doesNotMatch(body.join('').replace(/\x1b\[\d+m/g, ''), /\p{Cc}/u);
      for (const row of body.map(stripVTControlCharacters))
        assert.equal(
          /\p{Script=Han}|\p{Emoji_Presentation}/u.test(row) ? stringWidth(row) : row.length,
          size.width,
          row,
        );
    }
  };
  const presses = fc.array(fc.constantFrom(...keys.filter(key => key !== '/')), {minLength: 25, maxLength: 25});
  await fc.assert(fc.asyncProperty(sizes, presses, run), {seed: 1, numRuns: 30});
});
