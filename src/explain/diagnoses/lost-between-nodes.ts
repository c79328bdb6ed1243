import {pointLabel} from '../../capture/points.ts';
import {type Cause, fault, ifRunning, packetName, pointName} from './diagnosis.ts';

export const lostBetweenNodes: Cause = failure => {
  const {fate, last} = failure;
  if (fate.kind !== 'lost') return undefined;
  const {tunnel} = last;
  const carrier =
    tunnel && (tunnel.dport === null ? `IP protocol ${tunnel.kind === 'ipip' ? 4 : 47}` : `UDP port ${tunnel.dport}`);
  const left = last.direction === 'out';
  return fault('lost-between-nodes', left ? fate.absent.certainty : 'likely', null, {
    message: `The ${packetName(failure)} ${left ? 'left' : 'was last seen at'} ${pointName(last)}${tunnel ? ` in ${tunnel.kind} (${tunnel.src} → ${tunnel.dst}, ${carrier})` : ''} and did not reach ${pointLabel(fate.absent)}.${ifRunning(fate.absent)}`,
    fix: tunnel
      ? `Allow ${carrier} from ${tunnel.src} to ${tunnel.dst} in every firewall and security group between the nodes.`
      : `Look at the firewalls between the nodes. A cloud network also drops packets with pod addresses unless its source and destination check is off.`,
  });
};
