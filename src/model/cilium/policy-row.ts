import {protocolName} from '../../base/protocols.ts';
import type {PolicyRow} from './state.ts';

/** `tcp 8000-8063`, `udp`, `any port` */
export function portWords({protocol, ports: {from, to}}: PolicyRow): string {
  if (!protocol) return 'any port';
  return `${protocolName(protocol)}${to - from === 65535 ? '' : ` ${from}${to > from ? `-${to}` : ''}`}`;
}
