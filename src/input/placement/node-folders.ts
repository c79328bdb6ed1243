import {join} from 'node:path';
import {ADDRESS_DIALECTS} from '../../state/dialects/dialects.ts';
import type {InputFile} from '../files.ts';
import type {Piece} from '../pieces.ts';
import {retinaLabel} from '../retina.ts';
import {type FileName, namedFolder} from './file-name.ts';

type Entry = FileName & {readonly isCapture: boolean; readonly listsAddresses: boolean};

/** The node that each folder is, by its path. A folder is none if it holds several, or is merely where files lie. */
export function findNodeFolders(
  pieces: readonly Piece[],
  names: ReadonlyMap<InputFile, FileName>,
  kubeNodes: ReadonlySet<string>,
): Map<string, string> {
  const folders = new Map<string, {name: string; wasFound: boolean; entries: Entry[]}>();
  for (const {input, capture, dump} of pieces) {
    const found = input.given || retinaLabel(input.file) ? undefined : namedFolder(input.file);
    if (!found) continue;
    const folder = folders.get(found.path) ?? {name: found.name, wasFound: input.depth > found.levels, entries: []};
    folders.set(found.path, folder);
    const fileName = names.get(input) as FileName;
    const label = fileName.label === found.name ? '' : fileName.label;
    const listsAddresses = dump?.kind === 'state' && ADDRESS_DIALECTS.includes(dump.dialect);
    folder.entries.push({...fileName, label, isCapture: capture !== undefined, listsAddresses});
  }
  const nodeFolders = new Map<string, string>();
  for (const [path, {name, wasFound, entries}] of folders) {
    const holdsFolders = [...folders.keys()].some(other => other.startsWith(join(path, '/')));
    const labelledCaptures = entries.filter(({label, isCapture}) => label !== '' && isCapture);
    const isInLayout = wasFound || (folders.size > 1 && !holdsFolders);
    const looksLoose = holdsFolders || labelsOf(labelledCaptures) > 1 || labelledCaptures.some(each => each.interface);
    if (kubeNodes.has(name) || (!holdsSeveralNodes(entries) && (isInLayout || !looksLoose)))
      nodeFolders.set(path, name);
  }
  return nodeFolders;
}

const labelsOf = (entries: readonly Entry[]): number => new Set(entries.map(({label}) => label)).size;

/** As with a-eth0.pcap and b-eth0.pcap. Beside plainly named files, rules-old.txt and rules-new.txt are of one node. */
function holdsSeveralNodes(entries: readonly Entry[]): boolean {
  const labelled = entries.filter(({label}) => label !== '');
  const telling = labelled.filter(
    ({role, label, isCapture}) =>
      role !== '' && (labelled.length === entries.length || (isCapture && !/^\d+$/.test(label))),
  );
  const roles = new Set(telling.map(({role}) => role));
  const groups = [...roles].map(role => telling.filter(entry => entry.role === role));
  return [...groups, labelled.filter(entry => entry.listsAddresses)].some(group => labelsOf(group) > 1);
}
