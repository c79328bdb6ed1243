// `cilium-dbg service list`: what the agent means the load balancer to do.

import {formatEndpoint} from '../../base/address.ts';
import {frontendAt} from '../../model/cilium/lookup.ts';
import type {Frontend} from '../../model/cilium/state.ts';
import {type Json, objectOf, objectsOf, type PrintedLine} from '../json.ts';
import {addSlot, frontendFor} from './load-balancer.ts';
import {agentCommand, doubting, END, filling, listing, parseEnd, SERVICE_ADDRESS, whenLarge} from './table.ts';

const HEADER = /^ID\s+Frontend\s+Service Type\s+Backend/;
/** What stands in braces is only in the JSON form. */
const FRONTEND = new RegExp(
  String.raw`^(\d+)\s+(${SERVICE_ADDRESS})\s+(ClusterIP|NodePort|LoadBalancer|ExternalIPs|HostPort|LocalRedirect|NONE)\b(?: \{(\S*) (\S*)\})?\s*`,
);
const BACKEND = new RegExp(String.raw`^(\d+) => (${END})(?:/[A-Z]{3,4})?(?: \((\w+)\)|\s|$)`);

const addressOf = ({ip, port, protocol = 'NONE', scope}: Json): string =>
  `${formatEndpoint(`${ip}`, Number(port ?? 0))}/${`${protocol}`.toUpperCase()}${scope === 'internal' ? '/i' : ''}`;

function print({spec, status}: Json): PrintedLine[] {
  const service = objectOf(objectOf(status).realized ?? spec);
  const {type = 'NONE', name, namespace, extTrafficPolicy, intTrafficPolicy} = objectOf(service.flags);
  const flags = [extTrafficPolicy === 'Local' && 'Local', intTrafficPolicy === 'Local' && 'InternalLocal'];
  const extras = `{${name ? `${namespace}/${name}` : ''} ${flags.filter(Boolean)}}`;
  return [
    `${service.id ?? 0}   ${addressOf(objectOf(service['frontend-address']))}   ${type} ${extras}`,
    ...objectsOf(service['backend-addresses']).map(
      (backend, index) => `${index + 1} => ${addressOf(backend)} (${backend.state ?? 'active'})`,
    ),
  ];
}

export const serviceList = listing({
  name: 'cilium-dbg service list',
  header: HEADER,
  rows: [FRONTEND, BACKEND],
  printedBy: agentCommand('service'),
  remnant: /^\d+\s+(?:=|\S+:\d)/,
  json: {
    header: 'ID   Frontend   Service Type   Backend',
    claims: ({spec}) => 'frontend-address' in objectOf(spec),
    print,
  },
  deferred: whenLarge('services'),
  doubt: doubting('services'),
  open(node, source) {
    const tableAt = filling(node, 'services', source);
    let frontend: Frontend | undefined;
    return (line, place) => {
      const table = tableAt(place);
      const [head = '', id, key, type, service, policies] = FRONTEND.exec(line) ?? [];
      if (head) {
        frontend = frontendFor(table, key, place);
        if (!frontend) return false;
        frontend.id = Number(id);
        frontend.flags = policies ? [type, ...policies.split(',')] : [type];
        // The text form may have come first, and has no names.
        const kept = node.cilium?.services;
        const named = service && (kept === table ? frontend : frontendAt(kept, frontend, frontend.internal));
        if (named) Object.assign(named, {service, flags: frontend.flags});
        if (!/^\d/.test(line.slice(head.length))) return true;
      }
      const [, slot, end = '', state] = BACKEND.exec(line.slice(head.length)) ?? [];
      const backend = parseEnd(end);
      if (!backend) {
        frontend = undefined;
        return HEADER.test(line);
      }
      const isNext = head || frontend?.slots.at(-1)?.slot === Number(slot) - 1 || (slot === '1' && !source.partial);
      if (!frontend || !isNext) return 'the line that names its frontend is missing';
      addSlot(frontend, {slot: Number(slot), backend, state, place});
      return true;
    };
  },
});
