import assert from 'node:assert/strict';
import {createHash} from 'node:crypto';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import {gather} from '../input/folder.js';
import {runHopline} from '../support/hopline.js';
import {edited} from './cases.js';

const keyOf = (name, form) => createHash('sha256').update(name).digest(form);
const [PRIVATE, PRESHARED, ESP] = [keyOf('private', 'base64'), keyOf('preshared', 'base64'), keyOf('esp', 'hex')];
const PUBLIC = ['C3B70IFOWQDO371XCDd/tc/YmiDboRIl0+zBaBTjUz4=', 'szRTY36yuL0zigqWkObmu8CCD9X/Y7GIB9ygevWpdh8='];
const PIECES = [PRIVATE, PRESHARED, ESP, ...PUBLIC].flatMap(key => key.match(/.{10}/g));
const assertNoKey = text =>
  assert.deepEqual(
    PIECES.filter(piece => text.includes(piece)),
    [],
    text.slice(0, 2000),
  );

const wrapped = (text, width) => text.replace(new RegExp(`.{${width}}(?=.)`, 'g'), '$&\n');
const shown = text =>
  text.replace('(hidden)', PRIVATE).replace('  endpoint', `  preshared key: ${PRESHARED}\n  endpoint`);
const dumped = () =>
  `wg0\t${PRIVATE}\t${PUBLIC[0]}\t51820\toff\nwg0\t${PUBLIC[1]}\t${PRESHARED}\t192.168.40.21:51820\t10.99.0.1/32\t1\t1\t1\toff\nwg0\t${PRESHARED}\t1.2.3\n`;
const file = () =>
  `[Interface]\nPrivateKey=${PRIVATE}\nListenPort = 51820\n[Peer]\nPresharedKey = ${PRESHARED.slice(0, -1)}\nAllowedIPs = 10.99.0.1/32\n`;
const keyed = text =>
  text.replaceAll(
    '0x00 128',
    `0x${ESP} 128\n\tauth-trunc hmac(sha256) 0x${ESP} 128\n\tenc cbc(des) 0x${ESP.slice(0, 16)}`,
  );

const INPUTS = {
  'wg show with keys': ['wireguard.allowed-ips', {'wg-show': shown}],
  'wg show dump': ['wireguard.allowed-ips', {'node2/wg-show': dumped}],
  'a wrapped dump': ['wireguard.allowed-ips', {'node2/wg-show': () => wrapped(dumped(), 80)}],
  'a configuration file': ['wireguard.allowed-ips', {'node2/wg-show': file}],
  'ip xfrm state': ['ipsec.policy-match', {'xfrm-state': keyed}],
  'wrapped states': ['ipsec.policy-match', {'xfrm-state': text => wrapped(keyed(text), 72)}],
};

for (const [name, [recording, edits]] of Object.entries(INPUTS))
  test(`no line that the UI or the page can show of ${name} has a key`, async () => {
    const files = edited(recording, edits);
    const evidence = await gather(files);
    const lines = Object.keys(files)
      .filter(file => /wg-show|xfrm-state/.test(file))
      .flatMap(file => evidence.linesAround({file, line: 1}, 0, 100));
    assert.ok(lines.some(({text}) => text.includes('(hidden)')));
    assertNoKey(JSON.stringify([lines, evidence.problems]));
  });

for (const name of ['wg show dump', 'ip xfrm state'])
  test(`no command prints a key of ${name}`, async () => {
    await gather(edited(...INPUTS[name]));
    const trace = ['trace', '.', '--from', '10.244.1.3', '--to', '10.244.2.2:80'];
    for (const words of [
      ['explain', '.', '--html', 'page.html'],
      ['explain', '.', '--json'],
      trace,
      [...trace, '--json'],
      ['check', '.'],
    ]) {
      const {stdout, stderr, status} = runHopline(words);
      assert.ok(status < 2, stderr);
      assertNoKey(stdout + stderr);
    }
    assertNoKey(readFileSync('page.html', 'utf8'));
  });
