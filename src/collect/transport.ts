import type {ChildProcessWithoutNullStreams} from 'node:child_process';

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
  /** Removes whatever `open` made. */
  close?(): Promise<void>;
};
