import assert from 'node:assert/strict';
import {test} from 'node:test';
import {
  addressAt,
  addressValue,
  formatPrefix,
  inRange,
  parseAddress,
  parseEndpoint,
  parsePrefix,
} from '../../src/base/address.ts';

test('IPv6 addresses take their RFC 5952 form', () => {
  assert.equal(parseAddress('FD00:0:0:1:0:0:0:01'), 'fd00:0:0:1::1');
  assert.equal(parseAddress('fd00::1:1:1:1:1:1'), 'fd00:0:1:1:1:1:1:1');
});

test('an address survives the trip over the number line', () => {
  for (const address of ['0.0.0.0', '10.1.2.3', '::', 'fd00::7', '::ffff:10.0.0.1']) {
    assert.equal(addressAt(addressValue(address)), address);
  }
});

test('each group of an address has its place on the number line, however the address is shortened', () => {
  const start = addressValue('::');
  assert.equal(addressValue('10.200.3.255'), 0x0ac803ffn);
  assert.equal(addressValue('::1') - start, 1n);
  assert.equal(addressValue('fd00::') - start, 0xfd00n << 112n);
  assert.equal(addressValue('1:20::300:4000') - start, 0x0001_0020_0000_0000_0000_0000_0300_4000n);
  assert.equal(addressValue('1:2:3:4:5:6:7:8') - start, 0x0001_0002_0003_0004_0005_0006_0007_0008n);
  assert.equal(addressValue('::ffff:10.0.0.1') - start, 0xffff_0a00_0001n);
});

test('a prefix holds no address of the other family, and no host name', () => {
  assert.equal(inRange(parsePrefix('::/0'), '10.0.0.1'), false);
  assert.equal(inRange(parsePrefix('0.0.0.0/0'), '::1'), false);
  assert.equal(inRange(parsePrefix('0.0.0.0/0'), 'worker'), false);
});

test('masks may be dotted, but must be contiguous', () => {
  assert.equal(formatPrefix(parsePrefix('10.1.2.3/255.255.0.0')), '10.1.0.0/16');
  assert.equal(parsePrefix('10.1.2.3/255.0.255.0'), undefined);
  assert.equal(parsePrefix('10.1.2.3/33'), undefined);
});

test('endpoints', () => {
  assert.deepEqual(parseEndpoint('[fd00::1]:80'), {address: 'fd00::1', port: 80});
  assert.deepEqual(parseEndpoint('fd00::1'), {address: 'fd00::1', port: null});
  assert.equal(parseEndpoint('10.0.0.1:70000'), undefined);
});
