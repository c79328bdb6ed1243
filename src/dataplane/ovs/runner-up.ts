import type {Flow} from '../../model/openflow/flow.ts';
import {numberIn} from './openflow/packet.ts';
import type {Lookup} from './openflow/passage.ts';
import {portOf} from './openflow/ports.ts';
import {Search} from './openflow/search.ts';

/** The flow that the lookup would find without its own. Undefined if there is none, or it is not certain which. */
export function runnerUpOf({bridge, table, flow, packet}: Lookup): Flow | undefined {
  const rest = {...bridge, flows: bridge.flows.filter(each => each !== flow)};
  const port = portOf(bridge, numberIn(packet, 'in_port') ?? 0) ?? {};
  let isOpen = false;
  const holds = (): boolean => {
    isOpen = true;
    return false;
  };
  const found = new Search({holds}, {bridge: rest, entered: port}, table, packet).find();
  return isOpen || found.rival || found.clauses ? undefined : found.flow;
}
