import {familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {pointLabel} from '../../capture/points.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {lostWhileEncrypted} from '../advice/ciphers.ts';
import {orOffload, packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

function carrierOf({tunnel, dst}: Sighting): string {
  if (tunnel?.dport) return `UDP port ${tunnel.dport}`;
  return `IP protocol ${tunnel?.kind !== 'ipip' ? Proto.Gre : familyOf(dst) === 6 ? Proto.Ipv6 : Proto.Ipip}`;
}

export const lostBetweenNodes: Definition = {
  code: 'lost-between-nodes',
  supersedes: ['unanswered'],

  ofFailure(failure, {topology}) {
    const {fate, last} = failure;
    if (fate.kind !== 'lost') return undefined;
    if (fate.encryption) return lostWhileEncrypted(failure, fate.encryption, fate.absent);
    const {tunnel} = last;
    const left = last.direction === 'out';
    return {
      node: null,
      tells: 'place',
      message: `The ${packetName(failure)} ${left ? 'left' : 'was last seen at'} ${pointName(last)}${tunnel ? ` in ${tunnel.kind} (${tunnel.src} → ${tunnel.dst}, ${carrierOf(last)})` : ''} and did not reach ${pointLabel(fate.absent)}.`,
      restsOn: [{absence: fate.absent}, !left && {unless: `No capture shows it leaving ${last.point.node}.`}],
      fix: tunnel
        ? `Allow ${carrierOf(last)} from ${tunnel.src} to ${tunnel.dst} in every firewall and security group between the nodes.${orOffload(topology, failure)}`
        : 'Look at the firewalls and routes between the nodes. A cloud network also drops packets with pod addresses unless its source and destination check is off, which lets the node send from any address.',
    };
  },
};
