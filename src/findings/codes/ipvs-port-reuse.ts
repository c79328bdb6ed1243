import type {Visit} from '../../analysis/explain/replay.ts';
import {formatEnd, sameEnds} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import type {NodeState} from '../../model/node.ts';
import {on, sh} from '../advice/command.ts';
import type {Claim, Definition} from '../definition.ts';

const SETTING = 'net.ipv4.vs.conn_reuse_mode';

/** No scheduler picks a server of weight 0, so a SYN that goes to one has met the entry of an earlier connection. */
function reusedAt({ipvs, ipvsConnections, sysctls, name: node}: NodeState, {before, after}: Visit): Claim | undefined {
  const mode = sysctls.get(SETTING);
  if (before.dst === after.dst || (mode && mode.value !== '0')) return undefined;
  const service = ipvs?.find(
    ({protocol, address, port}) => protocol === Proto.Tcp && address === before.dst && port === before.dport,
  );
  const server = service?.servers.find(({address, port}) => address === after.dst && port === after.dport);
  const isRetired = server ? server.weight === 0 : mode !== undefined;
  if (!service || service.persistentSeconds || !isRetired) return undefined;
  return {
    node,
    message: `IPVS on ${node} sends this new connection to ${formatEnd(after, 'dst')}, which ${server ? 'has weight 0' : 'is no longer one of its real servers'}. It does so when a client uses a source port again within two minutes and ${SETTING} is 0${mode ? ', as it is here' : ''}.`,
    restsOn: [
      !mode && {unless: `${sh`sysctl ${SETTING}`} there would tell.`},
      !server && {unless: 'The server may also have been removed only after the capture.'},
    ],
    fix: `${on(node, sh`sysctl -w ${SETTING}=1`)} That holds for every Service. Before Linux 5.9 it delays each such connection by a second, and kube-proxy sets 0 again when it starts, so upgrade the kernel first.`,
    evidence: [
      mode?.place,
      (server ?? service).place,
      ipvsConnections?.find(({original}) => sameEnds(original, before))?.place,
    ],
  };
}

export const ipvsPortReuse: Definition = {
  code: 'ipvs-port-reuse',
  supersedes: ['stale-conntrack'],
  ofFailure: ({what, replay}, {topology, summary: {protocol, opened}}) =>
    what === 'request' &&
    protocol === Proto.Tcp &&
    opened &&
    replay.visits.map(visit => reusedAt(topology.stateOf(visit.node), visit)).find(Boolean),
};
