import {memo} from '../../../base/maps.ts';
import {type Bits, type FlowBridge, type FlowPort, isNamed, PORTS, type PortId} from '../../../model/openflow/flow.ts';

const portsById = memo((ports: readonly FlowPort[]) => {
  const byId = new Map<PortId | undefined, FlowPort>();
  for (const port of ports) byId.set(port.number, port).set(port.name, port);
  return byId;
});

export const portOf = ({ports}: FlowBridge, id: PortId): FlowPort | undefined =>
  portsById(ports).get(id) ?? (typeof id === 'string' ? ports.find(port => isNamed(port, id)) : undefined);

export const samePort = (a: FlowPort, b: FlowPort): boolean =>
  a === b || (a.number !== undefined && a.number === b.number) || (a.name !== undefined && a.name === b.name);

/** The other end of a patch port. */
export function peerOf(
  bridges: readonly FlowBridge[],
  {peer}: FlowPort,
): {bridge: FlowBridge; port: FlowPort} | undefined {
  for (const bridge of peer === undefined ? [] : bridges) {
    const port = portsById(bridge.ports).get(peer);
    if (port) return {bridge, port};
  }
  return undefined;
}

/** A port's number as a packet holds it: not known, for a name that no dump gives a number. */
export function portBits(bridge: FlowBridge, id: PortId): Bits {
  const number = typeof id === 'number' ? id : portOf(bridge, id)?.number;
  return number === undefined ? {value: 0n, mask: 0xffffn} : {value: BigInt(number), mask: 0n};
}

/** Where an output to one port goes, or why it does not. A port that the dumps may have left out is made up. */
export function outputPort(bridge: FlowBridge, id: PortId, from: FlowPort): FlowPort | 'same-port' | 'no-port' {
  const port =
    id === PORTS.IN_PORT ? from : (portOf(bridge, id) ?? (typeof id === 'number' ? {number: id} : {name: id}));
  if (id !== PORTS.IN_PORT && samePort(port, from)) return 'same-port';
  const {ports, hasUnlistedPorts} = bridge;
  const {number} = port;
  if (number === undefined || number === PORTS.LOCAL || ports.includes(port)) return port;
  const areAllListed = ports.length > 0 && !hasUnlistedPorts && ports.every(each => each.number !== undefined);
  return areAllListed || number === 0 || number >= PORTS.UNSET ? 'no-port' : port;
}
