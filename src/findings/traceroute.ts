// A traceroute's probes are meant to be refused.

import type {Connection} from '../analysis/explain/connection.ts';
import {Proto} from '../base/protocols.ts';
import type {Diagnosis} from './diagnose.ts';

/** By default it counts ports up from 33434, with three probes for each of at most 30 hops. No system starts with so low a TTL. */
const PORTS = {from: 33434, to: 33534};
const HIGHEST_TTL = 30;
const INTENDED = ['ttl-exceeded', 'routing-loop', 'port-closed'];

/** The same cause as a note, if it is what a traceroute asks for. */
export function unlessTraceroute(cause: Diagnosis | undefined, connection: Connection): Diagnosis | undefined {
  if (!cause || connection.summary.protocol !== Proto.Udp || !INTENDED.includes(cause.definition.code)) return cause;
  const [{dport, ttl}] = connection.request;
  if (dport === null || dport < PORTS.from || dport > PORTS.to || (ttl ?? 255) > HIGHEST_TTL) return cause;
  const how = cause.definition.code === 'port-closed' ? 'reaches its target' : 'runs out of TTL';
  const message = `A traceroute's probe ${how}, as it is meant to.`;
  return {...cause, claim: {node: cause.claim.node, message, isNote: true}, doubts: []};
}
