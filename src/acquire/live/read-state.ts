import pLimit from 'p-limit';
import type {Failure} from '../../input/manifest.ts';
import {NOT_INSTALLED} from '../state/borrow.ts';
import {type Family, type StateCommand, toolOf} from '../state/command.ts';
import {familiesOf, KERNEL_FUNCTIONS, LEGACY_WARNING} from '../state/families.ts';
import {isRead, type Listed, type NamespaceChoice, namespaceVariables, parseListed} from '../state/host.ts';
import {runShell} from './shell.ts';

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
  const [functions, listing] = await Promise.all([
    runShell({asked: KERNEL_FUNCTIONS}, 'list_functions "$asked"'),
    runShell(namespaceVariables(choice), 'list_namespaces'),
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
        return {namespace, ...(await readAll(variables, commands))};
      }),
    ),
  );
  return {all, listed};
}

async function readAll(variables: Record<string, string>, commands: readonly StateCommand[]) {
  const dumps = new Map<string, string>();
  const failures = new Map<string, Failure>();
  for (const {file, command, when = 'true', needs = '', heading = ''} of commands) {
    const script = `{ ${when}; } >/dev/null 2>&1 || exit 0
      [ -z "$heading" ] || printf '%s\\n' "$heading"
      ! loaded "$needs" || inside sh -c "$command"`;
    const {ok, isMissing, complaint, errors, output} = await runShell({...variables, command, needs, heading}, script);
    if (ok && output) dumps.set(file, output + (WARNING_LINE.exec(errors)?.[0] ?? ''));
    if (ok) continue;
    const failure = isMissing ? {command: toolOf(command), message: NOT_INSTALLED} : {command, message: complaint};
    failures.set(failure.command, failure);
  }
  return {dumps, failures: [...failures.values()]};
}

const commandsOf = (scope: Family['scope']): StateCommand[] => familiesOf(scope).flatMap(({commands}) => commands);
