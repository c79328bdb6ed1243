// What a manifest, written by `collect` or `live --save`, adds to the files beside it.
import {dirname, join} from 'node:path';
import {groupBy} from '../base/maps.ts';
import type {ReportProblem} from '../base/problem.ts';
import type {Cluster} from '../model/cluster.ts';
import type {InputFile} from './files.ts';
import {type Failure, factsOf, type Manifest, type ManifestCapture} from './manifest.ts';
import {type Origin, withOrigins} from './namespaces.ts';
import type {Piece} from './pieces.ts';
import {sosOrigins} from './sos.ts';
import {markUnread, newsAmong} from './unread.ts';

/** `node` is the manifest's word for it. */
type Folder = Origin & {readonly node: string};

export class Collections {
  private readonly entries = new Map<string, ManifestCapture>();
  private readonly folders = new Map<string, Folder>();
  private readonly failures: Failure[] = [];
  private placed: Piece[] = [];

  add({file}: InputFile, manifest: Manifest, report: ReportProblem): void {
    for (const entry of manifest.captures) {
      const path = join(dirname(file), entry.file);
      this.entries.set(path, entry);
      // The archive of one node has its manifest among the dumps.
      const isOwnFolder = dirname(entry.file) !== '.' || manifest.namespaces.length > 0;
      if (isOwnFolder) this.folders.set(dirname(path), {node: entry.node, host: entry.node});
      if (entry.endedEarly) report({file: path, message: `ended early: ${entry.endedEarly}`});
    }
    for (const {node, host, name, folder} of manifest.namespaces)
      this.folders.set(join(dirname(file), folder), {node, host, namespace: name});
    this.failures.push(...manifest.failures);
    for (const {node, command, message} of newsAmong(manifest.failures, manifest.namespaces)) {
      const what = `${command.replace(/ 2?[>|].*| --format .*/, '')} failed${node ? ` on ${node}` : ''}`;
      report({file, message: `${what} when this was collected, so what it would show is unknown: ${message}`});
    }
  }

  private originOf(file: string): Folder | undefined {
    const entry = this.entries.get(file);
    const folder = this.folders.get(dirname(file));
    if (!entry) return folder;
    return {...(folder?.namespace ? folder : {node: entry.node, host: entry.node}), interface: entry.interface};
  }

  /** Gives the captures their facts, and the pieces the nodes that a manifest or an sos report's layout tells. */
  apply(pieces: readonly Piece[]): Piece[] {
    for (const {input, capture} of pieces) {
      const entry = this.entries.get(input.file);
      if (entry && capture) Object.assign(capture.facts, factsOf(entry));
    }
    const inSos = sosOrigins(pieces.map(({input}) => input.file));
    this.placed = withOrigins(pieces, file => this.originOf(file) ?? inSos(file));
    return this.placed;
  }

  /** What a node failed to print is unknown, whatever an argument has called it. */
  markUnread({nodes}: Cluster): void {
    const failuresOf = groupBy(this.failures, ({node}) => node);
    const filesOf = groupBy(this.placed, ({input}) => input.given?.node);
    for (const node of nodes.values()) {
      const files = filesOf.get(node.name)?.map(({input}) => input.file) ?? [];
      const names = new Set([node.name, ...files.flatMap(file => this.originOf(file)?.node ?? [])]);
      const failures = [...names].flatMap(name => failuresOf.get(name) ?? []);
      markUnread(node, failures);
      if (!files.some(file => this.folders.has(dirname(file)))) continue;
      node.collected = true;
      // A command that prints nothing leaves no file.
      if (node.routes && !failures.some(({command}) => command === 'ip neigh')) node.neighbours ??= [];
    }
  }

  interfaceAt(file: string, index: number): string | undefined {
    return this.entries.get(file)?.interfaceNames?.[index];
  }
}
