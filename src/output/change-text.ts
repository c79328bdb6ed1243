import chalk from 'chalk';
import {groupBy} from '../base/maps.ts';
import {listOf, printable} from '../base/words.ts';
import type {AppliedChange} from '../input/evidence.ts';
import {type Layout, paragraph} from './finding-text.ts';

const MOST_COMMANDS = 8;

/** Says that what follows is not of the state as it was saved. */
export function changeLines(changes: readonly AppliedChange[] | undefined, {width}: Layout): string[] {
  if (!changes) return [];
  const commands = [...groupBy(changes, ({place, command}) => `${place.file} ${place.line} ${command}`).values()];
  const shown = commands
    .slice(0, MOST_COMMANDS)
    .map(alike => `${listOf(alike.map(({node}) => node))}: ${alike[0].command}`);
  const more = commands.length > shown.length ? [`and ${commands.length - shown.length} more`] : [];
  return [
    ...paragraph('changed  ', 'as if these commands had been run; no node was touched', width, chalk.yellow),
    ...[...shown, ...more].map(text => `         ${printable(text)}`),
  ];
}
