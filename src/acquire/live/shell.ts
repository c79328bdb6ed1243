import {spawn} from 'node:child_process';
import {text} from 'node:stream/consumers';
import {ending, TOOL_ENVIRONMENT} from '../child.ts';
import {assignments, hostShell} from '../state/host.ts';

const PATIENCE_MS = 60_000;

let library: string | undefined;

/** Runs a script with the functions of host.sh. */
export async function runShell(variables: Record<string, string>, script: string) {
  library ??= hostShell();
  const whole = ['set -f', library, ...assignments(variables), script].join('\n');
  // In a session of its own, so that Ctrl-C cannot leave half a dump.
  const child = spawn('sh', ['-c', whole], {env: TOOL_ENVIRONMENT, detached: true});
  // The whole group, or the tool would outlive its shell and keep the pipe open.
  const timer = setTimeout(() => process.kill(-(child.pid as number), 'SIGKILL'), PATIENCE_MS);
  const [ended, output] = await Promise.all([ending(child, /^# Warning/), text(child.stdout)]);
  clearTimeout(timer);
  return {...ended, isMissing: child.exitCode === 127, output};
}
