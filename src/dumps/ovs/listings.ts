// Most of Open vSwitch's dumps make sense only beside the others, so their lines are kept until all have been seen.

import {memo} from '../../base/maps.ts';
import type {Place} from '../../base/problem.ts';
import type {NodeState} from '../../model/node.ts';
import type {Ovs, OvsBridge, OvsPort} from '../../model/ovs.ts';
import type {Dialect, Source} from '../dialect.ts';

export type Line = {readonly text: string; readonly place: Place};

export type Listing = Pick<Source, 'command' | 'partial' | 'place'> & {
  readonly kind: 'records' | 'ports' | 'flows' | 'groups' | 'tlvs' | 'macs';
  readonly lines: Line[];
  /** A line of it could not be read. */
  isDamaged?: boolean;
};

export const listingsOf = memo((_node: NodeState): Listing[] => []);

/** Keeps the lines that are `data`, and passes over the `rest` of what the tool prints. */
export const keeping = (
  kind: Listing['kind'],
  data: RegExp,
  rest: RegExp,
): Pick<Dialect, 'isNamedByFile' | 'open' | 'doubt'> => ({
  isNamedByFile: true,
  open(node, {command, partial, place: start}) {
    const lines: Line[] = [];
    listingsOf(node).push({kind, command, partial, place: start, lines});
    return (text, place) => (data.test(text) ? lines.push({text, place}) > 0 : rest.test(text));
  },
  doubt(node) {
    const listings = listingsOf(node);
    listings[listings.length - 1].isDamaged = true;
  },
});

export function ovsOf(node: NodeState): Ovs {
  node.ovs ??= {bridges: new Map(), ports: new Map(), zones: new Map()};
  return node.ovs;
}

export function bridgeOf({bridges}: Ovs, name: string, place: Place): OvsBridge {
  const bridge = bridges.get(name) ?? {name, place, ports: [], flows: [], groups: new Map()};
  bridges.set(name, bridge);
  return bridge;
}

export function portOf({ports}: Ovs, name: string, place: Place, bridge?: OvsBridge): OvsPort {
  const port = ports.get(name) ?? {name, place};
  ports.set(name, port);
  if (bridge && !port.bridge) {
    port.bridge = bridge.name;
    bridge.ports.push(port);
  }
  return port;
}

export const ovsCommand = (tool: string, verbs: string): RegExp =>
  new RegExp(String.raw`^ovs-(?:${tool}) (?:\S+ )*?(?:${verbs})(?: |$)`);
