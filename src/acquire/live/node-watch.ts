import {hostname} from 'node:os';
import {join} from 'node:path';
import {formatProblem} from '../../base/problem.ts';
import {readDumps} from '../../dumps/read-dumps.ts';
import type {Evidence} from '../../input/evidence.ts';
import {gatherEvidence} from '../../input/gather.ts';
import type {Failure} from '../../input/manifest.ts';
import {splitSections} from '../../input/text/sections.ts';
import {markUnread} from '../../input/unread.ts';
import type {Cluster, KubeObjects} from '../../model/cluster.ts';
import {emptyNode} from '../../model/node.ts';
import {fetchObjects, objectsOf, objectsText} from '../collect/kube-objects.ts';
import {Kubectl} from '../collect/kubectl.ts';
import {kubeNodeOf, stateOf} from '../collect/node-names.ts';
import {folderName} from '../collect/store.ts';
import {readState} from './read-state.ts';
import {type LiveSettings, now} from './source.ts';

/** Microseconds between readings, at least; and at least this many times as long as the last one took. */
const LEAST_PAUSE = 2e6;
const PAUSE_FACTOR = 10;
const OBJECTS_PAUSE = 60e6;

/** The node's state at one moment. */
export type Reading = Pick<Evidence, 'cluster' | 'linesAround'> & {
  readonly node: string;
  /** When the first command started. */
  readonly at: number;
  /** The commands' output, by file name. */
  readonly dumps: ReadonlyMap<string, string>;
  readonly failures: readonly Failure[];
  /** What kubectl gave, if it was asked. */
  readonly objectsText?: string;
};

type Objects = {readonly objects: KubeObjects; readonly text?: string};

/** Reads this node's state, and again on request, without ever keeping the node busy. */
export class NodeWatch {
  private node?: string;
  private objects: Objects = {objects: {pods: [], services: [], nodes: []}};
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
    const [{dumps, failures}] = await Promise.all([readState(), at >= this.objectsDue && this.readObjects()]);
    const {objects, text} = this.objects;
    const addresses = dumps.get('ip-addr.txt')?.split('\n') ?? [];
    this.node ??= folderName(kubeNodeOf(stateOf(addresses), objects.nodes)?.name ?? hostname());
    const {node} = this;
    const {interactive, store, warn} = this.settings;
    // The UI looks up lines of several readings, so their places start with the time.
    const folder = interactive ? new Date(at / 1000).toTimeString().slice(0, 8) : (store?.path ?? '');
    const lines = new Map([...dumps].map(([file, output]) => [join(folder, node, file), output.trimEnd().split('\n')]));
    const state = {...emptyNode(node), collected: true};
    const excerpts = [...lines].flatMap(([file, all]) => splitSections(file, all).map(({excerpt}) => excerpt));
    const problems = readDumps(state, excerpts);
    markUnread(state, failures);
    for (const problem of problems) warn(formatProblem(problem));
    for (const {command, message} of failures) warn(`${command}: ${message}; what it would show is unknown`);
    this.due = now() + Math.max(LEAST_PAUSE, PAUSE_FACTOR * (now() - at));
    const cluster: Cluster = {nodes: new Map([[node, state]]), objects};
    const linesAround: Reading['linesAround'] = ({file, line}, before, after) => {
      const first = Math.max(1, line - before);
      return (lines.get(file) ?? []).slice(first - 1, line + after).map((text, index) => ({line: first + index, text}));
    };
    return {node, at, cluster, linesAround, dumps, failures, objectsText: text};
  }

  private async readObjects(): Promise<void> {
    const {objects: objectsFile, warn} = this.settings;
    const kubectl = new Kubectl({});
    this.objectsDue = Number.POSITIVE_INFINITY;
    if (objectsFile) this.objects = (await gatherEvidence([objectsFile], {captures: false})).cluster;
    else if (await kubectl.hasCluster()) {
      const fetched = await fetchObjects(kubectl);
      for (const {command, message} of fetched.failures) warn(`${command}: ${message}`);
      if (fetched.items.length === 0) return;
      this.objects = {objects: objectsOf(fetched), text: objectsText(fetched)};
      this.objectsDue = now() + OBJECTS_PAUSE;
    }
  }
}
