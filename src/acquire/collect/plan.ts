import {spawn} from 'node:child_process';
import {setTimeout as sleep} from 'node:timers/promises';
import {UserError} from '../../base/problem.ts';
import type {KubeObjects} from '../../model/cluster.ts';
import {ending} from '../child.ts';
import {hasOwnNetwork} from '../state/host.ts';
import {type Fetched, fetchObjects, objectsOf} from './kube-objects.ts';
import {KubePod} from './kube-pod.ts';
import {Kubectl, type KubectlOptions} from './kubectl.ts';
import {type ScriptSettings, standaloneScript} from './node-script.ts';
import {captureFilter, type Selection, select} from './selection.ts';
import {onThisHost, overSsh, type Transport} from './transport.ts';

/** The options of `collect`. */
export type CollectRequest = ScriptSettings &
  KubectlOptions & {
    readonly ssh?: readonly string[];
    /** `true` for all nodes, or for all that the Services and pods involve. */
    readonly kube?: readonly string[] | true;
    readonly local?: boolean;
    readonly script?: boolean;
    readonly service?: readonly string[];
    readonly pod?: readonly string[];
    readonly image: string;
    /** How many nodes to set up at a time. */
    readonly parallel: number;
    /** A shell command to run here once all captures are running. */
    readonly run?: string;
    readonly output?: string;
  };

/** Where to capture and what, decided before any node is touched. */
export type Plan = {
  readonly transports: readonly Transport[];
  /** Nodes that were asked for, and have neither netfilter nor a shell. */
  readonly windowsNodes: readonly string[];
  readonly selection?: Selection;
  readonly kubectl: Kubectl;
  /** Undefined if kubectl has no cluster to ask. */
  readonly cluster?: Fetched & {readonly objects: KubeObjects};
};

export async function plan(request: CollectRequest): Promise<Plan> {
  const kubectl = new Kubectl(request);
  const {ssh, service = [], pod = []} = request;
  const kubeNodes = request.kube === true ? [] : request.kube;
  const selecting = service.length + pod.length > 0;
  const needed = selecting || kubeNodes !== undefined || Boolean(request.context ?? request.kubeconfig);
  const shells = [...(request.local ? [onThisHost()] : []), ...[...new Set(ssh)].map(overSsh)];
  if (!needed && (shells.length === 0 || !(await kubectl.hasCluster())))
    return {transports: shells, windowsNodes: [], kubectl};

  const fetched = await fetchObjects(kubectl);
  const [failure] = fetched.failures;
  // A filter built from half the objects would hide half of each connection.
  if (failure && (selecting || (needed && fetched.items.length === 0 && !kubeNodes?.length))) {
    throw new UserError(`${failure.command}: ${failure.message}`);
  }
  const objects = objectsOf(fetched);
  const selection = selecting ? select(objects, service, pod, request.namespace) : undefined;
  const nodes = kubeNodes ? chooseNodes(kubeNodes, objects, selection) : [];
  const windowsNodes = nodes.filter(name => objects.nodes.find(node => node.name === name)?.os === 'windows');
  const entered = new Set(selection?.pods.filter(hasOwnNetwork).map(({node}) => node));
  const pods = nodes
    .filter(name => !windowsNodes.includes(name))
    .map(node => new KubePod(kubectl, node, request.image, request.duration, entered.has(node)));
  return {transports: [...shells, ...pods], windowsNodes, selection, kubectl, cluster: {...fetched, objects}};
}

function chooseNodes(named: readonly string[], objects: KubeObjects, selection: Selection | undefined): string[] {
  const known = objects.nodes.map(node => node.name);
  const unknown = known.length > 0 && named.find(name => !known.includes(name));
  if (unknown) throw new UserError(`the cluster has no node ${unknown}; it has ${known.slice(0, 10).join(', ')}`);
  const chosen = [...new Set([...named, ...(selection?.nodes ?? [])])];
  if (chosen.length + known.length === 0)
    throw new UserError("cannot list the cluster's nodes; name them after --kube");
  return chosen.length > 0 ? chosen : known;
}

export async function scriptFor(request: CollectRequest): Promise<string> {
  const {selection} = await plan(request);
  return standaloneScript({...request, pods: selection?.pods}, captureFilter({selection, bpf: request.bpf}, [], []));
}

/** For the last packets of the command's connections to arrive. */
const LINGER_MS = 500;

/** Runs the user's command until it ends or `over` resolves. Resolves to what went wrong with it, if anything did. */
export async function provoke(command: string, over: Promise<unknown>): Promise<string | undefined> {
  // Its output goes to standard error, which leaves standard output to the explanation.
  const child = spawn(command, {shell: true, detached: true, stdio: ['ignore', 2, 2]});
  const ended = await Promise.race([ending(child), over.then(() => undefined)]);
  if (!ended) {
    process.kill(-(child.pid as number));
    child.unref();
    return 'it was still running when the capture ended';
  }
  await Promise.race([sleep(LINGER_MS), over]);
  return ended.ok ? undefined : ended.complaint;
}
