// What a row holds of windows, selective acknowledgements, chunks and messages, from bytes and from the real tools' text.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {test} from 'node:test';
import fc from 'fast-check';
import {AddressBook} from '../../src/packet/address-book.ts';
import {codeIn, dnsWord, Said, saidIn} from '../../src/packet/application/message.ts';
import {Decoder} from '../../src/packet/decoder.ts';
import {frameDetail} from '../../src/packet/frame-detail.ts';
import {Col, Rows} from '../../src/packet/row.ts';
import {needs, readFile, readText, save, tcpdump} from '../capture/read.js';
import {ethernet, ipv4, join, outer, pcap, tcp, u16, u32, udp, vxlan} from './build.js';
import {alert, clientHello, query, response, sized} from './messages.js';

const RUNS = {seed: 2718, numRuns: 300};
const context = {addresses: new AddressBook(), tunnelPorts: new Map()};
const raw = (packet, cut = packet.length) => ({
  linkType: 101,
  bytes: packet.subarray(0, cut),
  wireLength: packet.length,
});
const segment = (payload, port = 8443) => ipv4(6, tcp({payload, ports: [41000, port]}));

function messageOf(packet, cut) {
  const rows = new Rows(2);
  new Decoder(rows, context).decode(raw(packet, cut));
  return rows.words[Col.Message];
}

const names = fc
  .array(fc.stringMatching(/^[a-z][a-z0-9-]{0,15}$/), {minLength: 1, maxLength: 6})
  .map(labels => labels.join('.'));

test('a DNS message gives the same word on any port, over TCP, in a tunnel, in any case, and from text', () => {
  const results = fc.constantFrom(undefined, 'SERVFAIL', 'NXDOMAIN', 'REFUSED', 'truncated', [], ['10.1.2.3']);
  const types = fc.constantFrom('A', 'AAAA', 'PTR');
  const property = fc.property(names, types, results, fc.constantFrom(53, 1053), (name, type, said, port) => {
    const message = said ? response(9, name.toUpperCase(), type, said) : query(9, name, type);
    const status = said && (/^[A-Z]+$/.test(said) ? said : 'NOERROR');
    const word = dnsWord(name, type, status, said === 'truncated', Array.isArray(said) && said.length > 0);
    const datagram = ipv4(17, udp(port, message));
    const tunnelled = outer(17, udp(4789, vxlan(ethernet(0x800, datagram))));
    for (const packet of [datagram, tunnelled, segment(sized(message), port)]) assert.equal(messageOf(packet), word);
  });
  fc.assert(property, RUNS);
});

test('a server name is read whole or not at all, wherever the capture cuts it', () => {
  const property = fc.property(names, fc.nat(200), fc.nat(40), (name, padding, lacking) => {
    const packet = segment(clientHello(name, padding));
    assert.equal(messageOf(packet, packet.length - lacking), Said.TlsHello);
    assert.equal(frameDetail(raw(packet, packet.length - lacking), context).serverName, lacking ? undefined : name);
  });
  fc.assert(property, RUNS);
});

test('a damaged message is never read past its end', () => {
  const messages = [
    clientHello('a.test'),
    alert(40),
    sized(query(1, 'a.test', 'A')),
    'HTTP/1.1 503 x',
    'OPTIONS * HTTP/1.1',
  ];
  const changes = fc.array(fc.tuple(fc.nat(90), fc.nat(255)), {maxLength: 4});
  const property = fc.property(fc.constantFrom(...messages), changes, fc.nat(90), (message, changed, cut) => {
    const payload = join(message);
    for (const [at, byte] of changed) payload[at] = byte;
    for (const packet of [segment(payload, 53), ipv4(17, udp(53, payload.subarray(2)))]) {
      const end = packet.length - payload.length + cut;
      assert.ok(saidIn(messageOf(packet, end)) <= Said.DnsResponse);
      assert.ok((frameDetail(raw(packet, end), context).serverName ?? '').length <= cut);
    }
  });
  fc.assert(property, {...RUNS, numRuns: 2000});
});

test('random datagrams are no DNS, and other protocols no HTTP or TLS', () => {
  fc.assert(
    fc.property(fc.uint8Array({maxLength: 80}), bytes => messageOf(ipv4(17, udp(9000, bytes))) === 0),
    RUNS,
  );
  const sealedAlert = join([21, 3, 3], sized(Buffer.alloc(26, 40)));
  for (const payload of ['GET counter\r\n', 'CONNECT {"verbose":false}', 'POSTAL CODE', 'HTTP/1.1 5x3 no', sealedAlert])
    assert.equal(messageOf(segment(payload)), 0, String(payload));
});

test('every method, status and alert is known by its first bytes', () => {
  for (const method of ['GET', 'PUT', 'POST', 'HEAD', 'PATCH', 'TRACE', 'DELETE', 'OPTIONS'])
    for (const target of ['/', 'http://a.test/'])
      assert.equal(messageOf(segment(`${method} ${target} HTTP/1.1`)), Said.HttpRequest);
  assert.equal(messageOf(segment('CONNECT a.test:443 HTTP/1.1')), Said.HttpRequest);
  assert.equal(codeIn(messageOf(segment('HTTP/1.0 504 Gateway Timeout'))), 504);
  assert.equal(codeIn(messageOf(segment(alert(112)))), 112);
});

function fromServer(flags, ack, window, options = []) {
  const header = join(
    u16(80),
    u16(41000),
    u32(flags === 0x12 ? 2e9 : 2e9 + 1),
    u32(ack),
    [80 + 4 * options.length, flags],
    u16(window),
    u32(0),
  );
  return ipv4(6, join(header, options), {src: '10.0.0.2', dst: '10.0.0.1'});
}

const STAMPS = [1, 1, 8, 10, ...u32(5), ...u32(6)];
const blocks = (...edges) => [1, 1, 5, 2 + 4 * edges.length, ...edges.flatMap(edge => u32(3e9 + edge))];
const ACKS = [
  fromServer(0x12, 3e9 + 1, 500),
  fromServer(0x10, 3e9 + 1, 500, [...STAMPS, ...blocks(1001, 2001)]),
  fromServer(0x10, 3e9 + 1, 0, blocks(3001, 4001, 1001, 2001)),
];
const acknowledging = ({rows}) => rows.map(({sack, sackSize, ShutWindow}) => [sack, sackSize, ShutWindow]);
const EXPECTED = [
  [undefined, undefined, undefined],
  [1000, 1000, undefined],
  [3000, 1000, true],
];

test('the first SACK block and a shut window', () => {
  assert.deepEqual(acknowledging(readFile(save(pcap(ACKS, {linkType: 101})))), EXPECTED);
});

test("the same from tcpdump's text, also when it starts after the handshake", needs('tcpdump'), () => {
  for (const from of [0, 1]) {
    const file = save(pcap(ACKS.slice(from), {linkType: 101}));
    for (const flags of ['-nn', '-nnS', '-nnvv', '-nnx'])
      assert.deepEqual(acknowledging(readText(tcpdump(file, flags))), EXPECTED.slice(from), `${flags} from ${from}`);
  }
});

test("the same from tshark's lines, in its relative numbers", needs('tshark'), () => {
  const text = spawnSync('tshark', ['-n', '-r', save(pcap(ACKS, {linkType: 101}))]).stdout.toString();
  assert.deepEqual(acknowledging(readText(text)), EXPECTED);
});

test('the numbers of bundled SCTP chunks', needs('tcpdump'), () => {
  const data = tsn => join([0, 3], u16(19), u32(tsn), u32(0), u32(0), 'abc', [0]);
  const sack = join([3, 0], u16(16), u32(76), u32(9000), u32(0));
  const file = save(
    pcap([ipv4(132, join(u16(1), u16(2), u32(5), u32(0), sack, data(4e9), data(4e9 + 1)))], {linkType: 101}),
  );
  for (const {rows} of [
    readFile(file),
    ...['-nn', '-nnv', '-nnvv', '-nnx'].map(flags => readText(tcpdump(file, flags))),
  ])
    assert.deepEqual(
      rows.map(({sack, tsn, chunks, tsVal}) => [sack, tsn, chunks, tsVal]),
      [[77, 4e9, 2, undefined]],
    );
});
