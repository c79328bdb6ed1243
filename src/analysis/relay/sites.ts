// Where connections end and begin. A site is a node, or an address whose node is not known, as a pod's that is seen from outside.

import {type Address, formatEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {isLoopback} from '../../model/addresses.ts';
import {Facing} from '../../model/topology/topology.ts';
import type {Connection} from '../explain/connection.ts';
import type {Outline} from '../explain/outline.ts';

/** Connections of one outline. */
export type Batch = {
  readonly outline: Outline;
  readonly ids: number[];
  /** The socket that accepted them, and what their clients called. */
  readonly listener: string;
  readonly target: string;
  /** The nodes whose own sockets are seen to accept and to open them. */
  readonly acceptedAt: string | undefined;
  readonly openedAt: string | undefined;
  /** The accepting node translated them to a socket of its own. */
  readonly isRedirected: boolean;
};

export type Site = {readonly node: string | undefined; readonly fronts: Batch[]; readonly backs: Batch[]};

/** With TPROXY, what passes `lo` may bear another host's address. */
function nodeWith({topology}: Connection, address: Address, hop: Sighting, way: 'in' | 'out'): string | undefined {
  const {node, interface: name} = hop.point;
  if (name === 'lo' || isLoopback(address)) return node;
  return topology.ownerOf(address) ?? (hop.direction === way && !topology.homeOf(address) ? node : undefined);
}

/** What is first seen on a bridge, and leaves by a port, came down from the node. */
function nodeAbove({topology, request: [first, second], outline}: Connection): string | undefined {
  const descends = second?.direction === 'out' && topology.facing(first.point) === Facing.Bridge;
  return descends && !topology.homeOf(outline.original.src) ? first.point.node : undefined;
}

function batchOf(connection: Connection): Batch {
  const {outline, request, reply} = connection;
  const {original, final} = outline;
  const [first, last] = [request[0] ?? reply.at(-1), request.at(-1) ?? reply[0]];
  const [out, into] = request.length > 0 ? (['out', 'in'] as const) : (['in', 'out'] as const);
  const acceptedAt = last && nodeWith(connection, final.dst, last, into);
  const isMoved = original.dst !== final.dst || original.dport !== final.dport;
  const isMovedThere = (): boolean =>
    connection.opening.visits.some(
      ({node, changes}) => node === acceptedAt && changes.some(({side}) => side === 'dst'),
    );
  return {
    outline,
    ids: [],
    listener: formatEnd(final, 'dst'),
    target: formatEnd(original, 'dst'),
    acceptedAt,
    openedAt: first && (nodeWith(connection, original.src, first, out) ?? nodeAbove(connection)),
    isRedirected: !!acceptedAt && isMoved && isMovedThere(),
  };
}

export class Sites {
  private readonly batches = new Map<Outline, Batch>();

  add(connection: Connection): void {
    const {protocol, id} = connection.summary;
    if (protocol !== Proto.Tcp && protocol !== Proto.Udp) return;
    let batch = this.batches.get(connection.outline);
    if (!batch) {
      batch = batchOf(connection);
      this.batches.set(connection.outline, batch);
    }
    batch.ids.push(id);
  }

  /** Those that both accept and open connections. */
  relaying(): Site[] {
    const sites = new Map<string, Site>();
    const nodes = this.nodesByAddress();
    const at = (seenAt: string | undefined, address: Address): Site => {
      const node = seenAt ?? nodes.get(address);
      const site = sites.get(node ?? address) ?? {node, fronts: [], backs: []};
      sites.set(node ?? address, site);
      return site;
    };
    for (const batch of this.batches.values()) {
      at(batch.acceptedAt, batch.outline.final.dst).fronts.push(batch);
      at(batch.openedAt, batch.outline.original.src).backs.push(batch);
    }
    return [...sites.values()].filter(({fronts, backs}) => fronts.length > 0 && backs.length > 0);
  }

  /** Without dumps, one connection may show whose an address is, and the next not. */
  private nodesByAddress(): Map<Address, string | undefined> {
    const nodes = new Map<Address, string | undefined>();
    const claim = (address: Address, node: string | undefined): void => {
      if (node) nodes.set(address, !nodes.has(address) || nodes.get(address) === node ? node : undefined);
    };
    for (const {outline, acceptedAt, openedAt} of this.batches.values()) {
      if (acceptedAt === openedAt) continue;
      claim(outline.final.dst, acceptedAt);
      claim(outline.original.src, openedAt);
    }
    return nodes;
  }
}
