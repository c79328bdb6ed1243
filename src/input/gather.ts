import {groupBy} from '../base/maps.ts';
import {Paths} from '../base/paths.ts';
import {formatProblem, type ReportProblem, UserError} from '../base/problem.ts';
import {type PlacedCapture, Points} from '../capture/points.ts';
import type {Dump} from '../dumps/dump.ts';
import {hostResolver} from '../dumps/hosts.ts';
import {readKubeObjects, withNodeNames} from '../dumps/kube/objects.ts';
import {shareOvn} from '../dumps/ovn/dump.ts';
import {ProblemList} from '../dumps/problem-list.ts';
import {readCluster} from '../dumps/read-dumps.ts';
import type {Cluster, KubeObjects} from '../model/cluster.ts';
import {emptyNode, type NodeState, type TunnelDevice} from '../model/node.ts';
import {AddressBook} from '../packet/address-book.ts';
import {Tunnel} from '../packet/row.ts';
import {withAgentsNodes} from './cilium.ts';
import {Collections} from './collection.ts';
import type {Evidence, Placement} from './evidence.ts';
import {describeFailure, type InputFile, listFiles} from './files.ts';
import {addMergedCaptures, isMergedCapture, isOwnReport, reportOwn} from './own-output.ts';
import {logCaptures} from './packet-logs.ts';
import {type Piece, readPieces} from './pieces.ts';
import {withoutCopiedDumps} from './placement/copies.ts';
import {matchKubeNodes, warnOfMisplaced} from './placement/misplaced.ts';
import {placePieces} from './placement/place.ts';
import {capturesOf, type Site} from './placement/site.ts';
import {joinRotated} from './rotation.ts';
import {sourceLines} from './source-lines.ts';

const CHUNK_BYTES = {least: 2 ** 16, most: 2 ** 18, ofAll: 2 ** 25};
const MOST_CAUSES_SHOWN = 10;

/**
 * Reads the state and opens the captures that the paths lead to. A path is a file, a folder, an archive or `-`, with
 * `NODE=` or `NODE/INTERFACE=` before it if the user wishes. Throws UserError if none of it can be used.
 * `changes` are commands, or files of them, that the state is then changed by, as docs/changes.md tells. None is run.
 */
export async function gatherEvidence(
  paths: readonly string[],
  {captures: wantsCaptures = true, changes = []}: {captures?: boolean; changes?: readonly string[]} = {},
): Promise<Evidence> {
  const proposal = changes.length > 0 ? new (await import('./change/proposal.ts')).Proposal(changes) : undefined;
  const problems = new ProblemList();
  const {report} = problems;
  const collections = new Collections();
  const {files, onDisk} = await listFiles(paths, wantsCaptures, report);
  const reports = new Set(files.filter(isOwnReport));
  for (const input of reports) if (input.depth < 0) reportOwn(input, report);
  const found = files.flatMap(input =>
    reports.has(input) || proposal?.isIn(input.file) ? [] : piecesOf(input, collections, problems),
  );
  if (found.length === 0) throw nothingUsable(problems);
  const pieces = collections.apply(found);
  const kubeItems = pieces.flatMap(({dump}) => (dump?.kind === 'kube' ? dump.items : []));
  const objects = readKubeObjects(kubeItems, report);

  const merged = new Set(pieces.filter(({input, capture}) => capture?.frame && isMergedCapture(input)));
  const ofNodes = pieces.filter(
    piece => piece.dump?.kind !== 'kube' && piece.dump?.kind !== 'ovn' && !merged.has(piece),
  );
  const sites = placePieces(withAgentsNodes(ofNodes, files, objects), objects, report);
  const exported = new Set([...reports, ...addMergedCaptures([...merged], sites, report)].map(({file}) => file));
  const nodes = readNodes(sites, objects, problems);
  shareOvn(
    nodes.values(),
    pieces.map(({dump}) => dump),
  );
  collections.markUnread({nodes, objects});
  // Before anything looks at the nodes, since the model remembers what it works out about them.
  const applied = proposal?.applyTo(nodes);
  const cluster = {nodes, objects: withNodeNames(objects, matchKubeNodes(sites, {nodes, objects}, report))};
  warnOfMisplaced(sites, cluster, report);

  const captures = wantsCaptures ? sites.flatMap(site => placedCaptures(site, cluster, collections, report)) : [];
  if (wantsCaptures) captures.push(...logCaptures(cluster, captures, report));
  const share = Math.floor(CHUNK_BYTES.ofAll / captures.length);
  const points = new Points({
    addresses: new AddressBook(),
    tunnelPorts: tunnelPortsOf(cluster),
    resolveHost: hostResolver(cluster),
    chunkBytes: Math.max(CHUNK_BYTES.least, Math.min(CHUNK_BYTES.most, share)),
    report,
  });
  const linesAround = sourceLines(files, pieces);
  return {
    captures,
    points,
    cluster,
    placements: placementsOf(sites, wantsCaptures),
    problems: problems.all,
    paths: new Paths(pieces.map(({input}) => input.file)),
    ...(applied && {changes: applied}),
    inputFiles: [...onDisk.filter(file => !exported.has(file)), ...(proposal?.files ?? [])],
    linesAround: (place, before, after) =>
      proposal?.linesAround(place, before, after) ?? linesAround(place, before, after),
  };
}

function piecesOf(input: InputFile, collections: Collections, problems: ProblemList): Piece[] {
  try {
    const content = readPieces(input, problems);
    if (Array.isArray(content)) return content;
    collections.add(input, content, problems.report);
  } catch (error) {
    problems.report({file: input.file, message: describeFailure(error)});
  }
  return [];
}

function nothingUsable({all}: ProblemList): UserError {
  if (all.length === 1) return new UserError(formatProblem(all[0]));
  const causes = all.slice(0, MOST_CAUSES_SHOWN).map(problem => `\n  ${formatProblem(problem)}`);
  const more = all.length > causes.length ? `\n  and ${all.length - causes.length} more` : '';
  return new UserError(`found no capture or dump to read${causes.join('')}${more}`);
}

function readNodes(sites: Site[], objects: KubeObjects, problems: ProblemList): Cluster['nodes'] {
  const dumpsOf = new Map<NodeState, Dump[]>();
  for (const {name, host, members} of sites)
    dumpsOf.set(emptyNode(name, host), withoutCopiedDumps(members, problems.report));
  const nodes = new Map([...dumpsOf.keys()].map(node => [node.name, node]));
  readCluster({nodes, objects}, dumpsOf, problems);
  return nodes;
}

function placedCaptures(site: Site, {nodes}: Cluster, saved: Collections, report: ReportProblem): PlacedCapture[] {
  const devices = nodes.get(site.name)?.interfaces.values() ?? [];
  const byIndex = new Map([...devices].map(({index, name}) => [index, name]));
  const ofInterface = groupBy(capturesOf(site), member => member.interface ?? '');
  return [...ofInterface].flatMap(([device, members]) => {
    const parts = members.flatMap(({piece}) => piece.capture ?? []);
    return joinRotated(parts, report).map(capture => ({
      capture,
      node: site.name,
      host: nodes.get(site.name)?.host ?? site.name,
      interface: device,
      reason: members[0].reason,
      interfaceAt: (index: number) => saved.interfaceAt(capture.file, index) ?? byIndex.get(index),
    }));
  });
}

export function tunnelPortsOf({nodes}: Cluster): Map<number, Tunnel> {
  const tunnels = [...nodes.values()].flatMap(node => [...node.interfaces.values()].flatMap(each => each.tunnel ?? []));
  const kindOf = ({kind}: TunnelDevice): Tunnel => (kind === 'geneve' ? Tunnel.Geneve : Tunnel.Vxlan);
  return new Map(tunnels.flatMap(tunnel => (tunnel.port ? [[tunnel.port, kindOf(tunnel)]] : [])));
}

/** A terminal log counts once for each node and each interface in it. */
function placementsOf(sites: readonly Site[], wantsCaptures: boolean): Placement[] {
  const placements = new Map<string, Placement>();
  // A lone capture has nothing to be placed against.
  if (sites.length === 1 && sites[0].members.length === 1) return [];
  for (const {name: node, members} of sites) {
    for (const {piece, interface: device, reason} of members) {
      const {file} = piece.input;
      if (reason && (wantsCaptures || !piece.capture))
        placements.set(`${file}\n${node}\n${device}`, {file, node, interface: device, reason});
    }
  }
  return [...placements.values()];
}
