#!/usr/bin/env node
import {CommanderError} from 'commander';
import {UserError} from './base/problem.ts';
import {printable} from './base/words.ts';
import {program} from './commands/program.ts';
import {EXIT_STATUS, watchOutput} from './commands/terminal.ts';

// chalk, which is loaded later, knows only FORCE_COLOR.
if (process.env.NO_COLOR) process.env.FORCE_COLOR ??= '0';

watchOutput();

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode ||= error.exitCode === 0 ? 0 : EXIT_STATUS.failure;
  else {
    const message = error instanceof Error ? error.message : String(error);
    const expected = error instanceof UserError || (error instanceof Error && 'syscall' in error);
    const hint = '\nThis is a fault in hopline. HOPLINE_DEBUG=1 shows where.';
    console.error(`hopline: ${message.split('\n').map(printable).join('\n')}${expected ? '' : hint}`);
    if (process.env.HOPLINE_DEBUG) console.error(error);
    process.exitCode = EXIT_STATUS.failure;
  }
}
