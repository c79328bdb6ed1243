import {formatEnd} from '../../base/address.ts';
import {icmpError} from '../../base/icmp.ts';
import {Proto, protocolName} from '../../base/protocols.ts';
import {quoted} from '../advice/command.ts';
import type {Definition} from '../definition.ts';

export const portClosed: Definition = {
  code: 'port-closed',

  ofFailure({fate}, {topology, refusal, final, original, summary: {protocol}, opening}) {
    const [sent] = refusal ?? [];
    const isReset = sent?.protocol === Proto.Tcp;
    const isPortUnreachable =
      sent && protocol !== Proto.Tcp && icmpError(sent.protocol, sent.kind ?? 0) === 'port-unreachable';
    if (!isReset && !isPortUnreachable) return undefined;
    const [pod, service] = [topology.podAt(final.dst), topology.serviceAt(protocol, original)?.service];
    const where = pod ? `in pod ${quoted(pod.name)}` : "in the server's network namespace";
    return {
      node: fate.kind === 'arrived' ? fate.visit.node : (topology.homeOf(final.dst) ?? null),
      message: `Nothing listens on ${protocolName(protocol)} ${formatEnd(final, 'dst')}${pod ? ` in pod ${pod.name}` : ''}: it answers with ${isReset ? 'a reset' : 'ICMP "port unreachable"'}.`,
      restsOn: [fate.kind !== 'arrived' && {unless: 'A firewall that rejects it would look the same.'}],
      fix: service
        ? `Compare the targetPort of Service ${service.name} with the port that the program listens on (\`ss -lntup\` ${where}).`
        : `Start the server, and see that it listens on this address and port, not only on loopback (\`ss -lntup\` ${where}).`,
      evidence: opening.visits.flatMap(({changes}) =>
        changes.map(({side, step}) => (side === 'dst' ? step?.place : null)),
      ),
    };
  },
};
