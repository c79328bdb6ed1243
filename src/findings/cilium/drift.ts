// `drift` in Cilium's maps.

import type {MapDrift, MapExcuse, Resident, Source} from '../../analysis/check/cilium/map-drift.ts';
import {mapDriftOn} from '../../analysis/check/cilium/maps.ts';
import type {Connection} from '../../analysis/explain/connection.ts';
import {formatEndpoint} from '../../base/address.ts';
import {objectName} from '../../model/cluster.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {describeFrontend} from '../claims.ts';
import type {Claim} from '../definition.ts';
import {restartAgent} from './agent.ts';
import {identityName, rowName} from './names.ts';

const EXCUSES: Readonly<Record<MapExcuse, string>> = {
  label: 'a label gives it to another proxy',
  annotation: 'a service.cilium.io annotation leaves this address or node out',
  inactive: 'that slot is past those in use, which `cilium-dbg bpf lb list --frontends` would tell',
  mesh: 'the Service prefers the backends of another cluster',
  family: 'that family is turned off in Cilium',
  moment: 'the pod came, went or changed its labels between two of the dumps',
};

const nameOf = (source: Source): string =>
  'frontend' in source ? describeFrontend(source.frontend) : rowName(source.listed);
const placeOf = (source: Source) => ('frontend' in source ? source.frontend.service : source.listed).place;

function residentName(topology: Topology, {address, home, identity}: Resident): string {
  const pod = topology.podAt(address);
  return `${address} (${identity ? `${pod ? `pod ${objectName(pod)}` : 'a pod'} on` : 'node'} ${home})`;
}

function wordsOf(topology: Topology, drift: MapDrift): Pick<Claim, 'message' | 'evidence'> {
  const [lb, ipcache] = ['lb map', 'ipcache'].map(map => `The ${map} of ${drift.node}`);
  const identity = (id: number): string => identityName(topology.cluster, drift.node, id);
  const isListed = 'source' in drift && 'listed' in drift.source;
  const end = 'backend' in drift && formatEndpoint(drift.backend.address, drift.backend.port);
  switch (drift.kind) {
    case 'no-frontend':
      return {
        message: `${lb} lacks ${nameOf(drift.source)}${isListed ? ', which its agent lists' : ''}.`,
        evidence: [placeOf(drift.source), drift.map],
      };
    case 'stale-slot':
      return {
        message: `${lb} sends ${nameOf(drift.source)} to ${end}, which ${isListed ? 'its agent does not list' : 'is not an endpoint that it should use'}.`,
        evidence: [drift.slot.place, placeOf(drift.source)],
      };
    case 'no-slot':
      return {
        message: `${lb} never sends ${nameOf(drift.source)} to its ${isListed ? 'listed backend' : 'endpoint'} ${end}.`,
        evidence: [drift.row.place, drift.backend.place],
      };
    case 'no-backend':
      return {
        message: `${lb} has a slot of ${rowName(drift.row)} that names no existing backend, so the calls that draw it fail.`,
        evidence: [drift.slot.place],
      };
    case 'left-over':
      return {
        message: `${lb} still has ${rowName(drift.row)}, but ${drift.by === 'agent' ? 'its agent does not list it' : 'no Service has it'}.`,
        evidence: [drift.row.place],
      };
    case 'unknown-address': {
      const {resident, entry} = drift;
      return {
        message: `${ipcache} lacks ${residentName(topology, resident)}${entry ? `, so its policies take that address for ${identity(entry.identity)}` : ''}.`,
        evidence: [resident.place, entry?.place],
      };
    }
    case 'other-identity': {
      const {resident, entry} = drift;
      return {
        message: `${ipcache} gives ${residentName(topology, resident)} ${identity(entry.identity)}, but it has ${resident.identity ? identity(resident.identity) : "a node's"}.`,
        evidence: [entry.place, resident.place],
      };
    }
    case 'other-node': {
      const {resident, entry} = drift;
      const far = entry.tunnelEndpoint;
      return {
        message: `${ipcache} has ${residentName(topology, resident)} ${far ? `behind ${topology.ownerOf(far)} (${far})` : 'without a tunnel endpoint'}.`,
        evidence: [entry.place, resident.place],
      };
    }
    case 'gone':
      return {
        message: `${ipcache} still has ${drift.entry.prefix.address} with ${identity(drift.entry.identity)}, but ${drift.home} has no such endpoint.`,
        evidence: [drift.entry.place],
      };
  }
}

export function claimOfMap(topology: Topology, drift: MapDrift): Claim {
  const excuses = (drift.excuses ?? []).map(excuse => EXCUSES[excuse]);
  const restsOn = [excuses.length > 0 && {unless: `That is right only if ${excuses.join(', or if ')}.`}];
  return {node: drift.node, fix: restartAgent(drift.node), restsOn, ...wordsOf(topology, drift)};
}

const driftOnTheWay = ({topology, opening}: Connection): MapDrift[] =>
  [...new Set(opening.visits.map(({node}) => node))].flatMap(node => mapDriftOn(topology, node));

/** A slot that is out of date chose the server. No packet shows what a socket called. */
export function staleSlot(connection: Connection): Claim | undefined {
  const {topology, final, opening} = connection;
  const chooser = opening.visits.find(({changes}) => changes.some(({side}) => side === 'dst'));
  const node = (chooser ?? opening.visits[0])?.node;
  const found = (node ? mapDriftOn(topology, node) : []).find(
    each => each.kind === 'stale-slot' && each.backend.address === final.dst && each.backend.port === final.dport,
  );
  const claim = found && claimOfMap(topology, found);
  const direct = !chooser && {unless: 'The client may also have called that address itself.'};
  return claim && {...claim, restsOn: [...(claim.restsOn ?? []), direct]};
}

/** What is out of date about either end or the Service, in a node on the way. */
export function mapDriftBeside(connection: Connection): Claim | undefined {
  const {topology, summary, original, final} = connection;
  const called = topology.serviceAt(summary.protocol, original)?.service;
  const found = driftOnTheWay(connection).find(drift => {
    if ('source' in drift) return 'frontend' in drift.source && drift.source.frontend.service === called;
    if ('row' in drift) return drift.row.address === original.dst && drift.row.port === original.dport;
    return [final.src, final.dst].includes('resident' in drift ? drift.resident.address : drift.entry.prefix.address);
  });
  return found && claimOfMap(topology, found);
}
