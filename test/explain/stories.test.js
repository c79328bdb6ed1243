import assert from 'node:assert/strict';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';

const RAW_IP_PCAP = Buffer.from('d4c3b2a1020004000000000000000000ffff000065000000', 'hex');

/** A record with an empty UDP datagram from 10.0.0.1 to 10.0.0.2, from and to the same port. */
function datagram(second, port) {
  const record = Buffer.from(
    `00000000000000001c0000001c0000004500001c00000000401100000a0000010a0000020000000000080000`,
    'hex',
  );
  record.writeUInt32LE(1_700_000_000 + second, 0);
  record.writeUInt16BE(second, 20);
  record.writeUInt16BE(port, 36);
  record.writeUInt16BE(port, 38);
  return record;
}

test('flows that each use one port at both ends are told apart by it', async context => {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-'));
  context.after(() => rmSync(folder, {recursive: true}));
  const file = join(folder, 'eth0.pcap');
  writeFileSync(
    file,
    Buffer.concat([RAW_IP_PCAP, datagram(1, 123), datagram(2, 500), datagram(3, 4500), datagram(30, 9)]),
  );
  const {connections} = await explain([file], {filter: 'port 123'});
  assert.deepEqual(
    connections.map(({target}) => target),
    ['10.0.0.2:123'],
  );
});
