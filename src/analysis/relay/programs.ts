// Whose sockets the legs are, by `ss -p`.

import {groupBy, memo} from '../../base/maps.ts';
import type {NodeState, Socket} from '../../model/node.ts';
import type {Leg} from './leg.ts';

/** By the names that the kernel keeps, which have 15 characters at most. */
const RELAYING =
  /^(?:nginx|openresty|haproxy|envoy|traefik|caddy|varnishd|cache-main|squid|socat|stunnel\d?|ztunnel|dockerd|rootless(?:port|kit)|slirp4netns|pasta|systemd-socket-)|proxy/;

export const isProxy = (program: string | undefined): boolean => RELAYING.test(program ?? '');

const ownedByPort = memo(({sockets = []}: NodeState) =>
  groupBy(
    sockets.filter(({process}) => process),
    ({local}) => local.port,
  ),
);

function ownerAmong(node: NodeState, {summary}: Leg, port: number | null, fits: (socket: Socket) => boolean) {
  const sockets = ownedByPort(node).get(port) ?? [];
  const own = sockets.filter(socket => (socket.protocol ?? summary.protocol) === summary.protocol && fits(socket));
  return own.every(({process}) => process === own[0].process) ? own[0]?.process : undefined;
}

export function acceptorOf(node: NodeState, front: Leg): string | undefined {
  const {dst, dport} = front.batch.outline.final;
  return ownerAmong(node, front, dport, ({local}) => [dst, '0.0.0.0', '::', '*'].includes(local.address));
}

/** Known only if the connection was still open when the sockets were listed. */
export function openerOf(node: NodeState, back: Leg, port: number | null): string | undefined {
  const {src, dst, dport} = back.batch.outline.original;
  return ownerAmong(
    node,
    back,
    port,
    ({local, peer}) => local.address === src && peer.address === dst && peer.port === dport,
  );
}
