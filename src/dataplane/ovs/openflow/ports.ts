import {memo} from '../../../base/maps.ts';
import {type FlowBridge, type FlowPort, isNamed, type PortId} from '../../../model/openflow/flow.ts';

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
