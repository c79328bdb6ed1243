import {type Cause, fault, packetName, pointName} from './diagnosis.ts';

/** A sender's capture shows checksums before the device fills them in, so only a receiver's counts. */
export const badChecksum: Cause = (failure, {site, refusal}) => {
  const {last, replay, fate} = failure;
  const received = replay.hops.findLast(hop => hop.direction === 'in' && hop.point.node !== replay.hops[0].point.node);
  if (refusal || !received || fate.kind === 'dropped' || received.point.node !== last.point.node) return undefined;
  const {checksum, outerChecksum} = site.detail(received);
  const outer = outerChecksum === 'wrong' && received === last;
  if (!outer && !(checksum === 'wrong' && fate.kind === 'arrived')) return undefined;
  const sender = replay.hops[0].point.node;
  const device = replay.hops.findLast(hop => hop.point.node === sender && !hop.tunnel)?.point.interface ?? 'DEVICE';
  return fault('bad-checksum', fate.kind === 'vanished' ? 'shown' : 'likely', last.point.node, {
    message: `The ${packetName(failure)} arrived at ${pointName(received)} with a wrong ${outer ? `UDP checksum in its ${received.tunnel?.kind} header` : 'checksum'} and went no further. Checksum offload on ${sender}, or a device on the way, damaged it.`,
    fix: `On ${sender}: ethtool -K ${device} tx-checksum-ip-generic off. If that does not help, turn off tx-udp_tnl-segmentation and tx-udp_tnl-csum-segmentation on its NIC.`,
    evidence: site.layout
      .stateOf(last.point.node)
      .kernelLog.filter(({kind}) => kind === 'bad-checksum')
      .slice(0, 1)
      .map(({place}) => place),
  });
};
