import assert from 'node:assert/strict';
import {test} from 'node:test';
import {AddressBook} from '../../src/packet/address-book.ts';
import {copyRow, Rows} from '../../src/packet/row.ts';

test('a copy of a row has every column, and leaves its neighbours alone', () => {
  const [from, to] = [new Rows(3), new Rows(3)];
  const stride = from.words.length / 3;
  from.words.set(from.words.map((_, at) => at + 1));
  copyRow(from, 2 * stride, to, stride);
  const empty = Array(stride).fill(0);
  assert.deepEqual([...to.words], [...empty, ...from.words.subarray(2 * stride), ...empty]);
});

test('each key gives its own address back, however many were asked for in between', () => {
  const book = new AddressBook();
  const many = Array.from({length: 20_000}, (_, at) => `10.${at % 7}.${at >> 8}.${at & 255}`);
  const addresses = ['0.0.0.0', '240.0.0.1', 'fd00::1', ...many];
  const keys = addresses.map(address => book.key(address));
  const readBack = () => keys.map(key => book.address(key));
  assert.deepEqual([readBack(), readBack()], [addresses, addresses]);
});
