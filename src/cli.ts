#!/usr/bin/env node
import {Command, CommanderError} from 'commander';
import manifest from '../package.json' with {type: 'json'};
import {printable} from './base/printable.ts';
import {UserError} from './base/problem.ts';
import {COMMANDS} from './commands/commands.ts';

const WRONG_CALL = 2;

// chalk, which is loaded later, knows only FORCE_COLOR.
if (process.env.NO_COLOR) process.env.FORCE_COLOR ??= '0';

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') console.error(`hopline: cannot write the output: ${error.message}`);
  process.exit(error.code === 'EPIPE' ? 0 : WRONG_CALL);
});

const program = new Command('hopline')
  .description(manifest.description)
  .version(manifest.version)
  .exitOverride()
  .enablePositionalOptions();
for (const define of COMMANDS) define(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : WRONG_CALL;
  else {
    const message = error instanceof Error ? error.message : String(error);
    const expected = error instanceof UserError || (error instanceof Error && 'syscall' in error);
    const hint = '\nThis is a fault in hopline. HOPLINE_DEBUG=1 shows where.';
    console.error(`hopline: ${message.split('\n').map(printable).join('\n')}${expected ? '' : hint}`);
    if (process.env.HOPLINE_DEBUG) console.error(error);
    process.exitCode = WRONG_CALL;
  }
}
