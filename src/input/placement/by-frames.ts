// Places loose captures by what is in them.
import type {Capture} from '../../capture/capture.ts';
import type {NodeState} from '../../state/node.ts';
import {type SampledFrame, sampleOf} from './sample.ts';
import {capturesOf, Firmness, type Member, merge, type Site} from './site.ts';

/** A packet crosses one node faster than this, and two nodes' clocks seldom agree so well. */
const ONE_CLOCK_MICROSECONDS = 100;
/** Of many packets, at least one crosses a node faster than this. */
const TWO_CLOCKS_MICROSECONDS = 5000;
const LEAST_SHARE = 0.9;

type Owner = {readonly site: Site; readonly interface?: string};

const framesOf = (member: Member): readonly SampledFrame[] => sampleOf(member.piece.capture as Capture);
const macTail = (mac: string): number => Number.parseInt(mac.replaceAll(':', '').slice(4), 16) | 0;

/** Moves a capture to the node whose MACs or addresses are in all its frames. On a wire between two nodes, both are. */
export function placeByAddresses(sites: readonly Site[], stateOf: (site: Site) => NodeState): void {
  const loose = sites.filter(
    site => site.firmness !== Firmness.Named && site.members.every(({piece}) => piece.capture),
  );
  if (loose.length === 0) return;
  const owners = indexOwners(sites, stateOf);
  if (owners.size === 0) return;
  const claims = loose.flatMap(site =>
    capturesOf(site).flatMap(member => {
      const owner = ownerOf(framesOf(member), owners);
      return owner ? {site, member, owner} : [];
    }),
  );
  for (const {site, member, owner} of claims) {
    const device = member.namesInterface ? member.interface : owner.interface;
    const isTaken = (other: Member): boolean => other !== member && device !== undefined && other.interface === device;
    const hasRival = claims.some(
      other =>
        other.site !== site &&
        other.owner.site === owner.site &&
        other.owner.interface === owner.interface &&
        owner.interface !== undefined,
    );
    if (hasRival || site.members.length === 0 || owner.site.members.some(isTaken)) continue;
    member.interface = device ?? member.interface;
    merge(site, owner.site, `the frames of ${member.piece.input.file} have the addresses that the node's dumps show`);
  }
}

/** By MAC or address. Calico gives every pod's interface one MAC, which so has no owner. */
function indexOwners(
  sites: readonly Site[],
  stateOf: (site: Site) => NodeState,
): Map<number | string, Owner | undefined> {
  const owners = new Map<number | string, Owner | undefined>();
  const claim = (key: number | string, site: Site, device?: string): void => {
    const earlier = owners.get(key);
    if (!owners.has(key)) owners.set(key, {site, interface: device});
    else owners.set(key, earlier?.site === site ? {site} : undefined);
  };
  for (const site of sites) {
    const node = stateOf(site);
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

/** The MACs or addresses of a frame of which one must be the capturing node's, if it is no mere forwarder. */
function ownEnds({macs, addresses, direction}: SampledFrame): readonly (number | string)[] {
  if (direction === 'in') return [addresses[1]];
  const ends = macs[0] ? macs : addresses;
  return direction === 'out' ? [ends[0]] : ends;
}

function ownerOf(
  frames: readonly SampledFrame[],
  owners: ReadonlyMap<number | string, Owner | undefined>,
): Owner | undefined {
  const tallies = new Map<Site, {frames: number; devices: Set<string | undefined>; ends: Set<number | string>}>();
  const unicast = frames.filter(
    ({macs, addresses}) => macs[1] !== -1 && !/^(?:22[4-9]\.|23\d\.|ff)/.test(addresses[1]),
  );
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

type Overlap = {readonly gaps: number[]; rewrapped: number};

/** For each other capture that has some of a capture's packets, how far apart in time the two saw them. */
function overlapsOf(members: readonly Member[]): (member: Member) => Map<Member, Overlap> {
  const sightings = new Map<string, Map<Member, SampledFrame>>();
  for (const member of members) {
    for (const frame of framesOf(member)) {
      const seen = sightings.get(frame.identity) ?? new Map<Member, SampledFrame>();
      if (frame.microseconds !== undefined && !seen.has(member)) sightings.set(frame.identity, seen.set(member, frame));
    }
  }
  return member => {
    const overlaps = new Map<Member, Overlap>();
    for (const frame of framesOf(member)) {
      const seen = sightings.get(frame.identity);
      if (seen?.get(member) !== frame) continue;
      for (const [other, twin] of seen) {
        const overlap = overlaps.get(other) ?? {gaps: [], rewrapped: 0};
        if (other !== member) overlaps.set(other, overlap);
        overlap.gaps.push(Math.abs((twin.microseconds as number) - (frame.microseconds as number)));
        if (twin.wrapping !== frame.wrapping) overlap.rewrapped++;
      }
    }
    return overlaps;
  };
}

const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Joins captures that saw the same packets within microseconds, and parts unnamed ones whose clocks differ. */
export function placeByClocks(sites: Site[]): void {
  for (const site of sites.filter(each => each.firmness === Firmness.Unnamed && capturesOf(each).length > 1)) {
    const [first, ...others] = capturesOf(site);
    const overlaps = overlapsOf([first, ...others])(first);
    for (const member of others) {
      const gaps = overlaps.get(member)?.gaps ?? [];
      if (gaps.length < 2 || Math.min(...gaps) < TWO_CLOCKS_MICROSECONDS) continue;
      site.members.splice(site.members.indexOf(member), 1);
      member.reason = `its clock differs from that of ${first.piece.input.file}`;
      sites.push({name: `${site.name}-${member.interface}`, firmness: Firmness.Named, members: [member]});
    }
  }
  const loose = sites.filter(
    site => site.firmness !== Firmness.Named && site.members.length === 1 && capturesOf(site).length === 1,
  );
  const all = sites.flatMap(capturesOf);
  // node1-eth0 and node2-eth0 are two nodes even on one clock, as in kind.
  const doubtful = loose.filter(site => site.firmness === Firmness.Unnamed || !site.members[0].namesInterface);
  if (doubtful.length === 0 || all.length < 2) return;
  const overlapsWith = overlapsOf(all);
  for (const site of doubtful) {
    if (site.members.length !== 1) continue;
    const near = [...overlapsWith(site.members[0])].filter(
      ([, {gaps, rewrapped}]) =>
        gaps.length >= 2 && rewrapped * 2 > gaps.length && median(gaps) <= ONE_CLOCK_MICROSECONDS,
    );
    const homes = new Set(near.map(([other]) => sites.find(each => each.members.includes(other)) as Site));
    const [home] = homes;
    if (homes.size !== 1) continue;
    const [{piece}, {piece: other}] = [site.members[0], near[0][0]];
    const reason = `${piece.input.file} and ${other.input.file} saw the same packets within microseconds`;
    if (home.firmness === Firmness.Label && site.firmness === Firmness.Label) {
      home.name = sharedStart(home.name, site.name) || home.name;
      for (const member of home.members) member.reason = reason;
    }
    merge(site, home, reason);
  }
}

function sharedStart(a: string, b: string): string {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return a.slice(0, length).replace(/[-_.]?[^-_.]*$/, '');
}
