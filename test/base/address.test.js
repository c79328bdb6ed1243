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
