import assert from 'node:assert/strict';
import {cpSync} from 'node:fs';
import {enter, TOUR} from '../input/folder.js';
import {runHopline} from '../support/hopline.js';

export const hopline = (...args) => runHopline(args);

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
