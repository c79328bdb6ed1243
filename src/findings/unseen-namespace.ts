// Words for a walk that ends where another namespace of the host takes over, of which there is no dump.

import type {Walk} from '../dataplane/walk.ts';

/** Where the packet goes on to. Undefined for any other walk. */
export function unseenEnd({node, ending}: Walk): string | undefined {
  if (ending.kind !== 'sent' || !ending.handover || ending.handover.to) return undefined;
  const {as, device} = ending.handover;
  return {
    socket: `the namespace that sends the tunnel packets of ${device}`,
    tunnel: `a tunnel device in another namespace on ${node}`,
    child: `a macvlan or ipvlan on ${device}, or another host on that link`,
  }[as];
}

export const ADD_NAMESPACES =
  "add that namespace's dumps and a capture from it, as a folder of their own. `lsns -t net` lists a host's namespaces, and Docker's hidden ones are in /var/run/docker/netns";
