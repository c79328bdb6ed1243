import assert from 'node:assert/strict';
import {mkdirSync, mkdtempSync, readdirSync, rmSync, statSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {gzipSync} from 'node:zlib';
import {Header} from 'tar';
import {unpack} from '../../src/acquire/collect/unpack.ts';

function archive(...entries) {
  const blocks = entries.flatMap(({size = 0, ...fields}) => {
    const header = new Header({type: 'File', mode: 0o4777, size, ...fields});
    header.encode();
    return [header.block, Buffer.alloc(Math.ceil(size / 512) * 512, 'x')];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

function target(t) {
  const outer = mkdtempSync(join(tmpdir(), 'hopline-test-'));
  t.after(() => rmSync(outer, {recursive: true}));
  mkdirSync(join(outer, 'node'));
  return {outer, folder: join(outer, 'node')};
}

test("a node's archive writes only plain, private files into its own folder", async t => {
  const {outer, folder} = target(t);
  const bytes = archive(
    {path: '../above.txt', size: 3},
    {path: join(outer, 'absolute.txt'), size: 3},
    {path: 'link', type: 'SymbolicLink', linkpath: outer},
    {path: 'link/through.txt', size: 600},
    {path: 'node/..', size: 1},
    {path: 'node/empty.txt'},
    {path: 'node/namespaces/web/empty.txt'},
    {path: 'node/namespaces/../up.txt'},
  );
  await unpack([bytes], folder, 1e6);
  assert.deepEqual(readdirSync(outer), ['node']);
  assert.deepEqual(readdirSync(folder, {recursive: true}).sort(), [
    ...['_.', 'above.txt', 'absolute.txt', 'empty.txt'],
    ...['namespaces', 'namespaces/web', 'namespaces/web/empty.txt', 'through.txt', 'up.txt'],
  ]);
  const {size, mode} = statSync(join(folder, 'through.txt'));
  assert.deepEqual([size, mode], [600, 0o100600]);
});

test('an archive past the limit, cut short or garbled is refused', async t => {
  const bytes = archive({path: 'any.pcap', size: 100_000});
  await assert.rejects(unpack([bytes], target(t).folder, 1000), /size limit/);
  await assert.rejects(unpack([bytes.subarray(0, 100)], target(t).folder, 1e6), /before all files had arrived/);
  await assert.rejects(unpack([Buffer.alloc(2048, 'garbage')], target(t).folder, 1e6), /checksum|invalid/i);
});
