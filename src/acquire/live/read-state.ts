import {spawn} from 'node:child_process';
import {text} from 'node:stream/consumers';
import pLimit from 'p-limit';
import type {Failure} from '../../input/manifest.ts';
import {ending, TOOL_ENVIRONMENT} from '../child.ts';
import {type StateCommand, toolOf} from '../state/command.ts';
import {commandsOf, KERNEL_FUNCTIONS, LEGACY_WARNING} from '../state/families.ts';
import {
  assignments,
  hostShell,
  isRead,
  type Listed,
  type NamespaceChoice,
  namespaceVariables,
  parseListed,
} from '../state/host.ts';

const PATIENCE_MS = 60_000;
const NAMESPACES_AT_ONCE = 4;
const WARNING_LINE = new RegExp(`${LEGACY_WARNING}.*\n`);

/** What one network namespace printed, by file name. The host's first has no `namespace`. */
export type Dumps = {
  readonly namespace?: Listed;
  readonly dumps: ReadonlyMap<string, string>;
  readonly failures: readonly Failure[];
};

/**
 * Runs the commands that `collect` runs. The host's own come first.
 * Those in `captured` keep their roles, though hopline's processes now live there.
 */
export async function readState(
  choice: NamespaceChoice,
  captured: readonly Listed[],
): Promise<{all: Dumps[]; listed: Listed[]}> {
  const library = hostShell();
  const [functions, listing] = await Promise.all([
    run(library, {asked: KERNEL_FUNCTIONS}, 'list_functions "$asked"'),
    run(library, namespaceVariables(choice), 'list_namespaces'),
  ]);
  const listed = parseListed(listing.output.split('\n')).map(
    each => captured.find(({inode, path}) => inode === each.inode && path === each.path) ?? each,
  );
  const limit = pLimit(NAMESPACES_AT_ONCE);
  const all = await Promise.all(
    [undefined, ...listed.filter(isRead)].map(namespace =>
      limit(async () => {
        const commands = [...commandsOf('namespace'), ...(namespace ? [] : commandsOf('host'))];
        const variables = {kernel_functions: functions.output, netns: namespace?.path ?? ''};
        return {namespace, ...(await readAll(library, variables, commands))};
      }),
    ),
  );
  return {all, listed};
}

async function readAll(library: string, variables: Record<string, string>, commands: readonly StateCommand[]) {
  const dumps = new Map<string, string>();
  const failures = new Map<string, Failure>();
  for (const {file, command, when = 'true', needs = '', heading = ''} of commands) {
    const script = `{ ${when}; } >/dev/null 2>&1 || exit 0
      [ -z "$heading" ] || printf '%s\\n' "$heading"
      ! loaded "$needs" || inside sh -c "$command"`;
    const {ok, status, complaint, errors, output} = await run(library, {...variables, command, needs, heading}, script);
    if (ok && output) dumps.set(file, output + (WARNING_LINE.exec(errors)?.[0] ?? ''));
    if (ok) continue;
    const failure =
      status === 127 ? {command: toolOf(command), message: 'not installed'} : {command, message: complaint};
    failures.set(failure.command, failure);
  }
  return {dumps, failures: [...failures.values()]};
}

async function run(library: string, variables: Record<string, string>, script: string) {
  const whole = ['set -f', library, ...assignments(variables), script].join('\n');
  // In a session of its own, so that Ctrl-C cannot leave half a dump.
  const child = spawn('sh', ['-c', whole], {env: TOOL_ENVIRONMENT, detached: true});
  // The whole group, or the tool would outlive its shell and keep the pipe open.
  const timer = setTimeout(() => process.kill(-(child.pid as number), 'SIGKILL'), PATIENCE_MS);
  const [ended, output] = await Promise.all([ending(child, /^# Warning/), text(child.stdout)]);
  clearTimeout(timer);
  return {...ended, status: child.exitCode, output};
}
