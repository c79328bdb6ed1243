// The first step of placement: what arguments, folders, file names and prompts say.
import type {KubeObjects} from '../../state/cluster.ts';
import type {InputFile} from '../files.ts';
import type {Piece} from '../pieces.ts';
import {retinaLabel} from '../retina.ts';
import {type FileName, fallbackName, namedFolder, nameWithin, parseFileName} from './file-name.ts';
import {Firmness, type Site} from './site.ts';

type Verdict = {readonly name: string; readonly firmness: Firmness; readonly reason?: string};

/** Pods that run on the host's network in every usual cluster. */
const HOST_POD = /^(?:kube-proxy|calico-node|canal|kube-flannel|kube-router|cilium|weave-net|aws-node|node-debugger)/;

const named = (name: string, reason?: string): Verdict => ({name, firmness: Firmness.Named, reason});

export function placeByName(pieces: readonly Piece[], objects: KubeObjects, interfaces: ReadonlySet<string>): Site[] {
  const names = new Map(pieces.map(({input}) => [input, parseFileName(input.file, interfaces)]));
  const kubeNodes = new Set([...objects.nodes.map(node => node.name), ...objects.pods.flatMap(pod => pod.node ?? [])]);
  const nodeFolders = findNodeFolders(names, kubeNodes);
  const hostsOf = new Map<InputFile, Set<string>>();
  for (const {input, section} of pieces)
    if (section?.host) hostsOf.set(input, (hostsOf.get(input) ?? new Set()).add(section.host));
  const known = new Set([
    ...kubeNodes,
    ...nodeFolders.values(),
    ...pieces.flatMap(({input}) => input.given?.node ?? []),
  ]);
  const asKnown = (host: string): string =>
    known.has(host)
      ? host
      : ([...known].find(name => name.split('.')[0] === host.split('.')[0] && !/^\d+\./.test(host)) ?? host);
  for (const hosts of hostsOf.values()) for (const host of hosts) known.add(asKnown(host));
  const retinaNames = nodesOfRetina([...new Set(pieces.flatMap(({input}) => retinaLabel(input.file) ?? []))], known);

  function byTarget({section}: Piece): Verdict | undefined {
    const target = section?.target;
    if (!target) return undefined;
    if (target.kind === 'host') return named(asKnown(target.name), `the command ran on ${target.name}`);
    const pod = objects.pods.find(({name}) => name === target.name);
    if (!pod?.hostNetwork && !HOST_POD.test(target.name)) {
      return named(target.name, `the command ran in the pod ${target.name}, which has a network of its own`);
    }
    return pod?.node ? named(pod.node, `the command ran in ${pod.name}, a pod on that node's network`) : undefined;
  }

  function decide(piece: Piece): Verdict {
    const {input, section} = piece;
    if (input.given) return named(input.given.node);
    const targeted = byTarget(piece);
    if (targeted) return targeted;
    const retina = retinaNames.get(retinaLabel(input.file) ?? '');
    if (retina) return named(retina);
    const folder = nodeFolders.get(namedFolder(input.file)?.path ?? '');
    const {stem, label} = names.get(input) as FileName;
    const host = section?.host && asKnown(section.host);
    // A folder is the user's own word for a machine, whatever its prompt says, unless that is another known node.
    const outranksFolder =
      (hostsOf.get(input)?.size ?? 0) > 1 ||
      (kubeNodes.has(host ?? '') && !kubeNodes.has(folder ?? '') && nodeFolders.size === 1);
    if (host && (!folder || outranksFolder)) return named(host, 'its prompt names the node');
    const captioned = section?.captions
      .map(
        text => nameWithin(text, known) ?? /\b[Oo]n (?:node |host )?[`*]*([a-z][\w.-]*\d\w*)[`*]*:?$/.exec(text)?.[1],
      )
      .find(Boolean);
    if (captioned && !interfaces.has(captioned) && !parseFileName(captioned, interfaces).interface)
      return named(captioned, 'the text above it names the node');
    const inName = nameWithin(stem, known);
    if (folder && (!inName || kubeNodes.has(folder) || !kubeNodes.has(inName))) return named(folder);
    if (inName) return named(inName, "the file's name has the node's name in it");
    if (label)
      return {
        name: label,
        firmness: Firmness.Label,
        reason: "it is named after the file; nothing shows it to be another file's node",
      };
    return {
      name: fallbackName(input.file),
      firmness: Firmness.Unnamed,
      reason: 'the names of the files in its folder tell of one node',
    };
  }

  const sites = new Map<string, Site>();
  for (const piece of pieces) {
    const {name, firmness, reason} = decide(piece);
    const site = sites.get(name) ?? {name, firmness, members: []};
    sites.set(name, site);
    site.firmness = Math.max(site.firmness, firmness);
    const fileName = names.get(piece.input) as FileName;
    const told = piece.input.given?.interface ?? piece.capture?.interface;
    // In a node's folder a file is named after its interface, however unusual, unless a known one is part of the name.
    const isWholeName = !reason && fileName.label !== name && !interfaces.has(fileName.interface ?? '');
    const device = told ?? (isWholeName ? undefined : fileName.interface);
    site.members.push({
      piece,
      role: fileName.role,
      interface:
        piece.capture && (device ?? (retinaNames.size > 0 && retinaLabel(piece.input.file) ? 'any' : fileName.stem)),
      namesInterface: device !== undefined || !reason,
      reason,
    });
  }
  return [...sites.values()];
}

/** By path. A folder is no node if it holds files of several, or is merely where some loose files lie. */
function findNodeFolders(names: ReadonlyMap<InputFile, FileName>, kubeNodes: ReadonlySet<string>): Map<string, string> {
  const folders = new Map<string, {name: string; wasFound: boolean; files: FileName[]}>();
  for (const [{file, depth, given}, fileName] of names) {
    const folder = given || retinaLabel(file) ? undefined : namedFolder(file);
    if (!folder) continue;
    const entry = folders.get(folder.path) ?? {name: folder.name, wasFound: depth > folder.levels, files: []};
    folders.set(folder.path, entry);
    entry.files.push(fileName);
  }
  const paths = [...folders.keys()];
  const nodeFolders = new Map<string, string>();
  for (const [path, {name, wasFound, files}] of folders) {
    const labelled = files.filter(({label}) => label !== '' && label !== name);
    const holdsSeveral = labelled.some(
      a => a.role !== '' && labelled.some(b => b.role === a.role && b.label !== a.label),
    );
    const holdsFolders = paths.some(other => other.startsWith(`${path}/`));
    const isOneOfSeveral = wasFound || folders.size > 1;
    if (kubeNodes.has(name) || (!holdsSeveral && (holdsFolders ? wasFound : isOneOfSeveral || labelled.length === 0)))
      nodeFolders.set(path, name);
  }
  return nodeFolders;
}

/** Takes the capture's name off CAPTURE-NODE: it is what all the folders share, short of a node's own first words. */
function nodesOfRetina(labels: readonly string[], known: ReadonlySet<string>): Map<string, string> {
  const words = labels.map(label => label.split('-'));
  let shared = 0;
  while (words.length > 1 && words.every(each => each.length > shared + 2 && each[shared] === words[0][shared]))
    shared++;
  return new Map(
    labels.map((label, index) => [label, nameWithin(label, known) ?? words[index].slice(shared).join('-')]),
  );
}
