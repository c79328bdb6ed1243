import {wrongMacsIn} from '../../analysis/check/neighbour-macs.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import {impliesPrograms, tunnelOf} from '../../model/devices.ts';
import type {Neighbour} from '../../model/node.ts';
import {Facing} from '../../model/topology/topology.ts';
import {Flag} from '../../packet/row.ts';
import {on, quoted, restartPlugin, sh} from '../advice/command.ts';
import {foundOnTheWay} from '../bearing.ts';
import {packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

const GROUP_OR_NONE = /^.[13579bdf]|^00:00:00:00:00:00/;

function forgetNeighbour(node: string, entry: Neighbour | undefined): string {
  if (!entry?.device) return `Look for the old MAC in ${sh`ip neigh`} on ${quoted(node)}, and delete that entry.`;
  const lasting = entry.state === 'PERMANENT' ? ' The entry is permanent, so also correct whatever adds it.' : '';
  return `${on(node, sh`ip neigh del ${entry.address} dev ${entry.device}`)} It then asks for the MAC again.${lasting}`;
}

export const wrongMac: Definition = {
  code: 'wrong-mac',
  supersedes: ['bad-checksum'],
  drops: {
    'wrong-mac': {
      clause: ({addressed, device, mac}) => `it is addressed to the MAC ${addressed}, but ${device} has ${mac}`,
      fix: ({walk}) => `${restartPlugin(walk.node)} If the sender keeps the old MAC, do the same there.`,
    },
  },

  ofFailure(failure, {topology, traffic, refusal}) {
    const {last, replay} = failure;
    const {node, mixed} = last.point;
    const device = topology.stateOf(node).interfaces.get(last.point.interface);
    const cameFromNetwork =
      last.direction !== 'out' && !last.tunnel && !mixed && topology.facing(last.point) === Facing.Network;
    const sender = replay.visits.findLast(visit => visit.node !== node && visit.hops.length > 0)?.node;
    const wrapped = replay.hops.filter(hop => hop.tunnel);
    const {ending} = failure.fate.visit.walk;
    // A port takes frames for any MAC, and so do the parent of a macvlan and a device that a program steers.
    const isParent = ending.kind === 'sent' && ending.handover?.as === 'child';
    const isSteered = impliesPrograms(last.point.interface) || failure.fate.opaque.length > 0;
    const takesAny = device?.master !== undefined || isParent || isSteered;
    if (refusal || !cameFromNetwork || takesAny || (!sender && wrapped.length === 0)) return undefined;
    const addressed = [last, ...wrapped].map(hop => traffic.detail(hop).dstMac).find(Boolean);
    const differs = device?.mac && addressed && addressed !== device.mac && !GROUP_OR_NONE.test(addressed);
    if (!differs && !(last.flags & Flag.OtherHost)) return undefined;
    const entries = (sender && topology.stateOf(sender).neighbours) || [];
    // A capture on all interfaces shows no destination MAC.
    const isForDevice = ({address, mac}: Neighbour): boolean =>
      !!mac && !!device?.mac && mac !== device.mac && device.addresses.some(({prefix}) => prefix.address === address);
    const stale = entries.find(entry => (addressed ? entry.mac === addressed : isForDevice(entry)));
    const isPlugins = wrapped.length > 0 || !!tunnelOf(topology.stateOf(node), last.point.interface);
    return {
      node,
      message: `The ${packetName(failure)} reached ${pointName(last)} addressed to ${addressed ?? stale?.mac ?? "another device's MAC"}, but that device has ${device?.mac ?? 'a different one'}, so the kernel ignored it.${stale ? ` The neighbour entry for ${stale.address} on ${sender} is out of date.` : ''}`,
      fix:
        isPlugins || !sender
          ? `${restartPlugin(node)} It then announces its MAC again. If the MAC changes by itself, set MACAddressPolicy=none for the device in systemd.`
          : forgetNeighbour(sender, stale),
      evidence: [stale?.place, device?.place],
    };
  },

  besideFault: connection =>
    foundOnTheWay(wrongMac, connection).find(({evidence = []}) =>
      connection.opening.visits.some(({node, walk}) =>
        connection.topology
          .stateOf(node)
          .neighbours?.some(
            ({address, place}) =>
              place === evidence[0] && stepsOf(walk, 'route').some(({via = walk.header.dst}) => via === address),
          ),
      ),
    ),

  inState: ({cluster}) =>
    wrongMacsIn(cluster).map(({node, entry, owner}) => {
      const isMerged = owner.node === node.name;
      const has = owner.device
        ? `${owner.device}${isMerged ? '' : ` on ${owner.node}`}, which has that address, has ${owner.mac}`
        : `the annotation of the Node ${owner.node} says ${owner.mac}`;
      const unless = isMerged
        ? 'No node has such an entry for itself, so the two dumps are taken to be of different nodes.'
        : 'That holds if both were saved at one time.';
      return {
        node: node.name,
        message: `${isMerged ? 'A node' : node.name} sends packets for ${entry.address} to the MAC ${entry.mac}, by a permanent neighbour entry, but ${has}.`,
        restsOn: [{unless}],
        fix:
          tunnelOf(node, entry.device) && !isMerged
            ? restartPlugin(node.name)
            : 'Renew the entry where it stands. If a network plugin wrote it, restart its agent there; until that is back, pods may not start on that node.',
        evidence: [entry.place, owner.place],
      };
    }),
};
