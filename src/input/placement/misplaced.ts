// Warns of files that are evidently not of the node that they were given for.
import {groupBy} from '../../base/maps.ts';
import type {ReportProblem} from '../../base/problem.ts';
import {suggest} from '../../base/suggest.ts';
import type {Cluster} from '../../model/cluster.ts';
import {usualKind} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {ownAddresses} from '../../model/topology/owners.ts';
import type {Member, Site} from './site.ts';

/** An address or an interface that a file names. */
type Mention = {readonly name: string; readonly file: string; readonly line?: number};
/** The only node that has each. */
type Owners = Map<string, string | undefined>;

/** Rules that name pods' interfaces are near the top or everywhere, so the rest of a huge dump is not searched. */
const MOST_SEARCHED_LINES = 20_000;

/** For each of kubectl's node names, the user's other name for that node. Warns where the names are crossed. */
export function matchKubeNodes(sites: Site[], {nodes, objects}: Cluster, report: ReportProblem): Map<string, string> {
  const aliases = new Map<string, string>();
  const byAddress = new Map(objects.nodes.flatMap(({name, addresses}) => addresses.map(address => [address, name])));
  for (const {node, hostNetwork, addresses} of objects.pods)
    if (node && hostNetwork && addresses[0]) byAddress.set(addresses[0], node);
  const kubeNames = new Set([...byAddress.values(), ...objects.pods.flatMap(pod => pod.node ?? [])]);
  const byShortName = groupBy(kubeNames, name => name.split('.')[0]);
  for (const {name: given, members} of kubeNames.size > 0 ? sites : []) {
    const node = nodes.get(given) as NodeState;
    const own = ownAddresses(node).filter(address => byAddress.has(address));
    const prompts = members.flatMap(({piece: {section}}) => (!section?.target && section?.host) || []);
    const inFull = (name: string): string[] => (kubeNames.has(name) ? [name] : (byShortName.get(name) ?? []));
    const spelledOut = [...new Set([node.name, ...prompts].flatMap(inFull))];
    const name = own.length > 0 ? byAddress.get(own[0]) : spelledOut.length === 1 ? spelledOut[0] : undefined;
    if (!name || name === node.name || own.some(address => byAddress.get(address) === node.name)) continue;
    if (!nodes.has(name) && !kubeNames.has(node.name)) aliases.set(name, node.name);
    else if (own.length > 0) {
      const listed = [...node.interfaces.values()].flatMap(({addresses}) => addresses);
      const shown = listed.find(({prefix}) => prefix.address === own[0]);
      const place = shown?.place ?? node.routes?.find(route => route.source === own[0])?.place;
      const message = `is given for ${node.name}, but kubectl says that ${own[0]} is the address of ${name}`;
      if (place) report({...place, message});
    }
  }
  return aliases;
}

export function warnOfMisplaced(sites: readonly Site[], cluster: Cluster, report: ReportProblem): void {
  const listed = [...cluster.nodes.values()].filter(node => node.allAddressesKnown);
  const deviceOwners = soleOwners(listed, node =>
    [...node.interfaces.values()].flatMap(({name, index}) => (index && usualKind(name) === 'veth' ? name : [])),
  );
  const addressOwners = soleOwners(listed, ownAddresses);
  warnOfTypos(sites, cluster, report);
  for (const site of sites) {
    const node = cluster.nodes.get(site.name);
    if (!node || listed.length < 2) continue;
    const warnOfFirst = (what: string, mentions: readonly Mention[], owners: Owners): void => {
      const foreign = mentions.find(({name}) => (owners.get(name) ?? node.name) !== node.name);
      if (!foreign) return;
      const {name, ...where} = foreign;
      report({...where, message: `is given for ${node.name}, but its ${what} ${name} is on ${owners.get(name)}`});
    };
    const sources = (node.routes ?? []).map(({source = '', place}) => ({name: source, ...place}));
    warnOfFirst('source address', sources, addressOwners);
    for (const member of site.members) warnOfFirst('interface', devicesNamedIn(member), deviceOwners);
  }
}

function soleOwners(nodes: readonly NodeState[], keysOf: (node: NodeState) => readonly string[]): Owners {
  const owners: Owners = new Map();
  for (const node of nodes)
    for (const key of new Set(keysOf(node))) owners.set(key, owners.has(key) ? undefined : node.name);
  return owners;
}

function devicesNamedIn({piece: {dump, input}, interface: device}: Member): Mention[] {
  if (device) return [{name: device, file: input.file}];
  if (dump?.kind !== 'rules') return [];
  const {lines, firstLine} = dump.excerpt;
  return lines.slice(0, MOST_SEARCHED_LINES).flatMap((text, index) => {
    const name = /[ "]((?:cali|veth|lxc)[\da-f]{6,})/.exec(text)?.[1];
    return name ? {name, file: input.file, line: firstLine + index} : [];
  });
}

function warnOfTypos(sites: readonly Site[], {objects}: Cluster, report: ReportProblem): void {
  const isTyped = ({members}: Site): boolean =>
    members.every(({piece: {input}}) => input.given && !input.given.byManifest);
  const found = [...sites.filter(site => !isTyped(site)), ...objects.nodes].map(({name}) => name);
  const known = [...new Set([...found, ...objects.pods.flatMap(pod => pod.node ?? [])])];
  for (const {name, members} of sites.filter(site => isTyped(site) && !known.includes(site.name))) {
    // node3 is no slip for node2.
    const unlike = known.filter(other => other.replace(/\d+/g, '') !== name.replace(/\d+/g, ''));
    const meant = suggest(name, unlike);
    const message = `is given for ${name}, which no other input knows; did you mean ${meant}?`;
    if (meant) report({file: members[0].piece.input.file, message});
  }
}
