import {type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import {text} from 'node:stream/consumers';
import {ending} from './child.ts';

/** The user's own kubectl. */
export class Kubectl {
  private readonly flags: string[];

  constructor({context, namespace}: {readonly context?: string; readonly namespace?: string}) {
    this.flags = [...(context ? [`--context=${context}`] : []), ...(namespace ? [`--namespace=${namespace}`] : [])];
  }

  /** In a session of its own, so that it outlives Ctrl-C and a killed hopline for long enough to clean up. */
  start(args: readonly string[]): ChildProcessWithoutNullStreams {
    return spawn('kubectl', [...this.flags, ...args], {detached: true});
  }

  /** Without one, kubectl would try whatever listens on localhost:8080. */
  hasContext(): Promise<boolean> {
    return this.run(['config', 'current-context']).then(Boolean, () => false);
  }

  /** Resolves to the output. Keeps the terminal, which a credential plugin may need. */
  async run(args: readonly string[]): Promise<string> {
    const child = spawn('kubectl', [...this.flags, '--request-timeout=30s', ...args], {
      stdio: ['inherit', 'pipe', 'pipe'],
    });
    const [{ok, complaint}, output] = await Promise.all([ending(child), text(child.stdout)]);
    if (!ok) throw new Error(complaint);
    return output;
  }
}
