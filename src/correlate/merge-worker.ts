import {parentPort, workerData} from 'node:worker_threads';
import {binaryCapture} from '../capture/binary.ts';
import type {InterfaceHint} from '../capture/capture.ts';
import {AddressBook} from '../packet/address-book.ts';
import {Col, copyRow, Flag} from '../packet/row.ts';
import {Merge, type RowSink} from './merge.ts';
import {type Message, type Order, Ring, Signal} from './merge-messages.ts';

// The thread that reads, decodes and merges large captures while the main one correlates.

const order = workerData as Order;
const {signals} = order.shared;
const send = (message: Message): void => parentPort?.postMessage(message);

class Batch implements RowSink {
  /** Rows of the ring. */
  next = 0;

  constructor(
    private readonly words: Int32Array,
    private readonly times: Float64Array,
  ) {}

  add(from: Int32Array, at: number, time: number): void {
    this.times[this.next] = time;
    copyRow(from, at, this.words, this.next++ * Col.Stride);
    if (from[at + Col.Flags] & Flag.Quoting) copyRow(from, at + Col.Stride, this.words, this.next++ * Col.Stride);
  }
}

function pointOf(capture: number, hint: InterfaceHint): number {
  send({kind: 'point', capture, hint});
  while (Atomics.load(signals, Signal.Point) === 0) Atomics.wait(signals, Signal.Point, 0);
  return Atomics.exchange(signals, Signal.Point, 0) - 1;
}

const addresses = new AddressBook();
for (const address of order.addresses) addresses.key(address);
const captures = order.captures.map(({file, path, facts}) => {
  const capture = binaryCapture(file, path);
  Object.assign(capture.facts, facts);
  return capture;
});
const sources = captures.map((capture, index) => ({
  offset: order.captures[index].offset,
  reader: capture.open({
    addresses,
    tunnelPorts: order.tunnelPorts,
    chunkBytes: order.chunkBytes,
    point: hint => pointOf(index, hint),
    resolveHost: () => undefined,
    report: problem => send({kind: 'problem', problem}),
  }),
}));

const batch = new Batch(order.shared.words, order.shared.times);
const merge = new Merge(sources, batch);
let told = order.addresses.length;
for (let produced = 0, more = true; more; produced++) {
  const full = produced - Ring.Batches;
  while (Atomics.load(signals, Signal.Consumed) === full) Atomics.wait(signals, Signal.Consumed, full);
  const first = (produced % Ring.Batches) * Ring.BatchRows;
  batch.next = first;
  // Any frame may take two rows.
  for (
    let room = Ring.BatchRows as number;
    more && room > Ring.BatchRows / 8;
    room = first + Ring.BatchRows - batch.next
  ) {
    more = merge.feed(room >> 1);
  }
  const fresh = addresses.listedFrom(told);
  told += fresh.length;
  send({kind: 'batch', rows: batch.next - first, addresses: fresh, bytesRead: merge.bytesRead});
}
send({kind: 'end', facts: captures.map(capture => capture.facts)});
