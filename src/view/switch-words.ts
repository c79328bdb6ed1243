// What a walk through Open vSwitch takes for granted, in words.

import {groupBy} from '../base/maps.ts';
import {formatPlace, type Place} from '../base/problem.ts';
import {listOf} from '../base/words.ts';
import type {SwitchPremises} from '../dataplane/ovs/facts.ts';
import type {Cluster} from '../model/cluster.ts';
import {briefly} from '../model/openflow/brief.ts';
import type {BridgeClue} from '../model/ovs.ts';

type Sentences = {
  readonly [About in keyof SwitchPremises]: (premise: SwitchPremises[About], node: string, not: '' | 'not ') => string;
};

const CLUES: Readonly<Record<BridgeClue, string>> = {
  command: 'the command',
  file: "the file's name",
  ports: 'the ports that they use',
  elimination: 'elimination',
};

/** No flow dump names its bridge. One sentence for each way in which that was told. */
export function bridgeSentences({nodes}: Cluster): string[] {
  const bridges = [...nodes.values()].flatMap(({ovs, collected}) =>
    collected ? [] : [...(ovs?.bridges.values() ?? [])],
  );
  return [...groupBy(bridges, ({flowDump}) => flowDump?.clue)].flatMap(([clue, alike]) =>
    clue
      ? `the flows of ${listOf([...new Set(alike.map(({name}) => name))])} are given to their bridge by ${CLUES[clue]}`
      : [],
  );
}

function lackOf({lack, bridge = 'BRIDGE', port}: SwitchPremises['switch-lacks']): readonly [string, string] {
  const lacks = {
    flows: [`the flows of ${bridge}`, `\`ovs-ofctl dump-flows ${bridge}\``],
    groups: [`the groups of ${bridge}`, `\`ovs-ofctl dump-groups ${bridge}\``],
    ports: [port ? `the port ${port} of ${bridge}` : `the ports of ${bridge}`, `\`ovs-ofctl show ${bridge}\``],
    port: [`what kind of port ${port} is`, '`ovs-vsctl show`'],
    peer: [`where the patch port ${port} leads`, '`ovs-vsctl show`'],
    tunnel: [`where the tunnel port ${port} leads`, '`ovs-vsctl show`'],
    'tunnel-header': ['the tunnel header that the packet came with', 'a capture on the uplink'],
    frame: [`the MACs or VLAN of the frame at ${port}`, 'a capture there, or `ovs-vsctl list interface`,'],
    entries: ['what conntrack holds of the connection', 'a capture of its first packet'],
    'way-in': ['the port by which the packet comes in', 'a capture there, or `ovs-vsctl list interface`,'],
  } as const;
  return lacks[lack];
}

const DOUBTS: Readonly<Record<SwitchPremises['flow-doubt']['doubt'], string>> = {
  action: 'is not modelled, and is taken to change nothing',
  meter: 'is taken to let the packet pass',
  learn: 'is taken to add no flow that the dump lacks',
  table: 'leads to a table that had to be guessed; saving both flows and groups with `--no-names` would tell',
  overlap: 'is taken to win over another flow of the same priority',
};

const cited = (place?: Place): string => (place ? ` (${formatPlace(place)})` : '');

export const SWITCH_SENTENCES: Sentences = {
  'switch-lacks'(premise, node) {
    if (premise.lack === 'frame' && premise.address)
      return `No port or flow on ${node} has the MAC of ${premise.address}, so nobody may have that address; the packet is not followed further.`;
    const [what, source] = lackOf(premise);
    return `Nothing shows ${what} on ${node}, so Open vSwitch may drop, rewrite or divert the packet; ${source} would tell.`;
  },
  'some-flows': ({bridge, place, table}, node) =>
    `${place.file} ${table === undefined ? 'shows only some flows' : `shows nothing of table ${table}`} of ${bridge} on ${node}, and no other flow is taken to match.`,
  'bridge-of-flows': ({bridge, place, clue}) =>
    `The flows in ${place.file} are taken to be those of ${bridge}, by ${CLUES[clue]}.`,
  'flow-matches': ({place, text}, _, not) =>
    `\`${text}\` at ${formatPlace(place)} is taken ${not}to match: nothing shows what it tests.`,
  'flow-doubt': ({place, doubt, text, rival}) =>
    `\`${briefly(text)}\`${place ? ` at ${formatPlace(place)}` : ''} ${DOUBTS[doubt]}${rival ? ` (${formatPlace(rival)})` : ''}.`,
  'usual-gateway': ({address}) => `The frame is taken to be addressed to ${address}, as the sender's gateway.`,
  'one-copy': ({bridge, port}, node) =>
    `${bridge} on ${node} sends copies by several ports, and the one by ${port} is taken to count.`,
  'left-to-controller': ({place, resolves}, node) =>
    resolves
      ? `No flow on ${node} has the next hop's MAC. The controller is asked for it${cited(place)}, and is taken to send the packet on.`
      : `A flow on ${node}${cited(place)} gives the packet to the controller, and no dump tells what that does with it.`,
  'userspace-tunnel': ({bridge}, node) =>
    `${bridge} on ${node} has a userspace datapath, whose tunnel packets are taken to go the way of the kernel's.`,
  'flows-answer': ({place}, node) => `The flows of ${node} answer the packet themselves${cited(place)}.`,
};
