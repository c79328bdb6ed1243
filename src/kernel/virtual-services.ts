import {formatEndpoint} from '../base/address.ts';
import {groupBy} from '../base/group-by.ts';
import {memo} from '../base/memo.ts';
import type {NodeState, VirtualService} from '../state/node.ts';
import type {Run} from './run.ts';

const keyOf = (protocol: number, address: string, port: number | null): string => `${protocol} ${address} ${port}`;
const NAMED = '?';

const tableOf = memo((node: NodeState) =>
  groupBy(node.ipvs ?? [], ({firewallMark, protocol, named, address, port}) =>
    firewallMark === undefined ? keyOf(protocol, named ? NAMED : address, port) : firewallMark,
  ),
);

/** The kernel's order: by firewall mark, by address and port, by address alone. */
export function findService({node, header, mark}: Run): VirtualService | undefined {
  if (!node.ipvs?.length) return undefined;
  const table = tableOf(node);
  const {protocol, dst, dport} = header;
  return (table.get(mark) ?? table.get(keyOf(protocol, dst, dport)) ?? table.get(keyOf(protocol, dst, 0)))?.[0];
}

/** The services on the packet's port that `ipvsadm` printed by a name in place of an address. */
export const namedServices = ({node, header}: Run): VirtualService[] =>
  tableOf(node).get(keyOf(header.protocol, NAMED, header.dport)) ?? [];

export const serviceLabel = ({firewallMark, address, port}: VirtualService): string =>
  firewallMark === undefined ? formatEndpoint(address, port) : `fwmark ${firewallMark}`;
