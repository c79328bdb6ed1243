// hopline and tshark are each given one capture of the same traffic. The sender's kernel says who is right.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {join} from 'node:path';
import {test} from 'node:test';
import {lacking} from '../support/namespaces.js';
import {explain, toPort} from './answers.js';
import {cluster, countersOf} from './cluster.js';
import {inject} from './faults.js';
import {skip as lackingPrograms, PORTS, SERVERS, stopReading} from './programs.js';
import {record} from './recorder.js';

const skip = lackingPrograms || lacking('tshark');
const MARKS = ['retransmission', 'out_of_order', 'keep_alive', 'zero_window'];

/** The segments from or to the web server, as {seq, length, mark: whether tshark gives it}. */
function marksIn(file, side) {
  const words = ['-nr', file, '-Y', `tcp.${side}port == ${PORTS.http}`, '-Tfields'];
  const fields = ['seq', 'len', ...MARKS.map(mark => `analysis.${mark}`)].flatMap(field => ['-e', `tcp.${field}`]);
  const lines = execFileSync('tshark', [...words, ...fields], {encoding: 'utf8', stdio: 'pipe'}).split('\n');
  const rows = lines.slice(0, -1).map(line => line.split('\t'));
  return rows.map(([seq, length, ...row]) => ({
    seq: Number(seq),
    length: Number(length),
    ...Object.fromEntries(MARKS.map((mark, column) => [mark, row[column] !== ''])),
  }));
}

const count = (segments, mark) => segments.filter(segment => segment[mark]).length;

/** Data that is new, yet comes after later data. On a busy machine, one processor's segments overtake another's within a veth. */
function overtaken(segments) {
  const numbers = [...new Set(segments.filter(({length}) => length > 0).map(({seq}) => seq))];
  return numbers.filter((seq, index) => numbers.slice(0, index).some(earlier => earlier > seq)).length;
}

test('retransmissions in one capture agree with tshark and with the kernel', {skip}, async t => {
  const lab = cluster(t, {overlay: 'routed', offloads: 'off'});
  const fault = await inject(lab, {workload: 'transfer', by: 'server', place: 'router', tool: 'nft', match: 'nth'});
  const [{folder}] = await record(lab, ['interfaces'], fault.traffic);
  const byKernel = countersOf(lab, 'server').TcpRetransSegs;
  const opinionsAt = point => {
    const file = join(folder, `${point}.pcap`);
    const segments = marksIn(file, 'src');
    const [resent, reordered] = [count(segments, 'retransmission'), count(segments, 'out_of_order')];
    const [connection] = toPort(explain(file), PORTS.http);
    const hopline = {resent: 0, reordered: 0, ...connection.irregular?.server};
    t.diagnostic(
      `${point}: ${byKernel} resent; hopline says ${hopline.resent} and ${hopline.reordered} out of order, ` +
        `tshark ${resent} and ${reordered}`,
    );
    return {hopline, tshark: {resent, reordered}, segments};
  };

  await t.test('before the loss', () => {
    const {hopline, tshark, segments} = opinionsAt('node2/veth-server');
    assert.deepEqual([hopline.resent, hopline.reordered], [byKernel, overtaken(segments)]);
    // tshark calls a segment out of order if it comes within a round trip of the highest one, though it saw it before.
    assert.equal(tshark.resent + tshark.reordered, hopline.resent + hopline.reordered);
  });

  await t.test('after the loss', () => {
    const {hopline, tshark} = opinionsAt('node1/veth-client');
    // Here only the segment that fills the hole is seen. Whether it is late or sent again is each tool's own guess,
    // so only the sums agree.
    assert.equal(hopline.resent + hopline.reordered, tshark.resent + tshark.reordered);
    assert.ok(hopline.resent > 0 && hopline.resent <= byKernel, `${hopline.resent} of ${byKernel}`);
  });
});

test('zero windows in one capture agree with tshark', {skip}, async t => {
  const lab = cluster(t, {overlay: 'routed', offloads: 'off'});
  await SERVERS.nginx(lab);
  const [{folder}] = await record(lab, ['interfaces'], () => stopReading(lab));
  const file = join(folder, 'node2/veth-server.pcap');
  const [connection] = toPort(explain(file), PORTS.http);
  const [ofClient, ofServer] = [marksIn(file, 'dst'), marksIn(file, 'src')];
  const byTshark = {client: count(ofClient, 'zero_window'), server: count(ofServer, 'zero_window')};
  t.diagnostic(`hopline counts ${connection.zeroWindows?.client} zero windows, tshark ${byTshark.client}`);
  assert.ok(byTshark.client >= 3);
  assert.deepEqual(connection.zeroWindows, byTshark);

  // Linux probes a shut window with an empty segment of an old number, which tshark takes for a keep-alive.
  // Neither tool counts it as sent again.
  assert.ok(count(ofServer, 'keep_alive') >= 3);
  assert.equal(
    connection.irregular?.server?.resent ?? 0,
    count(ofServer, 'retransmission') + count(ofServer, 'out_of_order'),
  );
});
