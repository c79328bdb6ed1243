import {FAMILIES, familyOf} from '../../base/address.ts';
import {forwardingBar} from '../../model/devices.ts';
import {podsOn} from '../../model/topology/pod-network.ts';
import {forward, forwardAll, turnsBack} from '../advice/settings.ts';
import {foundOnTheWay} from '../bearing.ts';
import type {Definition} from '../definition.ts';

export const forwardingOff: Definition = {
  code: 'forwarding-off',
  supersedes: ['missing-route'],
  drops: {
    'forwarding-off': {
      clause: ({setting}) => `it is for another host, and ${setting.name} is 0`,
      fix: ({walk, state, drop, topology}) =>
        forward(walk, state, drop.setting.name, podsOn(topology.cluster, state, 4).length > 0),
      restsOn: ({walk, state}) =>
        turnsBack(walk, state) && {unless: 'The node may be meant to have that address, and not to forward.'},
    },
  },

  besideFault: connection =>
    connection.outcome === 'lost' &&
    foundOnTheWay(forwardingOff, connection).find(({node, evidence = []}) => {
      const isPassedOn = connection.opening.visits.some(
        visit => visit.node === node && visit.walk.ending.kind !== 'delivered',
      );
      const {sysctls} = connection.topology.stateOf(node ?? '');
      const family = `net.ipv${familyOf(connection.original.dst)}.`;
      return isPassedOn && [...sysctls].some(([name, {place}]) => name.startsWith(family) && evidence.includes(place));
    }),

  *inState({cluster, skip}) {
    for (const node of cluster.nodes.values()) {
      if (node.sysctls.size === 0) skip('settings', node);
      for (const family of FAMILIES) {
        const bar = podsOn(cluster, node, family).length > 0 ? forwardingBar(node, family) : undefined;
        if (!bar) continue;
        const message = `${bar.name} is 0 on ${node.name}, so nothing from elsewhere reaches its pods, and they reach nothing else.`;
        yield {node: node.name, message, fix: forwardAll(node, family), evidence: [bar.place]};
      }
    }
  },
};
