// Places loose captures by what is in them.
import {groupBy, memo} from '../../base/maps.ts';
import type {Capture} from '../../capture/capture.ts';
import {type SampledFrame, sampleOf} from './sample.ts';
import {capturesOf, Firmness, type Member, merge, type Site} from './site.ts';
import {stateIn, Traits} from './traits.ts';

const LEAST_SHARE = 0.9;

type Owner = {readonly site: Site; readonly interface?: string};
/** By MAC or address. Calico gives every pod's interface one MAC, which so has no owner. */
type Owners = Map<number | string, Owner | undefined>;

const hasOnlyCaptures = ({members}: Site): boolean => members.every(({piece}) => piece.capture);
const macTail = (mac: string): number => Number.parseInt(mac.replaceAll(':', '').slice(4), 16) | 0;

/** Moves a capture to the node whose MACs or addresses are in all its frames. On a wire between two nodes, both are. */
export function placeByAddresses(sites: readonly Site[]): void {
  const loose = sites.filter(site => site.firmness !== Firmness.Named && hasOnlyCaptures(site));
  const owners = indexOwners(loose.length > 0 ? sites : []);
  const claims = (owners.size > 0 ? loose : []).flatMap(site =>
    site.members.flatMap(member => {
      const owner = ownerOf(member, owners);
      return owner ? {site, member, owner} : [];
    }),
  );
  const byDevice = groupBy(claims, ({owner}) => `${owner.site.name}/${owner.interface}`);
  for (const {site, member, owner} of claims) {
    const device = member.interface ?? owner.interface;
    const isTaken = device !== undefined && owner.site.members.some(other => other.interface === device);
    const hasRival =
      owner.interface && byDevice.get(`${owner.site.name}/${owner.interface}`)?.some(other => other.site !== site);
    if (hasRival || isTaken || site.members.length === 0) continue;
    merge(site, owner.site, `the frames of ${member.piece.input.file} have the addresses that the node's dumps show`);
  }
}

/** For the captures of a node whose files are not named after an interface: the one whose MAC is in their frames. */
export function findInterfaces(site: Site): void {
  const unnamed = capturesOf(site).filter(member => !member.interface);
  const owners = indexOwners(unnamed.length > 0 ? [site] : []);
  for (const parts of owners.size > 0 ? groupBy(unnamed, ({name}) => name.stem).values() : []) {
    const device = ownerOf(parts[0], owners)?.interface;
    const reason = `its frames have the MAC of ${device}`;
    if (device) for (const part of parts) Object.assign(part, {interface: device, reason: part.reason ?? reason});
  }
}

function indexOwners(sites: readonly Site[]): Owners {
  const owners: Owners = new Map();
  const claim = (key: number | string, site: Site, device?: string): void => {
    if (!owners.has(key)) owners.set(key, {site, interface: device});
    else owners.set(key, owners.get(key)?.site === site ? {site} : undefined);
  };
  for (const site of sites) {
    const node = stateIn(site.members);
    // A bridge's frames and its port's look alike, so they tell the node and not the interface.
    for (const {name, mac, kind} of node.interfaces.values())
      if (mac) claim(macTail(mac), site, kind === 'bridge' ? undefined : name);
    for (const {mac, master, permanent} of node.fdb ?? []) if (master && !permanent) claim(macTail(mac), site);
    for (const {kind, tunnel, addresses} of node.interfaces.values()) {
      if (tunnel || kind === 'bridge' || kind === 'dummy') continue;
      for (const {prefix, scope} of addresses) if (scope === 'global') claim(prefix.address, site);
    }
  }
  owners.delete(0);
  return owners;
}

const isUnicast = ({macs, addresses}: SampledFrame): boolean =>
  macs[1] !== -1 && !/^(?:22[4-9]\.|23\d\.|ff)/.test(addresses[1]);

/** The MACs or addresses of a frame of which one must be the capturing node's, if it is no mere forwarder. */
function ownEnds({macs, addresses, direction}: SampledFrame): readonly (number | string)[] {
  if (direction === 'in') return [addresses[1]];
  const ends = macs[0] ? macs : addresses;
  return direction === 'out' ? [ends[0]] : ends;
}

function ownerOf(member: Member, owners: Owners): Owner | undefined {
  const tallies = new Map<Site, {frames: number; devices: Set<string | undefined>; ends: Set<number | string>}>();
  const unicast = sampleOf(member.piece.capture as Capture).filter(isUnicast);
  for (const ends of unicast.map(ownEnds)) {
    const found = ends.flatMap(end => owners.get(end) ?? []);
    for (const site of new Set(found.map(owner => owner.site))) {
      const tally = tallies.get(site) ?? {frames: 0, devices: new Set(), ends: new Set()};
      tallies.set(site, tally);
      tally.frames++;
      for (const end of ends) tally.ends.add(end);
      for (const owner of found) if (owner.site === site) tally.devices.add(owner.interface);
    }
  }
  const [best, second] = [...tallies].sort(([, a], [, b]) => b.frames - a.frames);
  if (!best) return undefined;
  const [site, {frames: count, devices, ends}] = best;
  if (unicast.some(({direction}) => direction)) return second ? undefined : {site};
  // An address travels, so a far end sees it in every frame too. Only its owner sees it talk to several others.
  const isTelling = unicast[0].macs[0] !== 0 || ends.size > 2;
  if (!isTelling || count === second?.[1].frames || count < LEAST_SHARE * unicast.length) return undefined;
  return {site, interface: devices.size === 1 ? [...devices][0] : undefined};
}

/** Joins captures that nothing names to the only node that saw their packets within microseconds. */
export function placeByClocks(sites: readonly Site[]): void {
  const traitsOf = memo((site: Site) => new Traits(capturesOf(site)));
  const isLoose = (site: Site): boolean => site.firmness === Firmness.Unnamed && hasOnlyCaptures(site);
  if (sites.length === 1 || !sites.some(isLoose)) return;
  const seen = sites.flatMap(site => traitsOf(site).identities.map(identity => ({site, identity})));
  const byPacket = groupBy(seen, ({identity}) => identity);
  for (const site of sites.filter(isLoose)) {
    const twins = traitsOf(site).identities.flatMap(each => byPacket.get(each) ?? []);
    const sharing = new Set(twins.map(twin => twin.site));
    const others = [...sharing].filter(other => other !== site && other.members.length > 0);
    const [home, second] = others.filter(other => traitsOf(site).sharesClockWith(traitsOf(other)));
    const [{name}] = site.members;
    const fileOf = ({members}: Site): string => members[0].piece.input.file;
    if (home && !second)
      merge(site, home, `${fileOf(site)} and ${fileOf(home)} saw the same packets within microseconds`);
    // Two clocks are two hosts, which bears out the file's name.
    else if (name.label && others.some(other => traitsOf(site).differsFrom(traitsOf(other))))
      Object.assign(site, {name: name.label, firmness: Firmness.Label});
  }
}
