// Of all that a passage does with a packet and its copies: the one way that the walk follows.

import type {NodeState} from '../../model/node.ts';
import type {OvsPort} from '../../model/ovs.ts';
import {facesGuest, stationAt, stationsOf} from '../../model/ovs-ports.ts';
import {macIn} from './normal.ts';
import {endsIn} from './openflow/packet.ts';
import type {FlowEvent, Lookup, Passage} from './openflow/passage.ts';

export type End = FlowEvent<'output' | 'patch' | 'controller' | 'drop'>;

/** The lookup and all whose actions led to it, the last first. */
export function wayTo(lookup: Lookup): Lookup[] {
  const way: Lookup[] = [];
  for (let at: Lookup | undefined = lookup; at; at = at.caller) way.push(at);
  return way;
}

/** Lower is better: a copy for its addressee, one that may reach it, one for the controller, one that is only overheard. */
function rankOf(node: NodeState, end: End): number {
  if (end.kind === 'drop') return 6;
  if (end.kind === 'controller') return 4;
  const port = end.port as OvsPort;
  const [station, mac] = [stationsOf(node).get(port.name), macIn(end.packet, 'eth_dst')];
  if (station && station === stationAt(node, endsIn(end.packet).dst)) return 0;
  if (station?.mac && mac) return station.mac === mac ? 1 : 5;
  return end.kind === 'output' && end.via && (station || facesGuest(node, port.name)) ? 3 : 2;
}

export const isAddressed = (node: NodeState, end: End): boolean => rankOf(node, end) <= 1;

/** `rivals` are the copies by other ports that are as likely to be the one that counts. */
export function endOf(node: NodeState, {events}: Passage): {end: End; rivals: End[]} {
  const ends = events.filter((event): event is End => {
    if (event.kind === 'patch') return !node.ovs?.bridges.get(event.to.name)?.flowDump;
    if (event.kind === 'controller') return !event.action.pause && event.reply?.kind !== 'other';
    return event.kind === 'output' || event.kind === 'drop';
  });
  // What is flooded to a bridge that no dump shows comes after what is known.
  const rank = (each: End): number => rankOf(node, each) + (each.kind === 'patch' ? 0.5 : 0);
  const [end, ...others] = ends.sort((a, b) => rank(a) - rank(b));
  const nameOf = (each: End): unknown => 'port' in each && ((each.port as OvsPort).bond ?? each.port);
  return {end, rivals: others.filter(each => rank(each) === rank(end) && nameOf(each) !== nameOf(end))};
}
