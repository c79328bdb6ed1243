import {type ChildProcessWithoutNullStreams, spawn} from 'node:child_process';
import {existsSync} from 'node:fs';
import {text} from 'node:stream/consumers';
import {ending} from '../child.ts';

const PATIENCE_SECONDS = 120;
const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

const FLAGS = ['kubeconfig', 'context', 'namespace'] as const;

export type KubectlOptions = {readonly [Flag in (typeof FLAGS)[number]]?: string};

/** The user's own kubectl. */
export class Kubectl {
  private readonly flags: string[];

  constructor(private readonly options: KubectlOptions) {
    this.flags = FLAGS.flatMap(flag => (options[flag] ? `--${flag}=${options[flag]}` : []));
  }

  /** In a session of its own, so that it outlives Ctrl-C and a killed hopline for long enough to clean up. */
  start(args: readonly string[]): ChildProcessWithoutNullStreams {
    return spawn('kubectl', [...this.flags, ...args], {detached: true});
  }

  /** By a context, or by the service account of the pod that it runs in. Without either it would try localhost:8080. */
  async hasCluster(): Promise<boolean> {
    if (this.options.context || this.options.kubeconfig) return true;
    const isInPod = Boolean(process.env.KUBERNETES_SERVICE_HOST) && existsSync(POD_TOKEN);
    return this.run(isInPod ? ['version', '--client'] : ['config', 'current-context']).then(Boolean, () => false);
  }

  /** Resolves to the output. Keeps the terminal, which a credential plugin may need. */
  async run(args: readonly string[], signal?: AbortSignal): Promise<string> {
    const child = spawn('kubectl', [...this.flags, ...args], {stdio: ['inherit', 'pipe', 'pipe'], signal});
    // Not --request-timeout: with it, kubectl ignores a pod's service account.
    const timer = setTimeout(() => child.kill(), PATIENCE_SECONDS * 1000).unref();
    const [{ok, complaint}, output] = await Promise.all([ending(child), text(child.stdout)]);
    clearTimeout(timer);
    if (!ok) throw new Error(child.killed && !signal?.aborted ? `no answer in ${PATIENCE_SECONDS} s` : complaint);
    return output;
  }
}
