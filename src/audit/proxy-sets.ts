import {formatPrefix, inRange} from '../base/address.ts';
import {Proto, protocolName} from '../base/protocols.ts';
import {backendsOf, type Frontend, rangesOf} from './frontends.ts';

// What kube-proxy in IPVS mode keeps in each of its ipsets (pkg/proxy/ipvs/proxier.go).

/** An entry as `ipset save` prints it. `optional`: some versions have it and some do not. */
export type Member = {readonly text: string; readonly optional?: boolean};

export type Site = {readonly node: string; readonly address: string; has(set: string): boolean};

export type ProxySet = {
  /** After `KUBE-` or `KUBE-6-`. */
  readonly name: string;
  readonly type: string;
  /** What goes wrong while an entry is missing. */
  readonly lack: string;
  members(frontend: Frontend, site: Site): Member[];
  /** The part of an entry that can be compared, if not all of it. */
  compared?(text: string): string;
};

const at = ({address, port, number}: Frontend): string => `${address},${protocolName(port.protocol)}:${number}`;
const isLocal = ({service}: Frontend): boolean => service.externalPolicy === 'Local';

/** A table of Services shows neither policies nor source ranges, so what depends on them may or may not be there. */
function provided(frontend: Frontend, condition: boolean, text: string): Member[] {
  if (frontend.service.abridged) return [{text, optional: true}];
  return condition ? [{text}] : [];
}

const only =
  (as: Frontend['as'], members: ProxySet['members']): ProxySet['members'] =>
  (frontend, site) =>
    frontend.as === as ? members(frontend, site) : [];

const UNMASQUERADED = 'its packets are not masqueraded, and answers from other nodes bypass this one';
const MASQUERADED = "the server does not see the client's address";

const nodePortSets = ([Proto.Tcp, Proto.Udp, Proto.Sctp] as const).flatMap(protocol =>
  [false, true].map((local): ProxySet => {
    const sctp = protocol === Proto.Sctp;
    return {
      name: `NODE-PORT-${local ? 'LOCAL-' : ''}${protocolName(protocol).toUpperCase()}${sctp ? '-HASH' : ''}`,
      type: sctp ? 'hash:ip,port' : 'bitmap:port',
      lack: local ? MASQUERADED : UNMASQUERADED,
      members: only('NodePort', frontend => {
        if (frontend.port.protocol !== protocol) return [];
        const text = String(frontend.number);
        return local ? provided(frontend, isLocal(frontend), text) : [{text}];
      }),
      compared: text => text.slice(text.lastIndexOf(':') + 1),
    };
  }),
);

export const PROXY_SETS: readonly ProxySet[] = [
  {
    name: 'CLUSTER-IP',
    type: 'hash:ip,port',
    lack: 'its packets may be rejected or go unmasqueraded',
    members: only('ClusterIP', frontend => [{text: at(frontend)}]),
  },
  {
    name: 'LOOP-BACK',
    type: 'hash:ip,port,ip',
    lack: 'the pod cannot reach itself through the Service',
    members: only('ClusterIP', (frontend, {node}) =>
      (backendsOf(frontend) ?? []).map(backend => ({
        text: `${backend.address},${protocolName(backend.protocol)}:${backend.port},${backend.address}`,
        optional: backend.node !== node || !backend.ready,
      })),
    ),
  },
  {
    name: 'EXTERNAL-IP',
    type: 'hash:ip,port',
    lack: UNMASQUERADED,
    members: only('external IP', (frontend, site) =>
      provided(frontend, !isLocal(frontend) || !site.has('EXTERNAL-IP-LOCAL'), at(frontend)),
    ),
  },
  {
    name: 'EXTERNAL-IP-LOCAL',
    type: 'hash:ip,port',
    lack: 'its packets may be rejected',
    members: only('external IP', frontend => provided(frontend, isLocal(frontend), at(frontend))),
  },
  {
    name: 'LOAD-BALANCER',
    type: 'hash:ip,port',
    lack: UNMASQUERADED,
    members: only('LoadBalancer', frontend => [{text: at(frontend)}]),
  },
  {
    name: 'LOAD-BALANCER-LOCAL',
    type: 'hash:ip,port',
    lack: MASQUERADED,
    members: only('LoadBalancer', frontend => provided(frontend, isLocal(frontend), at(frontend))),
  },
  {
    name: 'LOAD-BALANCER-FW',
    type: 'hash:ip,port',
    lack: 'its source ranges are not enforced',
    members: only('LoadBalancer', frontend =>
      rangesOf(frontend).some(range => range.length === 0)
        ? [{text: at(frontend), optional: true}]
        : provided(frontend, rangesOf(frontend).length > 0, at(frontend)),
    ),
  },
  {
    name: 'LOAD-BALANCER-SOURCE-CIDR',
    type: 'hash:ip,port,net',
    lack: 'clients in that range are dropped',
    members: frontend => {
      const ranges = rangesOf(frontend);
      const optional = ranges.some(range => range.length === 0);
      return ranges.map(range => ({
        text: `${at(frontend)},${range.low === range.high ? range.address : formatPrefix(range)}`,
        optional,
      }));
    },
  },
  {
    name: 'LOAD-BALANCER-SOURCE-IP',
    type: 'hash:ip,port,ip',
    lack: 'the node itself cannot reach it',
    members: only('LoadBalancer', (frontend, {address}) => [
      {
        text: `${at(frontend)},${frontend.address}`,
        optional: !rangesOf(frontend).some(range => range.length > 0 && inRange(range, address)),
      },
    ]),
  },
  ...nodePortSets,
  {
    name: 'HEALTH-CHECK-NODE-PORT',
    type: 'bitmap:port',
    lack: 'health checks may be dropped',
    // The port itself is not read from the objects, so any is right while some Service has one.
    members: frontend =>
      frontend.service.type === 'LoadBalancer' && (isLocal(frontend) || frontend.service.abridged)
        ? [{text: 'any', optional: true}]
        : [],
    compared: () => 'any',
  },
  {
    name: 'IPVS-IPS',
    type: 'hash:ip',
    lack: "the node's own ports are open at that address",
    members: ({address, as}) => (address ? [{text: address, optional: as !== 'ClusterIP'}] : []),
  },
];
