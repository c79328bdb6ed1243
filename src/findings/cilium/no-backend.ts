// `no-endpoints`, from Cilium's lb map.

import type {Drop} from '../../dataplane/drops.ts';
import {objectName} from '../../model/cluster.ts';
import {endpointsUsed} from '../../model/frontends.ts';
import {LOCAL_FIX, readyFix} from '../advice/backends.ts';
import {quoted} from '../advice/command.ts';
import {dropClaim, serviceDropped} from '../claims.ts';
import type {Claim, Dropped} from '../definition.ts';
import {rowAddress} from './names.ts';

export const noBackendClause = ({frontend, at}: Drop<'cilium-no-backend'>): string =>
  frontend.port === 0
    ? `the lb map has ${frontend.address}, but not this port`
    : `the lb map has no backend for ${rowAddress(frontend)}${at === 'socket' ? ', so the call fails before there is a packet' : ''}`;

export function noBackend(dropped: Dropped, drop: Drop<'cilium-no-backend'>): Claim | undefined {
  const {node, header} = dropped.walk;
  const {frontend: row, at, answer} = drop;
  const frontend = serviceDropped(dropped);
  if (row.port === 0)
    return dropClaim(
      dropped,
      `${header.dst} is the address of a Service that does not have this port, so Cilium on ${node} drops the packet.`,
      "Have the client call the Service's port, which need not be its targetPort.",
    );
  const use = frontend && endpointsUsed(row.internal ? {...frontend, as: 'ClusterIP'} : frontend, {node});
  const name = frontend ? objectName(frontend.service) : row.service;
  const service = name ? `Service ${name} (${rowAddress(row)})` : `The Service at ${rowAddress(row)}`;
  const effect =
    at === 'socket'
      ? `Cilium on ${node} fails the client's call at once, and no packet is sent`
      : `Cilium on ${node} ${answer ? 'refuses' : 'drops'} the packet`;
  const because = (lack: string, fix: string): Claim => dropClaim(dropped, `${service} ${lack}, so ${effect}.`, fix);
  // A ClusterIP bears the flag of the external policy too, which does not apply to it.
  const isLocal = row.flags.includes(row.internal || row.flags.includes('ClusterIP') ? 'InternalLocal' : 'Local');
  if (use?.hasSome)
    return because(
      'has endpoints, but the lb map has no backend for it',
      `Read the log of Cilium's agent on ${quoted(node)}; \`hopline check\` lists all that is out of date.`,
    );
  if (use?.lacks === 'local' || (!use?.lacks && isLocal))
    return because('has a Local traffic policy and no endpoint on this node', LOCAL_FIX);
  return because(use?.lacks ? 'has no ready endpoint' : 'has no backend in the lb map', readyFix(frontend?.service));
}
