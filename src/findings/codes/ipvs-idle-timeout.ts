import type {Connection} from '../../analysis/explain/connection.ts';
import {ipvsSeconds} from '../../analysis/stream/forgetting.ts';
import {Proto} from '../../base/protocols.ts';
import type {Sighting} from '../../correlate/sighting.ts';
import {natOf} from '../../dataplane/steps.ts';
import type {Definition} from '../definition.ts';

function breakOf(connection: Connection): {last: Sighting; effect: string} | undefined {
  const {summary, failure} = connection;
  const {reset} = summary;
  if (reset && !reset.byClient) {
    const [last] = connection.hops(reset.packet);
    return last.src === connection.final.dst
      ? undefined
      : {last, effect: "answered the client's next segment with a reset of its own"};
  }
  if (failure?.what !== 'data' || failure.fate.kind === 'lost') return undefined;
  return {last: failure.last, effect: 'no longer forwards its segments'};
}

export const ipvsIdleTimeout: Definition = {
  code: 'ipvs-idle-timeout',
  supersedes: ['asymmetric-route', 'reset-in-path'],

  ofConnection(connection) {
    const {
      protocol,
      closing: {silence},
    } = connection.summary;
    const broken =
      protocol === Proto.Tcp && silence && !silence.wasHalfClosed && !silence.isFarewell && breakOf(connection);
    if (!broken) return undefined;
    const {node} = broken.last.point;
    const visit = connection.opening.visits.find(one => one.node === node);
    const step = visit && natOf(visit.walk, 'dst');
    const timeouts = connection.topology.stateOf(node).ipvsTimeouts;
    const seconds = ipvsSeconds(connection.topology.stateOf(node));
    if (step?.by !== 'ipvs' || silence.length <= seconds * 1e6) return undefined;
    return {
      node,
      message: `The connection was silent for ${Math.round(silence.length / 1e6)} s, and IPVS forgets one after ${seconds} s. So ${node} ${broken.effect}.`,
      restsOn: [!timeouts && {unless: `That is the default; \`ipvsadm -L --timeout\` on ${node} would tell.`}],
      fix: `Send keepalives more often than every ${seconds} s (net.ipv4.tcp_keepalive_time, inside the pod), or raise kube-proxy's --ipvs-tcp-timeout, which keeps dead connections of every Service for as long.`,
      evidence: [timeouts?.place, step.place],
    };
  },
};
