import {hostname} from 'node:os';
import {join} from 'node:path';
import {formatProblem, UserError} from '../../base/problem.ts';
import {readDumps} from '../../dumps/read-dumps.ts';
import type {Evidence} from '../../input/evidence.ts';
import {gatherEvidence} from '../../input/gather.ts';
import {type Failure, type ManifestNamespace, namespaceEntry} from '../../input/manifest.ts';
import {nodeNamer} from '../../input/namespaces.ts';
import {splitSections} from '../../input/text/sections.ts';
import {markUnread, newsAmong} from '../../input/unread.ts';
import type {Cluster, KubeObjects, Pod} from '../../model/cluster.ts';
import {emptyNode, type NodeState} from '../../model/node.ts';
import {fetchObjects, objectsOf, objectsText} from '../collect/kube-objects.ts';
import {Kubectl} from '../collect/kubectl.ts';
import {kubeNodeOf, stateOf} from '../collect/node-names.ts';
import {PodLenders} from '../collect/pod-lenders.ts';
import {findPods} from '../collect/selection.ts';
import {folderName} from '../collect/store.ts';
import {absentEverywhere, isCaptured, leftOutNotes} from '../state/host.ts';
import {withBorrowed} from './lenders.ts';
import type {Links} from './links.ts';
import {type Dumps, readState} from './read-state.ts';
import {type LiveSettings, now} from './source.ts';

/** Microseconds between readings, at least; and at least this many times as long as the last one took. */
const LEAST_PAUSE = 2e6;
const PAUSE_FACTOR = 10;
const OBJECTS_PAUSE = 60e6;

/** A network namespace of this host, with what it printed. */
export type Space = Dumps & {
  /** As it is shown. */
  readonly node: string;
  /** As a manifest has it. */
  readonly entry: ManifestNamespace;
};

/** One that is captured in. */
export type Watched = {readonly space: Space; readonly links: Links};

/** The host's state at one moment. */
export type Reading = Pick<Evidence, 'cluster' | 'linesAround'> & {
  readonly node: string;
  /** When the first command started. */
  readonly at: number;
  /** Of each namespace that was read, the host's first before the others. */
  readonly spaces: readonly Space[];
  /** What kubectl gave, if it was asked. */
  readonly objectsText?: string;
};

export const failuresOf = (spaces: readonly Space[]): Failure[] =>
  spaces.flatMap(({entry: {node}, failures}) => failures.map(failure => ({...failure, node})));

export const entriesOf = (spaces: readonly Space[]): ManifestNamespace[] =>
  spaces.flatMap(({namespace, entry}) => (namespace ? entry : []));

function spacesOf(host: string, all: readonly Dumps[]): Space[] {
  const origins = all.map(({namespace}) => ({host, namespace: namespace?.name}));
  const nameOf = nodeNamer(origins);
  return all.map((each, index) => ({
    ...each,
    node: nameOf(origins[index]),
    entry: each.namespace ? namespaceEntry(host, each.namespace.name) : {node: host, host, name: host, folder: host},
  }));
}

type Objects = {readonly objects: KubeObjects; readonly text?: string; readonly lenders?: PodLenders};

/** Reads this node's state, and again on request, without ever keeping the node busy. */
export class NodeWatch {
  private node?: string;
  private objects: Objects = {objects: {pods: [], services: [], nodes: []}};
  private pods?: readonly Pod[];
  /** The last that each of the other namespaces with a capture has printed. */
  private captured: readonly Dumps[] = [];
  private objectsDue = 0;
  private due = 0;

  constructor(private readonly settings: LiveSettings) {}

  /** False during a reading, and too soon after one. */
  get isRested(): boolean {
    return now() >= this.due;
  }

  async read(): Promise<Reading> {
    const at = now();
    this.due = Number.POSITIVE_INFINITY;
    const objectsRead = at >= this.objectsDue && this.readObjects();
    const {pod: named = [], interactive, store, warn} = this.settings;
    if (named.length > 0) await objectsRead;
    this.pods ??= findPods(this.objects.objects, named);
    const captured = this.captured.flatMap(({namespace}) => namespace ?? []);
    const [{all, listed}] = await Promise.all([readState({...this.settings, pods: this.pods}, captured), objectsRead]);
    const isFirst = this.node === undefined;
    const [absent] = isFirst ? absentEverywhere([listed]) : [];
    if (absent) throw new UserError(`this host has no running pod, container or network namespace ${absent}`);
    for (const note of leftOutNotes(listed)) warn(note);
    const {objects, text, lenders} = this.objects;
    const addresses = all[0].dumps.get('ip-addr.txt')?.split('\n') ?? [];
    const kubeName = kubeNodeOf(stateOf(addresses), objects.nodes)?.name;
    this.node ??= folderName(kubeName ?? hostname());
    all[0] = await withBorrowed(all[0], lenders && kubeName ? {pods: lenders, node: kubeName} : undefined);
    const {node} = this;
    // Its last packets are still to be explained when a container has ended.
    const ended = this.captured.filter(({namespace}) => !all.some(each => each.namespace?.name === namespace?.name));
    const spaces = spacesOf(node, [...all, ...ended]);
    const wasCaptured = ({namespace}: Dumps) => namespace && captured.includes(namespace);
    this.captured = spaces.filter(
      isFirst ? ({namespace}) => namespace && isCaptured(namespace, this.settings) : wasCaptured,
    );
    // The UI looks up lines of several readings, so their places start with the time.
    const folder = interactive ? new Date(at / 1000).toTimeString().slice(0, 8) : (store?.path ?? '');
    const lines = new Map<string, string[]>();
    const states = spaces.map(space => this.stateOf(space, folder, lines));
    const failures = newsAmong(failuresOf(spaces), entriesOf(spaces));
    for (const {node: where, command, message} of failures)
      warn(`${command}${where === node ? '' : ` on ${where}`}: ${message}; what it would show is unknown`);
    this.due = now() + Math.max(LEAST_PAUSE, PAUSE_FACTOR * (now() - at));
    const cluster: Cluster = {nodes: new Map(states.map(state => [state.name, state])), objects};
    const linesAround: Reading['linesAround'] = ({file, line}, before, after) => {
      const first = Math.max(1, line - before);
      return (lines.get(file) ?? []).slice(first - 1, line + after).map((text, index) => ({line: first + index, text}));
    };
    return {node, at, cluster, linesAround, spaces, objectsText: text};
  }

  /** Adds the lines of its dumps to `lines`. */
  private stateOf({node, entry, dumps, failures}: Space, folder: string, lines: Map<string, string[]>): NodeState {
    const state = {...emptyNode(node, entry.host), collected: true};
    const excerpts = [...dumps].flatMap(([name, output]) => {
      const [file, all] = [join(folder, entry.folder, name), output.trimEnd().split('\n')];
      lines.set(file, all);
      return splitSections(file, all).map(({excerpt}) => excerpt);
    });
    for (const problem of readDumps(state, excerpts, this.objects.objects)) this.settings.warn(formatProblem(problem));
    markUnread(state, failures);
    return state;
  }

  private async readObjects(): Promise<void> {
    const {objects: objectsFile, warn} = this.settings;
    const kubectl = new Kubectl(this.settings);
    this.objectsDue = Number.POSITIVE_INFINITY;
    if (objectsFile) this.objects = (await gatherEvidence([objectsFile], {captures: false})).cluster;
    else if (await kubectl.hasCluster()) {
      const fetched = await fetchObjects(kubectl);
      for (const {command, message} of fetched.failures) warn(`${command}: ${message}`);
      if (fetched.items.length === 0) return;
      this.objects = {objects: objectsOf(fetched), text: objectsText(fetched), lenders: new PodLenders(kubectl)};
      this.objectsDue = now() + OBJECTS_PAUSE;
    }
  }
}
