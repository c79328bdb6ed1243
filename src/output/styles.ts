import chalk from 'chalk';
import type {TraceStep} from '../view/walk-lines.ts';

/** The terminal's colours, by what they mean. */
export const STYLES = {
  plain: String,
  dim: chalk.dim,
  bold: chalk.bold,
  good: chalk.green,
  fault: chalk.red.bold,
  note: chalk.yellow,
  nat: chalk.yellow.bold,
  changed: chalk.yellow.bold.underline,
  lane: chalk.cyan,
  tunnel: chalk.magenta,
  selected: chalk.inverse,
  selectedChanged: chalk.inverse.bold.underline,
} satisfies Record<string, (text: string) => string>;

export type Style = keyof typeof STYLES;

export const WALK_STYLES: Readonly<Record<TraceStep['kind'], Style>> = {
  interface: 'lane',
  hook: 'dim',
  rule: 'plain',
  miss: 'dim',
  nat: 'nat',
  route: 'plain',
  tunnel: 'tunnel',
  drop: 'fault',
};
