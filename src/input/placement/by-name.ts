// The first step of placement: what arguments, folders, file names and prompts say.
import type {KubeObjects} from '../../state/cluster.ts';
import type {InputFile} from '../files.ts';
import type {Piece} from '../pieces.ts';
import {nodesOfRetina, retinaLabel} from '../retina.ts';
import {type FileName, fallbackName, namedFolder, nameWithin, parseFileName} from './file-name.ts';
import {findNodeFolders} from './node-folders.ts';
import {Firmness, type Site} from './site.ts';

type Verdict = {readonly name: string; readonly firmness: Firmness; readonly reason?: string};

/** Pods that run on the host's network in every usual cluster. */
const HOST_POD = /^(?:kube-proxy|calico-node|canal|kube-flannel|kube-router|cilium|weave-net|aws-node|node-debugger)/;

const named = (name: string, reason?: string): Verdict => ({name, firmness: Firmness.Named, reason});

export function placeByName(pieces: readonly Piece[], objects: KubeObjects, interfaces: ReadonlySet<string>): Site[] {
  const names = new Map(pieces.map(({input}) => [input, parseFileName(input.file, interfaces)]));
  const labelsOfInterfaces = new Set([...names.values()].flatMap(each => (each.interface && each.label) || []));
  const kubeNodes = new Set([...objects.nodes.map(node => node.name), ...objects.pods.flatMap(pod => pod.node ?? [])]);
  const nodeFolders = findNodeFolders(pieces, names, kubeNodes);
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
  const retinaNames = nodesOfRetina(pieces.map(({input}) => input.file));

  function byTarget({section}: Piece): Verdict | undefined {
    const inPod = section?.host && !kubeNodes.has(section.host) && objects.pods.some(({name}) => name === section.host);
    const target = section?.target ?? (inPod ? {kind: 'pod', name: section.host as string} : undefined);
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
    const retina = retinaLabel(input.file);
    if (retina) return named(nameWithin(retina, known) ?? retinaNames.get(retina) ?? retina);
    const folder = nodeFolders.get(namedFolder(input.file)?.path ?? '');
    const {stem, label} = names.get(input) as FileName;
    const host = section?.host && asKnown(section.host);
    // A folder is the user's own word for a machine, whatever its prompt says, unless that is another folder's node.
    const outranksFolder =
      (hostsOf.get(input)?.size ?? 0) > 1 || (host !== folder && [...nodeFolders.values()].includes(host ?? ''));
    if (host && (!folder || outranksFolder)) return named(host, 'its prompt names the node');
    const captioned = section?.captions.map(text => nodeInCaption(text, known, interfaces)).find(Boolean);
    if (captioned && (!folder || (nodeFolders.size === 1 && !kubeNodes.has(folder))))
      return named(captioned, 'the text above it names the node');
    const inName = nameWithin(stem, known);
    if (folder && (!inName || kubeNodes.has(folder) || !kubeNodes.has(inName))) return named(folder);
    if (inName) return named(inName, "the file's name has the node's name in it");
    // Beside node1-eth0, the node of node1-uplink is plain to see.
    const start = /^(.+)[-_.][a-z]\w\w+$/.exec(label)?.[1] ?? '';
    if (label)
      return {
        name: labelsOfInterfaces.has(start) && !labelsOfInterfaces.has(label) ? start : label,
        firmness: Firmness.Label,
        reason: "by the file's name",
      };
    return {
      name: fallbackName(input.file),
      firmness: Firmness.Unnamed,
      reason: "no file's name in its folder tells of a second node",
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
    const rest = reason && fileName.stem.startsWith(name) ? fileName.stem.slice(name.length + 1) : fileName.stem;
    site.members.push({
      piece,
      role: fileName.role,
      interface: piece.capture && (device ?? (retinaLabel(piece.input.file) ? 'any' : rest || fileName.stem)),
      namesInterface: device !== undefined || !reason,
      reason,
    });
  }
  return [...sites.values()];
}

/** From `On worker-2:`, or from a heading of a few words. Longer prose may name any node. */
function nodeInCaption(text: string, known: ReadonlySet<string>, interfaces: ReadonlySet<string>): string | undefined {
  const name = /\b[Oo]n (?:node |host )?[`*]*([a-z][\w.-]{0,80}\w)[`*]*:?$/.exec(text)?.[1];
  if (name && known.has(name)) return name;
  if (name && /\d/.test(name) && !parseFileName(name, interfaces).interface) return name;
  return text.split(' ').length <= 3 && !/\bto\b/.test(text) ? nameWithin(text, known) : undefined;
}
