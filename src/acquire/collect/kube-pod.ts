import type {ChildProcessWithoutNullStreams} from 'node:child_process';
import {randomBytes} from 'node:crypto';
import {setTimeout as sleep} from 'node:timers/promises';
import {type Ending, ending} from '../child.ts';
import type {Kubectl} from './kubectl.ts';
import {Refusal, type Transport} from './transport.ts';

const KUBELET_PORT = 10250;
const POLL_MS = 500;
/** Beyond the capture itself: for the other nodes' set-up and for the download. */
const SPARE_SECONDS = 1800;
const HOPELESS = /^(ErrImage|ImagePull|InvalidImage|CreateContainer|RunContainer)/;
const POD_SECURITY_CURE =
  "Pod Security refuses hopline's pods in this namespace: they need the node's network and NET_ADMIN.\n" +
  'Give a --namespace that allows them, as kube-system usually does, or make one and delete it afterwards:\n' +
  '  kubectl create namespace hopline\n' +
  '  kubectl label namespace hopline pod-security.kubernetes.io/enforce=privileged';

type Trouble = {readonly reason?: string; readonly message?: string};
type PodStatus = Trouble & {
  readonly phase?: string;
  readonly containerStatuses?: readonly {readonly state: {readonly waiting?: Trouble; readonly terminated?: Trouble}}[];
};

/**
 * A pod on the node's network, held by `kubectl run --rm -i` for as long as hopline keeps that command's input open.
 * However hopline ends, the input closes, so the container exits and kubectl deletes the pod. The script runs in a
 * separate `exec`, because all that a container's main process prints goes into the cluster's logs.
 */
export class KubePod implements Transport {
  readonly command = 'kubectl run';
  readonly toolCure = 'use --ssh, or an --image that can run it';
  readonly streamPort = KUBELET_PORT;
  private readonly name = `hopline-${randomBytes(4).toString('hex')}`;
  private holder?: {readonly process: ChildProcessWithoutNullStreams; readonly ended: Promise<Ending>};

  constructor(
    private readonly kubectl: Kubectl,
    readonly target: string,
    private readonly image: string,
    private readonly seconds: number,
    /** A pod's namespace is found through the node's processes, which takes more rights. */
    private readonly entersPods: boolean,
  ) {}

  get kubeNode(): string {
    return this.target;
  }

  async open(signal: AbortSignal): Promise<ChildProcessWithoutNullStreams> {
    const process = this.kubectl.start([
      ...['run', this.name, `--image=${this.image}`, '--labels=app.kubernetes.io/name=hopline'],
      ...['--rm', '-i', '--quiet', '--restart=Never', '--pod-running-timeout=5m'],
      ...['--override-type=strategic', `--overrides=${JSON.stringify({spec: this.spec()})}`, '--command', '--', 'cat'],
    ]);
    process.stdout.resume();
    this.holder = {process, ended: ending(process)};
    for (;;) {
      const ended = await Promise.race([this.holder.ended, sleep(POLL_MS, undefined, {signal})]);
      if (ended?.errors.includes('forbidden: violates PodSecurity'))
        throw new Refusal(ended.complaint, POD_SECURITY_CURE);
      if (ended) throw new Error(ended.complaint);
      if (await this.isRunning(signal))
        return this.kubectl.start(['exec', '-i', this.name, '-c', this.name, '--', 'sh', '-s']);
    }
  }

  async close(): Promise<void> {
    if (!this.holder) return;
    const {process, ended} = this.holder;
    process.stdin.end();
    // The holder of a pod that never started would wait for minutes.
    if (await Promise.race([ended, sleep(2 * POLL_MS)])) return;
    await this.kubectl
      .run(['delete', 'pod', this.name, '--ignore-not-found', '--wait=false'])
      .finally(() => process.kill());
  }

  private async isRunning(signal: AbortSignal): Promise<boolean> {
    const pod = await this.kubectl.run(['get', 'pod', this.name, '--ignore-not-found', '--output=json'], signal);
    const status: PodStatus = pod ? JSON.parse(pod).status : {};
    const {waiting, terminated} = status.containerStatuses?.[0]?.state ?? {};
    const trouble =
      status.phase === 'Failed' ? (terminated ?? status) : HOPELESS.test(waiting?.reason ?? '') && waiting;
    if (trouble)
      throw new Error(`the pod did not start: ${[trouble.reason, trouble.message].filter(Boolean).join(': ')}`);
    return status.phase === 'Running';
  }

  private spec(): object {
    const add = ['NET_ADMIN', 'NET_RAW', 'SYSLOG', ...(this.entersPods ? ['SYS_ADMIN', 'SYS_PTRACE'] : [])];
    return {
      nodeName: this.target,
      hostNetwork: true,
      hostPID: this.entersPods,
      tolerations: [{operator: 'Exists'}],
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // The last resort, for when hopline's machine vanishes without closing its connections.
      activeDeadlineSeconds: Math.ceil(this.seconds) + SPARE_SECONDS,
      terminationGracePeriodSeconds: 1,
      containers: [{name: this.name, securityContext: {runAsUser: 0, capabilities: {add}}}],
    };
  }
}
