import type {FindLenders, Lender} from '../state/borrow.ts';
import type {Kubectl} from './kubectl.ts';

type PodItem = {
  readonly metadata: {readonly namespace: string; readonly name: string};
  readonly spec: {readonly hostNetwork?: boolean; readonly containers: readonly {readonly name: string}[]};
};

const RUNNING = '--field-selector=status.phase=Running';

/** Containers to `kubectl exec` in. The pods are listed once, and only when a tool is wanted. */
export class PodLenders {
  private readonly lists = new Map<string, Promise<PodItem[]>>();

  constructor(
    private readonly kubectl: Kubectl,
    private readonly signal?: AbortSignal,
  ) {}

  /** `node` is its name in the cluster. */
  on(node: string): FindLenders {
    return async ({lenders}) => {
      const found = await this.among([`${RUNNING},spec.nodeName=${node}`], lenders);
      if (found.length === 0) throw new Error(`the node has no ${lenders[0]} pod to run it in`);
      return found;
    };
  }

  /** On any node. */
  labelled(selector: string): FindLenders {
    return ({lenders}) => this.among([RUNNING, `--selector=${selector}`], lenders);
  }

  /** In a network namespace of its own, a container would print rules that are not the node's. */
  private async among(selectors: readonly string[], containers: readonly string[]): Promise<Lender[]> {
    const words = ['get', 'pods', '--all-namespaces', '--output=json', ...selectors];
    const list =
      this.lists.get(`${selectors}`) ?? this.kubectl.run(words, this.signal).then(text => JSON.parse(text).items);
    this.lists.set(`${selectors}`, list);
    const pods: PodItem[] = await list;
    return containers.flatMap(container =>
      pods
        .filter(({spec}) => spec.hostNetwork && spec.containers.some(({name}) => name === container))
        .map(({metadata: {namespace, name}}) => {
          const exec = ['exec', `--namespace=${namespace}`, name, `--container=${container}`, '--'];
          return {
            name: `the pod ${namespace}/${name}`,
            run: (command: string) => this.kubectl.run([...exec, ...command.split(' ')], this.signal),
          };
        }),
    );
  }
}
