import {spawn} from 'node:child_process';
import {text} from 'node:stream/consumers';
import type {Failure} from '../../input/manifest.ts';
import {ending, TOOL_ENVIRONMENT} from '../child.ts';
import {LEGACY_WARNING, STATE_COMMANDS, toolOf} from '../collect/state-commands.ts';

const PATIENCE_MS = 60_000;
const WARNING_LINE = new RegExp(`${LEGACY_WARNING}.*\n`);

/** Runs the commands that `collect` runs. `dumps` has their output by file name. */
export async function readState(): Promise<{dumps: Map<string, string>; failures: Failure[]}> {
  const dumps = new Map<string, string>();
  const failures = new Map<string, Failure>();
  for (const {file, command, when = 'true', heading} of STATE_COMMANDS) {
    const script = `{ ${when}; } >/dev/null || exit 0; ${heading ? 'printf "%s\\n" "$0"; ' : ''}${command}`;
    // In a session of its own, so that Ctrl-C cannot leave half a dump.
    const child = spawn('sh', ['-c', script, heading ?? 'sh'], {env: TOOL_ENVIRONMENT, detached: true});
    // The whole group, or the tool would outlive its shell and keep the pipe open.
    const timer = setTimeout(() => process.kill(-(child.pid as number), 'SIGKILL'), PATIENCE_MS);
    const [{ok, complaint, errors}, output] = await Promise.all([ending(child, /^# Warning/), text(child.stdout)]);
    clearTimeout(timer);
    if (ok && output) dumps.set(file, output + (WARNING_LINE.exec(errors)?.[0] ?? ''));
    if (ok) continue;
    const failure =
      child.exitCode === 127 ? {command: toolOf(command), message: 'not installed'} : {command, message: complaint};
    failures.set(failure.command, failure);
  }
  return {dumps, failures: [...failures.values()]};
}
