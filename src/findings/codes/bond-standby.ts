import {quoted} from '../advice/command.ts';
import {packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

export const bondStandby: Definition = {
  code: 'bond-standby',
  supersedes: ['rule-drop', 'forwarding-off', 'rp-filter', 'wrong-mac', 'wrong-vlan', 'no-neighbour'],

  ofFailure(failure, {topology, refusal}) {
    const {last, replay, fate} = failure;
    const {name: node, interfaces} = topology.stateOf(last.point.node);
    const {master = '', standby} = interfaces.get(last.point.interface) ?? {};
    // A switch may flood a frame to the active port as well.
    const cameByNoOther = replay.hops.every(
      ({point}) => point.node !== node || interfaces.get(point.interface)?.standby,
    );
    if (refusal || !standby || last.direction === 'out' || !cameByNoOther || interfaces.get(master)?.hearsAllPorts)
      return undefined;
    const isMissedAtBond = 'absent' in fate && fate.absent.interface === master;
    return {
      node,
      message: `The ${packetName(failure)} reached ${pointName(last)}, which is only a backup port of ${master}, so the kernel ignored it.`,
      restsOn: [
        isMissedAtBond
          ? {absence: fate.absent}
          : {unless: `The bond may have had another active port then; a capture on ${master} would tell.`},
      ],
      fix: `See that the switch and ${quoted(master)} agree on the mode: a switch that bundles these ports needs 802.3ad or a balancing mode on ${quoted(node)}, and active-backup needs plain ports.`,
      evidence: [standby],
    };
  },
};
