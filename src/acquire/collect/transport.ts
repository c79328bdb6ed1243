import {type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import type {Failure} from '../../input/manifest.ts';
import type {Borrowed} from './borrow.ts';

/** A node could not be reached, for a reason that is the same on all of them. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly cure: string,
  ) {
    super(message);
  }
}

/** A way to a root shell in one node's network namespace. */
export type Transport = {
  /** As the user named it. */
  readonly target: string;
  /** For messages. */
  readonly command: string;
  /** The node's port at which the shell's stream arrives, unless `$SSH_CONNECTION` tells. */
  readonly streamPort?: number;
  /** Resolves to a process that stands for `sh -s` on the node, and that Ctrl-C does not reach. */
  open(signal: AbortSignal): Promise<ChildProcessWithoutNullStreams>;
  /** Gets from elsewhere on the node what the shell could not read. */
  borrow?(failures: readonly Failure[], signal: AbortSignal): Promise<Borrowed>;
  /** Removes whatever `open` made. */
  close?(): Promise<void>;
};

/** Fixed text that means the same to every login shell. All that varies travels on standard input. */
const ROOT_SHELL = `sh -c '[ "$(id -u)" = 0 ] && exec sh -s; exec sudo -n env SSH_CONNECTION="$SSH_CONNECTION" sh -s'`;

export const overSsh = (host: string): Transport => ({
  target: host,
  command: 'ssh',
  // ssh keeps the terminal, to ask about host keys and passwords, and so would get the Ctrl-C or hangup that only ends the capture.
  open: async () => spawn('sh', ['-c', 'trap "" INT HUP; exec ssh "$@"', 'sh', '-T', '--', host, ROOT_SHELL]),
});
