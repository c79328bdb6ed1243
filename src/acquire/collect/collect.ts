import {once, setMaxListeners} from 'node:events';
import {readFileSync, rmSync} from 'node:fs';
import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import pLimit from 'p-limit';
import {UserError} from '../../base/problem.ts';
import {
  type Failure,
  MANIFEST_FILE,
  type Manifest,
  type ManifestCapture,
  type ManifestNamespace,
  namespaceEntry,
  readManifest,
} from '../../input/manifest.ts';
import {nodeNamer} from '../../input/namespaces.ts';
import type {NodeState} from '../../model/node.ts';
import {absentEverywhere, type Listed, leftOutNotes} from '../state/host.ts';
import type {Stream} from './bpf.ts';
import {fetchObjects, OBJECTS_FILE, objectsText} from './kube-objects.ts';
import {type Borrower, Loans} from './loans.ts';
import {kubeNodeOf, nameNode, stateOf} from './node-names.ts';
import {type CollectRequest, type Plan, provoke} from './plan.ts';
import {PodLenders} from './pod-lenders.ts';
import {captureFilter} from './selection.ts';
import {Session} from './session.ts';
import {folderName, type Store} from './store.ts';
import {Refusal} from './transport.ts';

type Node = {
  readonly session: Session;
  readonly state: NodeState;
  readonly streams: readonly Stream[];
  readonly namespaces: readonly Listed[];
  /** If it is of kubectl's cluster. */
  readonly inCluster?: Borrower;
};

/** One run of `hopline collect`, from connecting to the nodes to the manifest. */
export class Collector {
  /** What the next Ctrl-C, SIGTERM or hangup does. */
  interrupt: (signal: NodeJS.Signals) => void = () => this.patience.abort();
  /** The command of `--run` failed, or did not end in time. */
  hasRunFailed = false;
  private readonly failures: Failure[] = [];
  private readonly captures: ManifestCapture[] = [];
  private readonly namespaces: ManifestNamespace[] = [];
  private readonly named = new Set<string>();
  private readonly names = new Set([OBJECTS_FILE, MANIFEST_FILE]);
  private readonly cures = new Set<string>();
  private readonly patience = new AbortController();
  private readonly abandoned = once(this.patience.signal, 'abort').then(() => 'interrupted');
  private readonly loans: Loans;

  constructor(
    private readonly request: CollectRequest,
    private readonly plan: Plan,
    private readonly store: Store,
    private readonly say: (message: string) => void,
  ) {
    this.loans = new Loans(new PodLenders(plan.kubectl, this.patience.signal), store, say);
  }

  async run(): Promise<void> {
    // Each node listens.
    setMaxListeners(0, this.patience.signal);
    for (const node of this.plan.windowsNodes) this.leaveOut(node, 'kubectl run', 'it runs Windows');
    const settings = {...this.request, pods: this.plan.selection?.pods};
    const sessions = this.plan.transports.map(transport => new Session(transport, settings, this.abandoned));
    try {
      const reached = await this.connect(sessions);
      this.checkNamespaces(reached);
      const nodes = await this.start(reached);
      if (this.patience.signal.aborted) throw new UserError('interrupted before the capture began');
      if (nodes.length === 0) throw new UserError(['no node could capture', ...this.cures].join('\n'));
      for (const line of [...this.cures].flatMap(cure => cure.split('\n'))) this.say(line);
      await this.wait(nodes);
      // A terminal that goes sends several hangups, and none says that the user is tired of waiting.
      this.interrupt = signal => signal === 'SIGHUP' || this.patience.abort();
      this.say('saving captures and state; Ctrl-C gives up on the nodes that have not finished');
      const [, ...saved] = await Promise.all([this.saveObjects(nodes), ...nodes.map(node => this.saveNode(node))]);
      if (!saved.includes(true)) throw new UserError('no node could be saved');
    } finally {
      await Promise.allSettled(sessions.map(session => session.close()));
    }
    this.captures.sort((a, b) => a.file.localeCompare(b.file));
    this.store.writeManifest({captures: this.captures, namespaces: this.namespaces, failures: this.failures});
  }

  /** The nodes of the collection that are the namespaces of named pods and containers. */
  namedNodes(): string[] {
    const origins = this.namespaces.map(({node, host, name}) => ({node, host, namespace: name}));
    const nameOf = nodeNamer([...origins, ...[...this.names].map(host => ({host}))]);
    return origins.filter(({node}) => this.named.has(node)).map(nameOf);
  }

  private async connect(sessions: readonly Session[]): Promise<Node[]> {
    const limit = pLimit(this.request.parallel);
    const nodes = sessions.map(session =>
      limit(() => this.attempt(session, session.transport.target, () => this.survey(session))),
    );
    return (await Promise.all(nodes)).filter(node => node !== undefined);
  }

  private async survey(session: Session): Promise<Node | undefined> {
    if (this.patience.signal.aborted) return undefined;
    const {hostName, streams, addresses, namespaces} = await session.connect();
    const state = stateOf(addresses);
    const kubeNodes = this.plan.cluster?.objects.nodes ?? [];
    const known = kubeNodeOf(state, kubeNodes) ?? kubeNodes.find(node => node.name === session.transport.target);
    const name = nameNode(known?.name ?? session.transport.target, hostName, this.names);
    const {kubeNode, toolCure: cure} = session.transport;
    const kubeName = known?.name ?? kubeNode;
    const inCluster = kubeName === undefined ? undefined : {name, kubeName, addresses: addresses.join('\n'), cure};
    return {session, state: {...state, name}, streams, namespaces, inCluster};
  }

  private checkNamespaces(nodes: readonly Node[]): void {
    for (const {state, namespaces} of nodes)
      for (const note of leftOutNotes(namespaces)) this.say(`${state.name}: ${note}`);
    for (const name of absentEverywhere(nodes.map(node => node.namespaces))) {
      if (this.request.container?.includes(name))
        throw new UserError(`no node has a running container or a network namespace ${name}`);
      this.say(`no node has the network namespace of the pod ${name}, so it is seen only from outside`);
    }
  }

  private async start(nodes: readonly Node[]): Promise<Node[]> {
    const filter = captureFilter(
      {selection: this.plan.selection, bpf: this.request.bpf},
      nodes.map(node => node.state),
      nodes.flatMap(node => node.streams),
    );
    const started = nodes.map(node =>
      this.attempt(node.session, node.state.name, () => node.session.start(filter).then(() => node)),
    );
    return (await Promise.all(started)).filter(node => node !== undefined);
  }

  private async wait(nodes: readonly Node[]): Promise<void> {
    const {duration, run} = this.request;
    const early = new AbortController();
    this.interrupt = () => early.abort();
    const over = sleep(duration * 1000, undefined, {signal: early.signal}).catch(() => {});
    const names = nodes.length > 6 ? `${nodes.length} nodes` : nodes.map(node => node.state.name).join(', ');
    this.say(`capturing on ${names} for up to ${duration} s; Ctrl-C ends it sooner`);
    const trouble = await (run ? provoke(run, over) : over);
    early.abort();
    this.hasRunFailed = !!trouble;
    if (trouble) this.say(`--run: ${trouble}`);
  }

  private async saveNode(node: Node): Promise<boolean> {
    const {
      session,
      inCluster,
      state: {name},
    } = node;
    const folder = this.store.folderOf(name);
    const isSaved = await this.attempt(session, name, async () => {
      // Their conntrack entries would not wait for the download.
      const agents = inCluster && session.transport.kubeNode ? this.loans.readAgents(inCluster, []) : [];
      const steps = [agents, session.collect(folder)] as const;
      const [unread] = await Promise.allSettled(steps).then(() => Promise.all(steps));
      const manifest = readManifest(readFileSync(join(folder, MANIFEST_FILE), 'utf8'));
      if (!manifest) throw new Error('the node sent no manifest');
      rmSync(join(folder, MANIFEST_FILE));
      await this.adopt(node, manifest);
      this.failures.push(...unread);
      return true;
    });
    // Half a capture or rule set, with no manifest to say so, would be taken for a whole one.
    if (!isSaved) rmSync(folder, {recursive: true});
    return isSaved === true;
  }

  /** Takes over a node's own manifest, under the name that the node has here. */
  private async adopt(host: Node, {captures, namespaces, failures}: Manifest): Promise<void> {
    const {name} = host.state;
    const entries = new Map(namespaces.map(each => [each.node, namespaceEntry(name, folderName(each.name))]));
    const renamed = <T extends {node?: string}>(each: T) => ({
      ...each,
      node: entries.get(each.node ?? '')?.node ?? name,
    });
    const all = failures.map(renamed);
    const own = await this.borrow(
      host,
      all.filter(({node}) => node === name),
    );
    this.failures.push(...own, ...all.filter(({node}) => node !== name));
    this.captures.push(...captures.map(each => ({...renamed(each), file: `${name}/${each.file}`})));
    this.namespaces.push(...entries.values());
    for (const each of host.namespaces) if (each.role === 'named') this.named.add(namespaceEntry(name, each.name).node);
  }

  /** Resolves to the failures that remain. */
  private async borrow({session, inCluster}: Node, failures: readonly Failure[]): Promise<readonly Failure[]> {
    if (!inCluster) return failures;
    const left = session.transport.kubeNode ? failures : await this.loans.readAgents(inCluster, failures);
    return this.loans.mend(inCluster, left);
  }

  private async saveObjects(nodes: readonly Node[]): Promise<void> {
    const {cluster, kubectl, selection} = this.plan;
    if (!cluster) return;
    if (
      !selection &&
      cluster.objects.nodes.length > 0 &&
      !nodes.some(node => cluster.objects.nodes.some(({name}) => name === node.inCluster?.kubeName))
    ) {
      return this.say("kubectl's cluster has none of these nodes, so its objects are left out");
    }
    // Again, for the pods that have started since.
    const again = cluster.items.length > 0 ? fetchObjects(kubectl) : cluster;
    const fresh = await Promise.race([again, this.abandoned.then(() => cluster)]);
    const better = fresh.failures.length > cluster.failures.length ? cluster : fresh;
    this.failures.push(...better.failures);
    try {
      if (better.items.length > 0) this.store.write(OBJECTS_FILE, objectsText(better));
    } catch (error) {
      this.failures.push({command: 'kubectl get', message: (error as Error).message});
    }
  }

  /** A node that fails is left out, and the others go on. */
  private async attempt<T>(session: Session, node: string, step: () => Promise<T>): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (error instanceof Refusal) this.cures.add(error.cure);
      this.leaveOut(node, session.transport.command, (error as Error).message);
      return undefined;
    }
  }

  private leaveOut(node: string, command: string, message: string): void {
    this.failures.push({node, command, message});
    this.say(`${node} is left out: ${message}`);
  }
}
