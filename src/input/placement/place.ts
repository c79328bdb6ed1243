import {dirname, resolve} from 'node:path';
import {groupBy} from '../../base/maps.ts';
import type {ReportProblem} from '../../base/problem.ts';
import type {KubeObjects} from '../../model/cluster.ts';
import {ownAddresses} from '../../model/topology/owners.ts';
import {retinaLabel} from '../bundles.ts';
import {holdsEvents} from '../hubble.ts';
import type {Piece} from '../pieces.ts';
import {findInterfaces, placeByAddresses, placeByClocks} from './by-frames.ts';
import {placeByName} from './by-name.ts';
import {withoutCopiedCaptures} from './copies.ts';
import {parseFileName} from './file-name.ts';
import {folderName} from './node-folders.ts';
import {capturesOf, Firmness, type Member, merge, type Site} from './site.ts';
import {splitSite} from './split.ts';
import {stateIn, Traits} from './traits.ts';
import {isPlainWord, wordsOf} from './words.ts';

const UNPLACED_EVENTS =
  'nothing tells which node saw these packets, so they are not used; run `hubble observe` with -o json or --print-node-name, or put the file into the folder of its node';

const filled = (sites: readonly Site[]): Site[] => sites.filter(({members}) => members.length > 0);

/** Sorts captures and dumps into nodes, by the firmest evidence that each has. */
export function placePieces(pieces: readonly Piece[], objects: KubeObjects, report: ReportProblem): Site[] {
  const names = pieces.flatMap(({input, capture}) => (capture ? parseFileName(input.file, new Set()) : []));
  const hasOddName = names.some(name => name.stem !== name.interface);
  const interfaces = new Set(hasOddName ? stateIn(pieces.map(piece => ({piece}))).interfaces.keys() : []);
  const distinct = withoutCopiedCaptures(pieces, interfaces, report);
  let sites = placeByName(distinct, objects, interfaces).flatMap(site => splitSite(site, report));
  if (sites.some(({firmness}) => firmness !== Firmness.Named)) {
    nameByAddresses(sites, objects);
    placeByAddresses(filled(sites));
    placeByClocks(filled(sites));
    placeLeftoverState(filled(sites), report);
    sites = filled(sites);
  }
  for (const site of sites) completeNames(site, sites.length === 1, interfaces);
  return [...groupBy(sites, ({name}) => name).values()].flatMap(namesakes =>
    namesakes.map((site, index) => (index === 0 ? site : {...site, name: `${site.name}.${index + 1}`})),
  );
}

/** By the address that its dumps show, or that a caption calls it by. */
function nameByAddresses(sites: readonly Site[], objects: KubeObjects): void {
  const byName = new Map(sites.map(site => [site.name, site]));
  const kubeNodes = new Map(objects.nodes.flatMap(({name, addresses}) => addresses.map(address => [address, name])));
  for (const site of sites) {
    const own = ownAddresses(stateIn(site.members));
    for (const address of own) {
      const captioned = byName.get(address);
      if (captioned && captioned !== site && captioned.firmness === Firmness.Label)
        merge(captioned, site, `the node's dumps show the address ${address}`);
    }
    const [name, second] = new Set([site.name, ...own].flatMap(address => kubeNodes.get(address) ?? []));
    if (site.firmness === Firmness.Named || !name || second) continue;
    const reason = `it has the address that kubectl gives for ${name}`;
    const home = byName.get(name);
    if (home && home !== site && home.members.length > 0) merge(site, home, reason);
    else {
      byName.set(name, Object.assign(site, {name, firmness: Firmness.Named}));
      for (const member of site.members) member.reason = reason;
    }
  }
}

/** Dumps with no captures of their own go to the only node that they could be of. */
function placeLeftoverState(sites: readonly Site[], report: ReportProblem): void {
  const candidates = sites.filter(site => !site.elsewhere);
  const captured = candidates.filter(site => capturesOf(site).length > 0);
  const homes = captured.length > 0 ? captured : candidates;
  for (const site of candidates.filter(each => each.firmness !== Firmness.Named && capturesOf(each).length === 0)) {
    const [home, second] = homes.length > 2 ? homes : filled(homes).filter(other => other !== site);
    if (home && !second && mayJoin(site, home, sites)) merge(site, home, 'the other files are all of one node');
    else if (home && site.firmness === Firmness.Unnamed && site.members.every(({piece}) => holdsEvents(piece)))
      for (const {piece} of site.members.splice(0)) report({file: piece.input.file, message: UNPLACED_EVENTS});
    else if (home && site.firmness === Firmness.Unnamed)
      for (const {file} of site.members.map(({piece}) => piece.input)) {
        const example = home.firmness === Firmness.Unnamed ? 'NODE' : home.name;
        const cure = `give it as ${example}=${file} or the like`;
        report({file, message: `nothing tells which node it is from, so it is kept apart; ${cure}`});
      }
  }
}

function mayJoin(site: Site, home: Site, sites: readonly Site[]): boolean {
  if (site.firmness !== Firmness.Unnamed && home.firmness !== Firmness.Unnamed) return false;
  const roles = new Map(site.members.map(({name}) => [name.role, name]));
  const isTwin = ({name}: Member): boolean => name.role !== '' && (roles.get(name.role) ?? name) !== name;
  const hasTwin = sites.some(other => other !== site && other.members.some(isTwin));
  return !hasTwin && !new Traits(site.members).differsFrom(new Traits(home.members));
}

/** A name in parentheses is only that of a file, and nothing is concluded from it. */
function completeNames(site: Site, isOnly: boolean, interfaces: ReadonlySet<string>): void {
  const folder = dirname(site.members[0].piece.input.file);
  if (site.name === '') site.name = folderName(resolve(folder)) ?? 'node';
  else if (site.firmness === Firmness.Unnamed && isOnly) site.name = folderName(folder) ?? 'node';
  findInterfaces(site);
  for (const member of capturesOf(site)) {
    const {piece, name, reason} = member;
    const isTold = piece.input.given?.interface ?? piece.capture?.interface ?? retinaLabel(piece.input.file);
    const isPlain = wordsOf(name.stem).some(word => isPlainWord(word) && !/\d/.test(word));
    const isOwnWord = !isPlain && name.label !== '' && name.label !== site.name;
    // In a node's folder a file is named after its interface, however unusual, unless a known one is part of the name.
    if (!reason && !isTold && isOwnWord && !interfaces.has(name.interface ?? '')) member.interface = name.stem;
    member.interface ??= name.stem === site.name ? site.name : `(${name.stem})`;
  }
}
