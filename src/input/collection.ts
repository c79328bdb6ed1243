// What a manifest, written by `collect` or `live --save`, adds to the files beside it.
import {dirname, join} from 'node:path';
import {groupBy} from '../base/maps.ts';
import type {ReportProblem} from '../base/problem.ts';
import type {Cluster} from '../model/cluster.ts';
import type {InputFile} from './files.ts';
import {type Failure, factsOf, type Manifest, type ManifestCapture} from './manifest.ts';
import type {Piece} from './pieces.ts';
import {markUnread} from './unread.ts';

export class Collections {
  private readonly entries = new Map<string, ManifestCapture>();
  private readonly nodeFolders = new Map<string, string>();
  private readonly failures: Failure[] = [];

  add({file}: InputFile, manifest: Manifest, report: ReportProblem): void {
    for (const entry of manifest.captures) {
      const path = join(dirname(file), entry.file);
      this.entries.set(path, entry);
      if (dirname(entry.file) !== '.') this.nodeFolders.set(dirname(path), entry.node);
      if (entry.endedEarly) report({file: path, message: `ended early: ${entry.endedEarly}`});
    }
    for (const {node, command, message} of manifest.failures) {
      this.failures.push({node, command, message});
      const what = `${command.replace(/ 2?[>|].*/, '')} failed${node ? ` on ${node}` : ''}`;
      report({file, message: `${what} when this was collected, so what it would show is unknown: ${message}`});
    }
  }

  /** Gives the pieces their nodes, unless an argument has, and the captures their facts. */
  apply(pieces: readonly Piece[]): Piece[] {
    const placed = new Map<InputFile, InputFile>();
    return pieces.map(piece => {
      const entry = this.entries.get(piece.input.file);
      if (entry && piece.capture) Object.assign(piece.capture.facts, factsOf(entry));
      const node = entry?.node ?? this.nodeFolders.get(dirname(piece.input.file));
      if (!node || piece.input.given) return piece;
      const given = {node, interface: entry?.interface, byManifest: true};
      const input = placed.get(piece.input) ?? {...piece.input, given};
      placed.set(piece.input, input);
      return {...piece, input};
    });
  }

  /** What a node failed to print is unknown. */
  markUnread({nodes}: Cluster): void {
    const byNode = groupBy(this.failures, ({node}) => node);
    const collected = new Set(this.nodeFolders.values());
    for (const node of nodes.values()) {
      markUnread(node, byNode.get(node.name) ?? []);
      if (collected.has(node.name)) node.collected = true;
    }
  }

  interfaceAt(file: string, index: number): string | undefined {
    return this.entries.get(file)?.interfaceNames?.[index];
  }
}
