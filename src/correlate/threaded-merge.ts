import {on} from 'node:events';
import {setFlagsFromString} from 'node:v8';
import {Worker} from 'node:worker_threads';
import type {PlacedCapture} from '../capture/points.ts';
import {Col, Flag} from '../packet/row.ts';
import type {Correlator} from './correlator.ts';
import {type Message, type Order, Ring, type Shared, Signal, share} from './merge-messages.ts';

/** The worker allocates little, and V8's default would let it hold 48 MB of garbage. */
const YOUNG_HEAP_MB = 4;
const BATCHES_A_TURN = 16;

function feed({words, times}: Shared, first: number, rows: number, correlator: Correlator): void {
  for (let row = first; row < first + rows; row++) {
    if (!(words[row * Col.Stride + Col.Flags] & Flag.Quote)) correlator.add(words, row * Col.Stride, times[row]);
  }
}

/** Runs `Merge` over binary captures in a thread of its own, and yields the bytes read so far now and then. */
export async function* threadedMerge(
  sources: readonly {readonly placed: PlacedCapture; readonly offset: number}[],
  correlator: Correlator,
): AsyncGenerator<number> {
  const {points} = correlator;
  const {addresses, tunnelPorts, chunkBytes, report} = points.shared;
  const shared = share();
  const captures = sources.map(({placed: {capture}, offset}) => ({
    file: capture.file,
    path: capture.path as string,
    facts: capture.facts,
    offset,
  }));
  const order: Order = {shared, captures, addresses: addresses.listedFrom(0), tunnelPorts, chunkBytes};
  // Node.js deadlocks when a thread ends while V8 optimises its code in the background and needs a collection to go on.
  // The flag is read as a thread starts, so only this one compiles in the foreground.
  setFlagsFromString('--no-concurrent-recompilation');
  const worker = new Worker(new URL('./merge-worker.js', import.meta.url), {
    workerData: order,
    execArgv: [],
    resourceLimits: {maxYoungGenerationSizeMb: YOUNG_HEAP_MB},
  });
  worker.once('online', () => setFlagsFromString('--concurrent-recompilation'));
  const signal = (word: Signal, value: number): void => {
    Atomics.store(shared.signals, word, value);
    Atomics.notify(shared.signals, word);
  };
  let consumed = 0;
  try {
    for await (const [message] of on(worker, 'message') as AsyncIterable<[Message]>) {
      if (message.kind === 'point')
        signal(Signal.Point, points.contextOf(sources[message.capture].placed).point(message.hint) + 1);
      else if (message.kind === 'problem') report(message.problem);
      else if (message.kind === 'batch') {
        for (const address of message.addresses) addresses.key(address);
        feed(shared, (consumed % Ring.Batches) * Ring.BatchRows, message.rows, correlator);
        signal(Signal.Consumed, ++consumed);
        if (consumed % BATCHES_A_TURN === 0) yield message.bytesRead;
      } else {
        for (const [index, {facts}] of captures.entries()) Object.assign(facts, message.facts[index]);
        return;
      }
    }
  } finally {
    await worker.terminate();
  }
}
