// The pods' image may lack a tool, or have one too old for the node's rules. Those who wrote the rules have the right one.
import type {Failure} from '../../input/manifest.ts';
import type {Kubectl} from './kubectl.ts';
import {STATE_COMMANDS, type StateCommand, toolOf} from './state-commands.ts';

/** Containers that program a node's rules, the best first. Installers label their pods in many ways, but keep these names. */
const LENDERS = ['kube-proxy', 'kube-router', 'calico-node', 'cilium-agent'];
const LENT_TOOL = /^(?:ip6?tables.*-save|nft|ipset|conntrack|ipvsadm)$/;

type Lender = {readonly namespace: string; readonly pod: string; readonly container: string};
type PodItem = {
  readonly metadata: {readonly namespace: string; readonly name: string};
  readonly spec: {readonly hostNetwork?: boolean; readonly containers: readonly {readonly name: string}[]};
};

type Dump = {readonly file: string; readonly text: string; readonly from: string};

/** What became of a node's failures. */
export type Borrowed = {readonly dumps: readonly Dump[]; readonly failures: readonly Failure[]};

/** Runs again, in the node's kube-proxy or CNI pod, the commands that failed in hopline's own. */
export async function borrow(
  kubectl: Kubectl,
  node: string,
  failures: readonly Failure[],
  signal: AbortSignal,
): Promise<Borrowed> {
  const dumps: Dump[] = [];
  const left: Failure[] = [];
  let lenders: Promise<Lender[]> | undefined;
  for (const failure of failures) {
    try {
      for (const command of commandsBehind(failure)) {
        lenders ??= lendersOn(kubectl, node, signal);
        dumps.push(await runInFirst(kubectl, await lenders, command, signal));
      }
      if (commandsBehind(failure).length === 0) left.push(failure);
    } catch (error) {
      const cure = 'use --ssh, or an --image that can run it';
      left.push({...failure, message: `${failure.message}; ${(error as Error).message}; ${cure}`});
    }
  }
  return {dumps, failures: left};
}

/** A failure names one command, or the tool if that is not installed. */
const commandsBehind = ({command: failed}: Failure): StateCommand[] =>
  STATE_COMMANDS.filter(({command}) => LENT_TOOL.test(toolOf(command)) && [command, toolOf(command)].includes(failed));

async function lendersOn(kubectl: Kubectl, node: string, signal: AbortSignal): Promise<Lender[]> {
  const selector = `--field-selector=spec.nodeName=${node},status.phase=Running`;
  const pods = await kubectl.run(['get', 'pods', '--all-namespaces', selector, '--output=json'], signal);
  const items: PodItem[] = JSON.parse(pods).items;
  // In a network namespace of its own, a container would print rules that are not the node's.
  return LENDERS.flatMap(container =>
    items
      .filter(({spec}) => spec.hostNetwork && spec.containers.some(({name}) => name === container))
      .map(({metadata}) => ({namespace: metadata.namespace, pod: metadata.name, container})),
  );
}

/** With no shell, which kube-proxy's image lacks. */
async function runInFirst(
  kubectl: Kubectl,
  lenders: readonly Lender[],
  {file, command, heading}: StateCommand,
  signal: AbortSignal,
): Promise<Dump> {
  let why: string | undefined;
  for (const {namespace, pod, container} of lenders) {
    const from = `${namespace}/${pod}`;
    try {
      const exec = ['exec', `--namespace=${namespace}`, pod, `--container=${container}`, '--'];
      const output = await kubectl.run([...exec, ...command.split(' ')], signal);
      return {file, from, text: heading ? `${heading}\n${output}` : output};
    } catch (error) {
      why ??= `in ${from}: ${(error as Error).message}`;
    }
  }
  throw new Error(why ?? 'the node has no kube-proxy pod to run it in');
}
