// Puts a node's switch together, once all its dumps have been seen.

import {groupBy} from '../../base/maps.ts';
import type {NodeState} from '../../model/node.ts';
import type {Ovs, OvsBridge} from '../../model/ovs.ts';
import type {Dialect} from '../dialect.ts';
import type {ProblemList} from '../problem-list.ts';
import {dpctlConntrack, dpctlFlows, dpctlShow, zoneList} from './datapath.ts';
import {bridgeOf, type Listing, listingsOf, ovsOf} from './listings.ts';
import {
  learnedMacs,
  MAC_LINE,
  ofctlCounters,
  ofctlFlows,
  ofctlGroups,
  ofctlShow,
  ofctlTlvs,
  TLV_LINE,
} from './ofctl.ts';
import {addNamedPorts, completePorts, portNumber, readPorts, UNNAMED} from './ports.ts';
import {giveFlows, giveGroups, type Placed} from './tables.ts';
import {readRecords, vsctlList, vsctlShow} from './vsctl.ts';
import {byContent, byName, portsUsed, type Told} from './which-bridge.ts';

type Guess = (listing: Listing, isFree: (bridge: OvsBridge) => boolean) => Told | undefined;

/** Those that have a name come first, and narrow the choice for the rest. */
function placed(ovs: Ovs, listings: readonly Listing[], guess: Guess, problems: ProblemList): [OvsBridge, Placed[]][] {
  const told = new Map(listings.map(listing => [listing, byName(ovs, listing)]));
  const isFree = ({name}: OvsBridge): boolean => ![...told.values()].some(each => each?.name === name);
  const unnamed = listings.filter(listing => !told.get(listing)).sort((a, b) => b.lines.length - a.lines.length);
  for (const listing of unnamed) told.set(listing, guess(listing, isFree));
  for (const listing of unnamed)
    if (!told.get(listing) && listing.lines.length > 1)
      problems.report({
        ...listing.place,
        message: `nothing tells which bridge this is of; put one of ${[...ovs.bridges.keys()].join(', ')} into the file's name`,
      });
  const all = [...told].flatMap(([listing, each]) =>
    each ? {listing, clue: each.clue, bridge: bridgeOf(ovs, each.name, listing.place)} : [],
  );
  return [...groupBy(all, ({bridge}) => bridge)];
}

function fill(ovs: Ovs, of: (kind: Listing['kind']) => Listing[], problems: ProblemList): void {
  const byPorts: Guess = (listing, isFree) =>
    ovs.bridges.size === 0 && of('flows').length === 1
      ? {name: UNNAMED, clue: 'elimination'}
      : byContent(ovs, portsUsed(listing), isFree);
  /** What only some bridge's flows have a use for is that bridge's. */
  const byUse =
    (use: RegExp): Guess =>
    (listing, isFree) => {
      const users = [...ovs.bridges.values()].filter(({flows}) => flows.some(flow => use.test(flow.actionsText)));
      const isPlain = users.length === 1 && isFree(users[0]) && listing.lines.some(({text}) => !/ reply/.test(text));
      return isPlain ? {name: users[0].name, clue: 'elimination'} : byContent(ovs, portsUsed(listing), isFree);
    };
  const rowsOf = (all: readonly Placed[], row: RegExp): string[][] =>
    all.flatMap(({listing}) => listing.lines.map(({text}) => row.exec(text)?.slice(1) ?? []));

  for (const [bridge, all] of placed(ovs, of('flows'), byPorts, problems)) {
    giveFlows(bridge, all, problems);
    if (bridge.ports.length === 0)
      addNamedPorts(
        ovs,
        bridge,
        all.flatMap(({listing}) => portsUsed(listing)),
      );
  }
  for (const [bridge, all] of placed(ovs, of('groups'), byUse(/\bgroup:/), problems)) giveGroups(bridge, all, problems);
  for (const [bridge, all] of placed(ovs, of('tlvs'), byUse(/tun_metadata/i), problems))
    bridge.tlvs = rowsOf(all, TLV_LINE).map(row => {
      const [optionClass, type, length, field] = row.map(Number);
      return {optionClass, type, length, field};
    });
  for (const [bridge, all] of placed(ovs, of('macs'), byUse(/NORMAL/), problems))
    bridge.learned = new Map(rowsOf(all, MAC_LINE).map(([port, mac]) => [mac.toLowerCase(), portNumber(port)]));
}

function finish(node: NodeState, problems: ProblemList): void {
  const listings = groupBy(listingsOf(node).splice(0), ({kind}) => kind);
  if (listings.size === 0 && !node.ovs) return;
  const of = (kind: Listing['kind']): Listing[] => listings.get(kind) ?? [];
  const ovs = ovsOf(node);
  for (const listing of of('records')) readRecords(ovs, listing);
  for (const listing of of('ports')) readPorts(ovs, listing);
  fill(ovs, of, problems);
  completePorts(node, ovs);
}

export const OVS_DIALECTS: readonly Dialect[] = [
  ...[vsctlShow, vsctlList, ofctlShow, dpctlFlows, ofctlFlows, ofctlCounters, ofctlGroups, ofctlTlvs, learnedMacs],
  ...[dpctlShow, dpctlConntrack, zoneList],
].map(each => Object.assign(each, {finish}));
