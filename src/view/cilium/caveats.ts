// What happened on a node with Cilium, or would, and is in no capture.

import {dropsIn} from '../../analysis/explain/cilium-events.ts';
import {groupBy} from '../../base/maps.ts';
import {formatPlace} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import {NONE, type Traffic} from '../../correlate/traffic.ts';
import {rowAddress, serviceOfRow} from '../../findings/cilium/names.ts';
import {eventEnds, isRoutine, witnessName} from '../../findings/cilium/witness.ts';
import {modeOf} from '../../model/cilium/mode.ts';

/** Socket load balancing fails a call to a Service without a backend, and neither a capture nor the monitor sees it. */
function refusedCalls({topology, points}: Traffic): string[] {
  const nodes = [...new Set(points.map(({node}) => node))];
  const refused = nodes.flatMap(node => {
    const {cilium} = topology.stateOf(node);
    const reach = cilium && modeOf(cilium).socketLb?.value;
    const names = (cilium?.lb?.whole && reach && reach !== 'off' ? cilium.lb.all : [])
      .filter(
        ({slots, port, flags}) =>
          slots.length === 0 && port > 0 && flags.includes('ClusterIP') && !flags.includes('l7-load-balancer'),
      )
      .map(row => [serviceOfRow(topology, row, row.protocol), rowAddress(row)])
      .map(([name, address]) => (name ? `${name} (${address})` : `${address}`));
    const who = reach === 'host' ? "a node's own call" : 'a call';
    return names.length > 0 ? {node, text: `${who} to ${listOf([...new Set(names)].sort(), 3)}`} : [];
  });
  const alike = [...groupBy(refused, ({text}) => text).values()].slice(0, 2);
  return alike.map(
    group =>
      `${group[0].text} would fail on ${listOf(group.map(({node}) => node))} for want of a backend, and leave no packet`,
  );
}

/** By the client's port, which NAT mostly keeps. */
function uncapturedDrops(traffic: Traffic): string[] {
  const drops = dropsIn(traffic.topology).filter(({event}) => !isRoutine(event) && event.src.port !== undefined);
  if (drops.length === 0) return [];
  const captured = new Set<number | null | undefined>();
  for (const {client, server} of traffic.summaries) {
    for (const {sport} of traffic.hops(client.first)) captured.add(sport);
    if (client.first === NONE) captured.add(traffic.hops(server.first)[0]?.dport);
  }
  const strays = drops.filter(({event: {src, dst}}) => !captured.has(src.port) && !captured.has(dst.port));
  if (strays.length === 0) return [];
  const [{node, event}] = strays;
  return [
    `${witnessName(event)} on ${node} shows drops of packets that are in no capture, such as ${eventEnds(event)} (${event.detail}, ${formatPlace(event.place)}); \`hopline check\` lists the reasons`,
  ];
}

export const unseenByCaptures = (traffic: Traffic): string[] => [...refusedCalls(traffic), ...uncapturedDrops(traffic)];
