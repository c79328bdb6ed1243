// The first step of placement: what arguments, folders, prompts, captions and file names say.
import {resolve} from 'node:path';
import {groupBy, memo} from '../../base/maps.ts';
import type {KubeObjects} from '../../model/cluster.ts';
import {nodesOfRetina, retinaLabel} from '../bundles.ts';
import type {Piece} from '../pieces.ts';
import {hostInCaption} from './caption.ts';
import {parseFileName} from './file-name.ts';
import {findNodeFolders, folderName} from './node-folders.ts';
import {Firmness, type Member, type Site} from './site.ts';
import {hasRole, isPlainName, nameWithin} from './words.ts';

type Verdict = Omit<Site, 'members'> & {readonly reason?: string};

/** Pods that run on the host's network in every usual cluster. */
const HOST_POD = /^(?:kube-proxy|calico-node|canal|kube-flannel|kube-router|cilium|weave-net|aws-node|node-debugger)/;

const named = (name: string, reason?: string): Verdict => ({name, firmness: Firmness.Named, reason});
const remote = (name: string, reason: string): Verdict => ({...named(name, reason), elsewhere: true});

export function placeByName(pieces: readonly Piece[], objects: KubeObjects, interfaces: ReadonlySet<string>): Site[] {
  const files = [...groupBy(pieces, ({input}) => input)].map(([{file, given}, own]): Member[] => {
    const name = parseFileName(file, interfaces);
    const usual = retinaLabel(file) ? 'any' : name.interface;
    const deviceOf = ({capture}: Piece) => capture && (given?.interface ?? capture.interface ?? usual);
    return own.map(piece => ({piece, name, interface: deviceOf(piece)}));
  });
  const members = files.flat();
  const kubeNodes = new Set([...objects.nodes.map(node => node.name), ...objects.pods.flatMap(pod => pod.node ?? [])]);
  const pods = new Map(objects.pods.map(pod => [pod.name, pod]));
  const unplaced = members.filter(({piece: {input}}) => !input.given && !retinaLabel(input.file));
  const folderOf = findNodeFolders(unplaced, kubeNodes);
  const folders = new Set(folderOf.values());
  const known = new Set([...kubeNodes, ...folders, ...pieces.flatMap(({input}) => input.given?.node ?? [])]);
  const shortName = (host: string): string => (/^\d+\./.test(host) ? host : host.split('.')[0]);
  const prompted = pieces.flatMap(({section}) => section?.host || []);
  const byShortName = new Map([...prompted, ...known].map(name => [shortName(name), name]));
  const asKnown = (host: string): string => (known.has(host) ? host : (byShortName.get(shortName(host)) ?? host));
  for (const host of prompted) known.add(asKnown(host));
  const retinaNames = nodesOfRetina(pieces.map(({input}) => input.file));
  const labelsOfCaptures = new Set(members.flatMap(({piece, name}) => (piece.capture && name.label) || []));
  const byLabel = groupBy(members, ({name}) => name.label);
  // A word that a capture shares with a file of another kind is what the user calls the node.
  const hasSeveralRoles = (label: string) => new Set(byLabel.get(label)?.map(({name}) => name.role)).size > 1;
  const sharedLabels = new Set([...labelsOfCaptures].filter(label => !isPlainName(label) && hasSeveralRoles(label)));

  function hostOf(member: Member): string | undefined {
    const host = member.piece.section?.target?.on ?? member.piece.section?.host;
    return host ? asKnown(host) : folderOf.get(member);
  }
  const inNamespaces = members.filter(({piece}) => piece.section?.target?.kind === 'namespace');
  const namesakes = groupBy(inNamespaces, ({piece}) => piece.section?.target?.name);
  const isOnSeveralHosts = memo((alike: Member[]) => new Set(alike.map(hostOf)).size > 1);

  function byTarget(member: Member): Verdict | undefined {
    const {section} = member.piece;
    const inPod = section?.host && !kubeNodes.has(section.host) && pods.has(section.host);
    const target = section?.target ?? (inPod ? {kind: 'pod', name: section.host as string} : undefined);
    if (!target) return undefined;
    if (target.kind === 'host') return remote(asKnown(target.name), `the command ran on ${target.name}`);
    if (target.kind === 'namespace') {
      const host = hostOf(member);
      const name =
        host && isOnSeveralHosts(namesakes.get(target.name) ?? []) ? `${host}:${target.name}` : asKnown(target.name);
      return {...remote(name, `the command ran in ${target.name}${host ? `, on ${host}` : ''}`), host};
    }
    const pod = pods.get(target.name);
    const apart = remote(target.name, `the command ran in the pod ${target.name}, which has a network of its own`);
    if (!pod?.hostNetwork && !HOST_POD.test(target.name)) return {...apart, host: pod?.node};
    return pod?.node ? named(pod.node, `the command ran in ${pod.name}, a pod on that node's network`) : undefined;
  }

  /** Two pods of one DaemonSet are on two nodes, even if nothing says on which. */
  function byDaemons(own: readonly Member[]): (Verdict | undefined)[] {
    const names = own.map(({piece: {section}}) => (section?.target?.kind === 'pod' ? section.target.name : ''));
    const setOf = (name: string): string | undefined => HOST_POD.exec(name)?.[0];
    const sets = groupBy(new Set(names.filter(name => name !== setOf(name))), setOf);
    const reason = 'the command ran in that pod; give `kubectl get pods -A -o wide` too, to name its node';
    return names.map(name =>
      setOf(name) && sets.get(setOf(name))?.[1] ? {name, firmness: Firmness.Label, reason} : undefined,
    );
  }

  /** A caption holds until the next that speaks of a host; that of a pod only for what stands right below it. */
  function byText(own: readonly Member[]): (Verdict | undefined)[] {
    let standing: string | undefined;
    return own.map(({piece: {section}}) => {
      const captioned =
        section?.captions.map(text => hostInCaption(text, known)).find(host => host !== undefined) ?? standing;
      if (!/^(?:pod|container)/.test(captioned ?? '')) standing = captioned;
      if (section?.host) return named(asKnown(section.host), 'its prompt names the node');
      if (!captioned) return undefined;
      const name = asKnown(captioned);
      const elsewhere = /^(?:pod|container|peer|(?:an)?other|remote)/.test(name);
      const firmness = known.has(name) ? Firmness.Named : Firmness.Label;
      return {name, firmness, elsewhere, reason: 'the text above it names the node'};
    });
  }

  function decide(member: Member, text: Verdict | undefined, hostsInFile: number): Verdict {
    const {piece} = member;
    const {stem, label, host} = member.name;
    const {file, given} = piece.input;
    if (given) return {...named(given.node), host: given.host};
    const targeted = byTarget(member);
    if (targeted) return targeted;
    const retina = retinaLabel(file);
    if (retina) return named(nameWithin(retina, name => known.has(name)) ?? retinaNames.get(retina) ?? retina);
    const folder = folderOf.get(member);
    // A folder is the user's own word for a machine, whatever the text in it says, unless that tells of others.
    const isOnlyWherePasteLies =
      folder && folders.size === 1 && !kubeNodes.has(folder) && !hasRole(folder) && !piece.section?.host;
    const tellsOfOthers = hostsInFile > 1 || folders.has(text?.name ?? '') || text?.elsewhere;
    if (text && text.name !== folder && (!folder || tellsOfOthers || isOnlyWherePasteLies)) return text;
    const inName =
      folder && kubeNodes.has(folder) ? undefined : nameWithin(stem, name => (folder ? kubeNodes : known).has(name));
    if (inName) return named(inName, "the file's name has the node's name in it");
    if (folder) return named(folder);
    const here = folderName(resolve(file, '..')) ?? '';
    if (!host && known.has(here)) return named(here);
    if (host || sharedLabels.has(label))
      return {name: host ?? label, firmness: Firmness.Label, reason: "by the file's name"};
    // To take two captures for one node's is to trust one clock, so it needs more than that nothing speaks against it.
    const isApart =
      labelsOfCaptures.has(label) || (piece.capture && !member.interface && !piece.section?.excerpt.command);
    const hint = `nothing names its node; to name it, give it as NODE${piece.capture && !member.interface ? '/INTERFACE' : ''}=FILE`;
    return {name: isApart ? `(${label || stem})` : '', firmness: Firmness.Unnamed, reason: hint};
  }

  const sites = new Map<string, Site>();
  for (const own of files) {
    const daemons = byDaemons(own);
    // The prompt is that of the machine where kubectl ran.
    const texts = byText(own).map((text, at) => (text && !own[at].piece.section?.host ? text : (daemons[at] ?? text)));
    const hosts = new Set(texts.flatMap(text => text?.name ?? [])).size;
    for (const [index, member] of own.entries()) {
      const {name, firmness, reason, elsewhere, host} = decide(member, texts[index], hosts);
      const site = sites.get(name) ?? {name, firmness, elsewhere, members: []};
      sites.set(name, site);
      site.firmness = Math.max(site.firmness, firmness);
      site.elsewhere &&= elsewhere;
      site.host ??= host;
      site.members.push(Object.assign(member, {reason}));
    }
  }
  return [...sites.values()];
}
