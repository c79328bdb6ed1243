import {spawnSync} from 'node:child_process';
import {CLI} from './namespaces.js';

/** Runs the built program to its end, in one time zone wherever the tests run. */
export const runHopline = (words, options) =>
  spawnSync(process.execPath, [CLI, ...words], {
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
    env: {...process.env, TZ: 'UTC'},
    ...options,
  });
