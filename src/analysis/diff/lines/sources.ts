import {ciliumLines} from './cilium.ts';
import {cipherLines} from './ciphers.ts';
import {flowLines} from './flows.ts';
import {ipvsLines} from './ipvs.ts';
import type {LineSource} from './line.ts';
import {linuxLines} from './linux.ts';
import {ruleLines} from './rules.ts';
import {socketLines} from './sockets.ts';

export const SOURCES: readonly LineSource[] = [
  linuxLines,
  ruleLines,
  ipvsLines,
  socketLines,
  cipherLines,
  ciliumLines,
  flowLines,
];
