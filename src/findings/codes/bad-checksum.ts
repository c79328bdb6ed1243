import {exitOf, tunnelEntry} from '../../analysis/explain/sender.ts';
import {familyOf} from '../../base/address.ts';
import {turnOffOffload} from '../advice/devices.ts';
import {countOf, packetName, pointName} from '../claims.ts';
import type {Definition} from '../definition.ts';

const ON_NIC =
  ' If that does not help, turn off tx-udp_tnl-segmentation and tx-udp_tnl-csum-segmentation on its NIC, and last its tx checksumming.';

/** A sender's capture shows checksums before the device fills them in, so only a receiver's counts. */
/** The codes that are nothing but a way for a walk to end. */
const PLAIN_DROPS =
  `rule-drop no-endpoints chain-loop forwarding-off switched-off rp-filter martian ttl-exceeded too-big
  link-down bridge-port hairpin-off no-tunnel-peer masquerade-moved tproxy-forwarded`.split(/\s+/);

export const badChecksum: Definition = {
  code: 'bad-checksum',
  supersedes: ['mtu-black-hole', 'wrong-node-name', ...PLAIN_DROPS],

  ofFailure(failure, {topology, traffic, refusal}) {
    const {last, replay, fate} = failure;
    const {node} = last.point;
    const received = replay.hops.findLast(
      hop => hop.direction === 'in' && hop.point.node !== replay.hops[0].point.node,
    );
    if (refusal || !received || fate.kind === 'dropped' || received.point.node !== node) return undefined;
    const {checksum, outerChecksum} = traffic.detail(received);
    const tunnel = received === last ? received.tunnel : null;
    // Between guests of one host an unfinished checksum is usual and harmless, so it takes the node's count as well.
    const isUnfinished = tunnel && outerChecksum === 'offloaded' && fate.kind === 'vanished';
    const counter = isUnfinished
      ? countOf(topology, node, familyOf(tunnel.dst) === 6 ? 'Udp6InCsumErrors' : 'UdpInCsumErrors')
      : undefined;
    const isOuter = tunnel && (outerChecksum === 'wrong' || counter);
    if (!isOuter && !(checksum === 'wrong' && fate.kind === 'arrived')) return undefined;
    const exit = tunnelEntry(topology, replay) ?? exitOf(replay.visits[0]);
    const damage = `${counter ? 'an unfinished' : 'a wrong'} ${isOuter ? `UDP checksum in its ${tunnel.kind} header` : 'checksum'}`;
    return {
      node,
      message: `The ${packetName(failure)} arrived at ${pointName(received)} with ${damage} and went no further. Checksum offload on ${exit.node ?? 'the sender'}, or a device on the way, damaged it.`,
      restsOn: [
        fate.kind === 'vanished'
          ? {absence: fate.absent}
          : {unless: 'No capture shows whether the receiver took it all the same.'},
        counter && {unless: `${node} has counted ${counter.value} bad UDP checksums, which need not be this packet's.`},
      ],
      fix: turnOffOffload(exit.node, exit.device) + (received.tunnel ? ON_NIC : ''),
      evidence: [topology.stateOf(node).kernelLog.find(({kind}) => kind === 'bad-checksum')?.place, counter?.place],
    };
  },
};
