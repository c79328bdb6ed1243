import {type ChildProcess, type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import {withoutSecrets} from '../base/url-secrets.ts';

const KEPT_CHARACTERS = 4096;

/** What tcpdump prints on standard error when all is well. For JavaScript and for `grep -E`. */
export const TCPDUMP_ROUTINE =
  '^$|tcpdump: data link type|listening on|dropped privs|WARNING|packets? (captured|received by|dropped by)';

/** How a child process ended. */
export type Ending = {
  readonly ok: boolean;
  /** The end of its standard error. */
  readonly errors: string;
  /** Why it ended, on one line. */
  readonly complaint: string;
};

/** Never rejects: a program that is not installed is an ending like any other. `routine` lines are no complaint. */
export function ending(child: ChildProcess, routine?: RegExp): Promise<Ending> {
  let errors = '';
  child.stderr?.setEncoding('utf8').on('data', chunk => {
    errors += chunk;
    // From the start of a line, so that the rest of a routine one is not taken for a complaint.
    if (errors.length > KEPT_CHARACTERS) errors = errors.slice(-KEPT_CHARACTERS).replace(/^.*\n(?=.)/, '');
  });
  // Writing to a child that has gone fails, and its ending says why.
  child.stdin?.on('error', () => {});
  return new Promise(resolve => {
    child.on('error', (error: NodeJS.ErrnoException) => {
      const complaint = error.code === 'ENOENT' ? `${child.spawnfile} is not installed` : error.message;
      resolve({ok: false, errors, complaint});
    });
    child.on('close', (status, signal) => {
      const lines = errors.split(/[\r\n]+/).filter(line => line.trim() && !routine?.test(line));
      const complaint = withoutSecrets(lines.slice(-3).join('; ')) || `it ended with ${signal ?? `status ${status}`}`;
      resolve({ok: status === 0, errors, complaint});
    });
  });
}

/**
 * The program takes the shell's process ID, and a sidecar ends it when standard input closes. The sidecar is no child of
 * the program: tcpdump answers any SIGCHLD, as from a child that was only stopped, by waiting until one ends.
 */
const TETHER = `command -v "$1" >/dev/null || { echo "$1 is not installed" >&2; exit 127; }
exec 3<&0; ( (read -r _; kill $$) <&3 >/dev/null 2>&1 & ); exec "$@" </dev/null 3<&-`;

/** Starts a program that Ctrl-C does not reach, and that cannot outlive hopline even if that is killed. */
export const tethered = (...command: string[]): ChildProcessWithoutNullStreams =>
  spawn('sh', ['-c', TETHER, 'sh', ...command], {detached: true, env: TOOL_ENVIRONMENT});

/** Ordinary users often lack the sbin folders, and messages are matched in English. */
export const TOOL_ENVIRONMENT = {
  ...process.env,
  LC_ALL: 'C',
  PATH: `${process.env.PATH}:/usr/local/sbin:/usr/sbin:/sbin`,
};
