import type {KubeObjects} from '../../state/cluster.ts';
import {bridgeFdb} from '../../state/dialects/bridge-fdb.ts';
import {ADDRESS_DIALECTS} from '../../state/dialects/dialects.ts';
import type {Dump} from '../../state/dump.ts';
import {ownAddresses} from '../../state/names.ts';
import {emptyNode, type NodeState} from '../../state/node.ts';
import {ProblemList} from '../../state/problem-list.ts';
import {readCluster} from '../../state/read-dumps.ts';
import type {Piece} from '../pieces.ts';
import {placeByAddresses, placeByClocks} from './by-frames.ts';
import {placeByName} from './by-name.ts';
import {withoutCopiedCaptures} from './copies.ts';
import {parseFileName} from './file-name.ts';
import {capturesOf, Firmness, merge, type Site} from './site.ts';

/** Sorts captures and dumps into nodes, by the firmest evidence that each has. */
export function placePieces(pieces: readonly Piece[], objects: KubeObjects, problems: ProblemList): Site[] {
  const hasOddName = pieces.some(({input, capture}) => capture && parseFileName(input.file, new Set()).label !== '');
  const interfaces = new Set(hasOddName ? addressesIn(pieces).interfaces.keys() : []);
  const sites = placeByName(withoutCopiedCaptures(pieces, interfaces, problems.report), objects, interfaces);
  if (sites.every(site => site.firmness === Firmness.Named)) return sites;
  const stateOf = (site: Site): NodeState => addressesIn(site.members.map(({piece}) => piece));
  for (const site of sites)
    if (site.firmness !== Firmness.Named) nameByObjects(site, sites, ownAddresses(stateOf(site)), objects);
  placeByAddresses(sites, stateOf);
  placeByClocks(sites);
  placeLeftoverState(
    sites.filter(site => site.members.length > 0),
    problems,
  );
  const placed = sites.filter(site => site.members.length > 0);
  pointOutUnusedState(placed);
  return placed;
}

/** A capture that is a node of its own, beside a node with state and no capture, is likely to be of that node. */
function pointOutUnusedState(sites: readonly Site[]): void {
  const unused = sites.find(site => site.firmness === Firmness.Named && capturesOf(site).length === 0);
  for (const {firmness, members} of unused ? sites : []) {
    if (firmness === Firmness.Named || members.some(({piece}) => piece.dump)) continue;
    for (const member of members)
      member.reason = `nothing ties it to a node's dumps; if it is from ${unused?.name}, give it as ${unused?.name}=${member.piece.input.file}`;
  }
}

/** The interfaces that some dumps show. The real reading comes later, and reports their problems. */
function addressesIn(pieces: readonly Piece[]): NodeState {
  const node = emptyNode('');
  const dumps = pieces.flatMap(({dump}): Dump[] =>
    dump?.kind === 'state' && (ADDRESS_DIALECTS.includes(dump.dialect) || dump.dialect === bridgeFdb) ? [dump] : [],
  );
  readCluster(
    {nodes: new Map(), objects: {pods: [], services: [], nodes: []}},
    new Map([[node, dumps]]),
    new ProblemList(),
  );
  return node;
}

function nameByObjects(site: Site, sites: readonly Site[], addresses: readonly string[], objects: KubeObjects): void {
  const matches = objects.nodes.filter(node => node.addresses.some(address => addresses.includes(address)));
  if (matches.length !== 1) return;
  const [{name}] = matches;
  const reason = `its dumps show the address that kubectl gives for ${name}`;
  const home = sites.find(other => other.name === name && other.members.length > 0);
  if (home) merge(site, home, reason);
  else {
    Object.assign(site, {name, firmness: Firmness.Named});
    for (const member of site.members) member.reason = reason;
  }
}

/** Dumps with no captures of their own go to the only node that they could be of. */
function placeLeftoverState(sites: readonly Site[], problems: ProblemList): void {
  for (const site of sites) {
    if (site.firmness === Firmness.Named || site.members.length === 0 || capturesOf(site).length > 0) continue;
    const others = sites.filter(other => other !== site && other.members.length > 0);
    const withCaptures = others.filter(other => capturesOf(other).length > 0);
    const homes = withCaptures.length > 0 ? withCaptures : others;
    const hasTwin = (other: Site): boolean =>
      site.members.some(({role}) => role !== '' && other.members.some(each => each.role === role));
    const isUnnamed = site.firmness === Firmness.Unnamed || homes[0]?.firmness === Firmness.Unnamed;
    if (homes.length === 1 && isUnnamed && !others.some(hasTwin))
      merge(site, homes[0], 'the other files are all of one node');
    else if (withCaptures.length > 0 && !others.some(hasTwin)) {
      for (const {file} of new Set(site.members.map(({piece}) => piece.input))) {
        problems.report({
          file,
          message: `nothing tells which node it is from, so it explains no capture; give it as ${withCaptures[0].name}=${file} or the like`,
        });
      }
    }
  }
}
