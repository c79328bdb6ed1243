import {spawnSync} from 'node:child_process';
import {CLI} from './namespaces.js';

/** Runs the built program to its end. */
export const runHopline = (words, options) =>
  spawnSync(process.execPath, [CLI, ...words], {encoding: 'utf8', maxBuffer: 2 ** 28, ...options});
