import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {cpSync} from 'node:fs';
import {enter, TOUR} from '../input/folder.js';
import {CLI} from '../support/namespaces.js';

export const hopline = (...args) => spawnSync(process.execPath, [CLI, ...args], {encoding: 'utf8', maxBuffer: 2 ** 28});

export function answer(...args) {
  const {status, stdout, stderr} = hopline(...args, '--json');
  assert.ok(status < 2, stderr);
  return JSON.parse(stdout);
}

/** Enters a new folder that holds the sample's state under `state/`. */
export function enterWithState() {
  enter({});
  cpSync(TOUR, 'state', {recursive: true, filter: file => !file.endsWith('.pcap')});
}
