import {type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import {hostname} from 'node:os';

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
  /** Its name in the cluster, if it is reached by that. */
  readonly kubeNode?: string;
  /** For messages. */
  readonly command: string;
  /** The node's port at which the shell's stream arrives, unless `$SSH_CONNECTION` tells. */
  readonly streamPort?: number;
  /** What else to try for a tool that the shell lacks. */
  readonly toolCure?: string;
  /** Resolves to a process that stands for `sh -s` on the node, and that Ctrl-C does not reach. */
  open(signal: AbortSignal): Promise<ChildProcessWithoutNullStreams>;
  /** Removes whatever `open` made. */
  close?(): Promise<void>;
};

/** Fixed text that means the same to every login shell. All that varies travels on standard input. */
const ROOT_SHELL = `sh -c '[ "$(id -u)" = 0 ] && exec sh -s; exec sudo -n env SSH_CONNECTION="$SSH_CONNECTION" sh -s'`;

export const onThisHost = (): Transport => ({
  target: hostname(),
  command: 'sh',
  open: async () => spawn('sh', ['-s'], {detached: true}),
});

export const overSsh = (host: string): Transport => ({
  target: host,
  command: 'ssh',
  // ssh keeps the terminal, to ask about host keys and passwords, and so would get the Ctrl-C or hangup that only ends the capture.
  open: async () => spawn('sh', ['-c', 'trap "" INT HUP; exec ssh "$@"', 'sh', '-T', '--', host, ROOT_SHELL]),
});
