import assert from 'node:assert/strict';
import {test} from 'node:test';
import fc from 'fast-check';
import {readProxyHeader} from '../../src/packet/application/proxy-header.ts';
import {join, u16} from '../packet/build.js';

const read = (bytes, end = bytes.length) =>
  readProxyHeader(new DataView(Uint8Array.from(bytes.subarray(0, end)).buffer), 0, end);
const binary = (command, family, ...body) =>
  join('\r\n\r\n\0\r\nQUIT\n', [command, family], u16(body.flat().length), body.flat());
const six = (...last) => [...Array(16 - last.length).fill(0), ...last];
const PORTS = [...u16(40000), ...u16(443)];
const ends = (src, dst) => ({src, sport: 40000, dst, dport: 443});

const HEADERS = [
  [join('PROXY TCP4 10.0.0.5 10.0.0.1 40000 443\r\n'), 1, ends('10.0.0.5', '10.0.0.1')],
  [join('PROXY TCP6 FD00:0::5 fd00::1 40000 443\r\n'), 1, ends('fd00::5', 'fd00::1')],
  [join('PROXY TCP6 ::ffff:10.0.0.5 ::ffff:10.0.0.1 40000 443\r\n'), 1, ends('10.0.0.5', '10.0.0.1')],
  [join('PROXY UNKNOWN\r\n'), 1, null],
  [binary(0x21, 0x11, [10, 0, 0, 5], [10, 0, 0, 1], PORTS, [4, 0, 1, 0]), 2, ends('10.0.0.5', '10.0.0.1')],
  [binary(0x21, 0x21, six(255, 255, 10, 0, 0, 5), six(1), PORTS), 2, ends('10.0.0.5', '::1')],
  [binary(0x20, 0), 2, null],
];

test('both versions give their size and the ends that they name', () => {
  for (const [header, version, ends] of HEADERS)
    assert.deepEqual(read(join(header, 'GET / HTTP/1.1\r\n')), {version, size: header.length, ends});
});

test('one that is cut short names no other ends, and a damaged one is not read past its end', () => {
  for (const [header, , ends] of HEADERS)
    for (let end = 0; end < header.length; end++) assert.deepEqual(read(header, end)?.ends ?? ends, ends);
  const damage = fc.property(
    fc.constantFrom(...HEADERS),
    fc.nat(60),
    fc.nat(255),
    fc.nat(60),
    ([header], at, byte, end) => {
      const bytes = Uint8Array.from(header);
      bytes[at] = byte;
      assert.doesNotThrow(() => read(bytes, Math.min(end, bytes.length)));
    },
  );
  fc.assert(damage, {seed: 1, numRuns: 2000});
});
