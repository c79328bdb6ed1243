import type {Command} from 'commander';
import {defineCheck} from './check.ts';
import {defineCollect} from './collect.ts';
import {defineExplain} from './explain.ts';
import {defineFlows} from './flows.ts';
import {defineLive} from './live.ts';
import {defineOpen} from './open.ts';
import {defineTrace} from './trace.ts';

/** Each declares its arguments and help, and imports its work only when it is run, so that start-up stays short. */
export const COMMANDS: readonly ((program: Command) => void)[] = [
  defineExplain,
  defineTrace,
  defineCheck,
  defineLive,
  defineCollect,
  defineFlows,
  defineOpen,
];
