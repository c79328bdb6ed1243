// A node, or the image of hopline's pod, may lack a tool that one of the node's own pods has.
import type {Failure} from '../../input/manifest.ts';
import {type Family, type StateCommand, toolOf} from '../state/command.ts';
import type {Kubectl} from './kubectl.ts';

type Lender = {readonly namespace: string; readonly pod: string; readonly container: string};
type PodItem = {
  readonly metadata: {readonly namespace: string; readonly name: string};
  readonly spec: {readonly hostNetwork?: boolean; readonly containers: readonly {readonly name: string}[]};
};

type Dump = {readonly file: string; readonly text: string; readonly from: string};

/** `node` is its name in the cluster. `cure` is added to the message of a failure that no pod could mend. */
type Loan = {readonly node: string; readonly families: readonly Family[]; readonly cure?: string};

/** What became of a node's failures. */
export type Borrowed = {readonly dumps: readonly Dump[]; readonly failures: readonly Failure[]};

/** Runs again, in the pods that their families name, the commands that failed in the node's first namespace. */
export async function borrow(
  kubectl: Kubectl,
  {node, families, cure}: Loan,
  failures: readonly Failure[],
  signal: AbortSignal,
): Promise<Borrowed> {
  const dumps: Dump[] = [];
  const left: Failure[] = [];
  let pods: Promise<PodItem[]> | undefined;
  for (const failure of failures) {
    const behind = commandsBehind(failure, families);
    try {
      for (const {command, lenders} of behind) {
        pods ??= podsOn(kubectl, node, signal);
        const found = lendersAmong(await pods, lenders);
        if (found.length === 0) throw new Error(`the node has no ${lenders[0]} pod to run it in`);
        dumps.push(await runInFirst(kubectl, found, command, signal));
      }
      if (behind.length === 0) left.push(failure);
    } catch (error) {
      left.push({...failure, message: [failure.message, (error as Error).message].concat(cure ?? []).join('; ')});
    }
  }
  return {dumps, failures: left};
}

/** A failure names one command, or the tool if that is not installed. */
const commandsBehind = ({command: failed}: Failure, families: readonly Family[]) =>
  families.flatMap(({commands, lenders}) =>
    lenders
      ? commands.filter(({command}) => [command, toolOf(command)].includes(failed)).map(command => ({command, lenders}))
      : [],
  );

async function podsOn(kubectl: Kubectl, node: string, signal: AbortSignal): Promise<PodItem[]> {
  const selector = `--field-selector=spec.nodeName=${node},status.phase=Running`;
  return JSON.parse(await kubectl.run(['get', 'pods', '--all-namespaces', selector, '--output=json'], signal)).items;
}

/** In a network namespace of its own, a container would print rules that are not the node's. */
const lendersAmong = (pods: readonly PodItem[], containers: readonly string[]): Lender[] =>
  containers.flatMap(container =>
    pods
      .filter(({spec}) => spec.hostNetwork && spec.containers.some(({name}) => name === container))
      .map(({metadata}) => ({namespace: metadata.namespace, pod: metadata.name, container})),
  );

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
  throw new Error(why);
}
