// Tells which bridge a dump is of.

import {basename} from 'node:path';
import {type BridgeClue, type Ovs, type OvsBridge, portNamed} from '../../model/ovs.ts';
import type {Listing} from './listings.ts';

export type Told = {readonly name: string; readonly clue: BridgeClue};

const VERB = /(?:dump-(?:flows|groups|tlv-map|ports-desc)|show)/.source;
/** `ovs-ofctl_dump-flows_br-int`, `node1-flows-br0`, `br-ex.flows` */
const AFTER_VERB = new RegExp(`ofctl.*${VERB}[-_ ]([A-Za-z][\\w-]{0,14})(?:\\.\\w+)?$`);
const USUAL = /(?<![A-Za-z\d])(?:br(?:eth)?\d+|br[-_](?:int|ex|tun|phys|provider|vlan|local)|ovs-?br\d*)(?![A-Za-z\d])/;

/** What follows the verb, without options: the bridge, and then whatever selects flows. */
export function operandsOf({command}: Listing): string[] {
  const [, rest = ''] = new RegExp(`${VERB} ([^|>]*)`).exec(command) ?? [];
  return rest
    .replace(/(?:^| )(?:-[OFt]|--protocols|--timeout) \S+|(?:^| )-\S+/g, '')
    .split(' ')
    .filter(Boolean);
}

const plain = (name: string): string => `-${name.replace(/[^A-Za-z\d]+/g, '-')}-`;

/** The longest of the known bridges that stands in the text as whole words. */
const knownIn = ({bridges}: Ovs, text: string): string | undefined =>
  [...bridges.keys()].filter(name => plain(text).includes(plain(name))).sort((a, b) => b.length - a.length)[0];

export function byName(ovs: Ovs, listing: Listing): Told | undefined {
  const operands = operandsOf(listing);
  // An sos report has a `_` for each space, also in a name.
  const typed = ovs.bridges.has(operands.join('_')) ? operands.join('_') : operands[0];
  if (typed && !/^(?:\$|p?(?:tcp|ssl):)/.test(typed))
    return {name: basename(typed).replace(/\.mgmt$/, ''), clue: 'command'};
  const file = basename(listing.place.file);
  const name = knownIn(ovs, file) ?? USUAL.exec(file)?.[0].replace('_', '-');
  const named = name ?? (ovs.bridges.size === 0 ? AFTER_VERB.exec(file)?.[1] : undefined);
  return named === undefined ? undefined : {name: named, clue: 'file'};
}

const PORT = /\b(?:in_port=|output:)("[^"]+"|[^\s,")[]+)(?![\w[])/g;

/** The numbers and names of the ports that flows or buckets use. */
export function portsUsed({lines}: Listing): string[] {
  const used = new Set(lines.flatMap(({text}) => [...text.matchAll(PORT)].map(([, port]) => port)));
  return [...used].filter(port => !/^(?:[A-Z_]+\d*$|(?:NXM|OXM)_|reg\d+$|6553\d$)/.test(port));
}

const sole = (bridges: readonly OvsBridge[], clue: BridgeClue): Told | undefined =>
  bridges.length === 1 ? {name: bridges[0].name, clue} : undefined;

/** `isFree` tells the bridges of which no other dump shows the same. */
export function byContent(ovs: Ovs, used: readonly string[], isFree: (bridge: OvsBridge) => boolean): Told | undefined {
  const bridges = [...ovs.bridges.values()];
  const fitting = bridges.filter(bridge => used.every(port => portNamed(bridge, port.replaceAll('"', ''))));
  if (bridges.length === 1) return sole(bridges, fitting.length > 0 && used.length > 0 ? 'ports' : 'elimination');
  return (used.length > 0 ? sole(fitting, 'ports') : undefined) ?? sole(fitting.filter(isFree), 'elimination');
}
