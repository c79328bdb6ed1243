// Recordings by `collect` of plain hosts, with one fault in each. The client `desk` (172.19.40.23) is on a bridge of the
// router `edge`, which has two uplinks and hand-written nftables, and the server `app` (10.77.3.10) is behind it.
import {execFileSync} from 'node:child_process';
import {mkdtempSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {after} from 'node:test';
import {explain} from '../../src/index.ts';
import {ROOT} from '../input/folder.js';

const scratch = mkdtempSync(join(tmpdir(), 'hopline-office-'));
after(() => rmSync(scratch, {recursive: true, force: true}));

/** A fresh copy of one recording, without the files that are named. */
export function office(scene, without = []) {
  const folder = mkdtempSync(join(scratch, 'copy-'));
  execFileSync('tar', ['-xzf', join(ROOT, 'test/fixtures/office.tar.gz'), '-C', folder, `./${scene}`]);
  for (const file of without) rmSync(join(folder, scene, file));
  return join(folder, scene);
}

export const findingsAt = async path => (await explain([path])).connections.flatMap(({findings}) => findings);
