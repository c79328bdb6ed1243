import assert from 'node:assert/strict';
import {test} from 'node:test';
import {Schedule} from '../../src/acquire/live/schedule.ts';
import {Proto, TcpFlag} from '../../src/base/protocols.ts';
import {Correlator} from '../../src/correlate/correlator.ts';
import {Col, Flag, Rows} from '../../src/packet/row.ts';

test('an endless flood of new connections is told once each, in bounded memory', () => {
  const options = {capacity: 2 ** 14, loose: false, severalClocks: false, keepsAll: () => true};
  const correlator = new Correlator({all: [{mixed: false}]}, options);
  const schedule = new Schedule(correlator.tracker);
  const rows = new Rows(2);
  const row = rows.words;
  row[Col.Flags] = Flag.Decoded | Flag.HasTime | Flag.HasPorts | Flag.HasKind | Flag.HasSeq | Flag.HasPayload;
  row[Col.Proto] = Proto.Tcp;
  row[Col.Kind] = TcpFlag.Syn;
  row[Col.Ports] = (40000 << 16) | 80;
  const [seconds, perSecond] = [40, 5000];
  let told = 0;
  const tell = time => {
    correlator.advance(time);
    for (const summary of schedule.due(time)) {
      schedule.done(summary);
      told++;
    }
  };
  for (let count = 1; count <= seconds * perSecond; count++) {
    const time = (count / perSecond) * 1e6;
    row[Col.Src] = row[Col.Seq] = count;
    correlator.add(rows, 0, time);
    if (count % perSecond > 0) continue;
    tell(time);
    schedule.sweep(time);
  }
  tell(Number.POSITIVE_INFINITY);
  assert.equal(told, seconds * perSecond);
  assert.ok(correlator.tracker.summaries.length <= 50_000 + 2 * perSecond);
});
