import {formatPrefix, inRange} from '../../base/address.ts';
import {Proto, protocolName} from '../../base/protocols.ts';
import type {Hidden, Service} from '../../model/cluster.ts';
import {backendsOf, type Frontend, rangesOf} from '../../model/frontends.ts';

// What kube-proxy in IPVS mode keeps in each of its ipsets (pkg/proxy/ipvs/proxier.go).

/** An entry as `ipset save` prints it. `optional`: some versions have it and some do not. */
export type Member = {readonly text: string; readonly optional?: boolean};

export type ProxyNode = {
  readonly node: string;
  readonly address: string;
  /** Some address of the node is open for node ports. */
  readonly hasNodePorts: boolean;
  has(set: string): boolean;
};

export type ProxySet = {
  /** After `KUBE-` or `KUBE-6-`. */
  readonly name: string;
  readonly type: string;
  /** What an entry is there for. */
  readonly ensures:
    | ('masquerade' | 'client address' | 'admission' | 'admission or masquerade' | 'hairpin')
    | ('ranges' | 'clients' | 'own access' | 'health checks' | 'closed ports');
  members(frontend: Frontend, proxy: ProxyNode): Member[];
  /** It may have entries for the Service that the input does not show. */
  hidesMembers?(service: Service): boolean;
  /** The part of an entry that can be compared, if not all of it. */
  compared?(text: string): string;
};

const at = ({address, port, number}: Frontend): string => `${address},${protocolName(port.protocol)}:${number}`;
const isLocal = ({service}: Frontend): boolean => service.externalPolicy === 'Local';

/** What depends on a field that the input hides may or may not be there. */
function provided(frontend: Frontend, field: Hidden, condition: boolean, text: string): Member[] {
  if (frontend.service.hidden.includes(field)) return [{text, optional: true}];
  return condition ? [{text}] : [];
}

const only =
  (as: Frontend['as'], members: ProxySet['members']): ProxySet['members'] =>
  (frontend, proxy) =>
    frontend.as === as ? members(frontend, proxy) : [];

const nodePortSets = ([Proto.Tcp, Proto.Udp, Proto.Sctp] as const).flatMap(protocol =>
  [false, true].map((local): ProxySet => {
    const sctp = protocol === Proto.Sctp;
    return {
      name: `NODE-PORT-${local ? 'LOCAL-' : ''}${protocolName(protocol).toUpperCase()}${sctp ? '-HASH' : ''}`,
      type: sctp ? 'hash:ip,port' : 'bitmap:port',
      ensures: local ? 'client address' : 'masquerade',
      members: only('NodePort', (frontend, {hasNodePorts}) => {
        if (frontend.port.protocol !== protocol) return [];
        const text = String(frontend.number);
        if (!hasNodePorts) return [{text, optional: true}];
        return local ? provided(frontend, 'externalPolicy', isLocal(frontend), text) : [{text}];
      }),
      compared: text => text.slice(text.lastIndexOf(':') + 1),
    };
  }),
);

export const PROXY_SETS: readonly ProxySet[] = [
  {
    name: 'CLUSTER-IP',
    type: 'hash:ip,port',
    ensures: 'admission or masquerade',
    members: only('ClusterIP', frontend => [{text: at(frontend)}]),
  },
  {
    name: 'LOOP-BACK',
    type: 'hash:ip,port,ip',
    ensures: 'hairpin',
    members: only('ClusterIP', (frontend, {node}) =>
      backendsOf(frontend).map(backend => ({
        text: `${backend.address},${protocolName(backend.protocol)}:${backend.port},${backend.address}`,
        optional: backend.node !== node || !backend.ready || backend.ignoredFor !== undefined,
      })),
    ),
    hidesMembers: ({clusterIps, backendFamilies, hidden}) =>
      clusterIps.length > backendFamilies.length || hidden.includes('draining'),
  },
  {
    name: 'EXTERNAL-IP',
    type: 'hash:ip,port',
    ensures: 'masquerade',
    members: only('external IP', (frontend, proxy) =>
      provided(frontend, 'externalPolicy', !isLocal(frontend) || !proxy.has('EXTERNAL-IP-LOCAL'), at(frontend)),
    ),
  },
  {
    name: 'EXTERNAL-IP-LOCAL',
    type: 'hash:ip,port',
    ensures: 'admission',
    members: only('external IP', frontend => provided(frontend, 'externalPolicy', isLocal(frontend), at(frontend))),
  },
  {
    name: 'LOAD-BALANCER',
    type: 'hash:ip,port',
    ensures: 'masquerade',
    members: only('LoadBalancer', frontend => provided(frontend, 'ipMode', true, at(frontend))),
  },
  {
    name: 'LOAD-BALANCER-LOCAL',
    type: 'hash:ip,port',
    ensures: 'client address',
    members: only('LoadBalancer', frontend => provided(frontend, 'externalPolicy', isLocal(frontend), at(frontend))),
  },
  {
    name: 'LOAD-BALANCER-FW',
    type: 'hash:ip,port',
    ensures: 'ranges',
    members: only('LoadBalancer', frontend =>
      rangesOf(frontend).some(range => range.length === 0)
        ? [{text: at(frontend), optional: true}]
        : provided(frontend, 'sourceRanges', rangesOf(frontend).length > 0, at(frontend)),
    ),
  },
  {
    name: 'LOAD-BALANCER-SOURCE-CIDR',
    type: 'hash:ip,port,net',
    ensures: 'clients',
    members: frontend => {
      const ranges = rangesOf(frontend);
      const optional = ranges.some(range => range.length === 0);
      return ranges.map(range => ({
        text: `${at(frontend)},${range.low === range.high ? range.address : formatPrefix(range)}`,
        optional,
      }));
    },
    hidesMembers: ({hidden}) => hidden.includes('sourceRanges'),
  },
  {
    name: 'LOAD-BALANCER-SOURCE-IP',
    type: 'hash:ip,port,ip',
    ensures: 'own access',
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
    ensures: 'health checks',
    members: ({service: {healthCheckPort}}, {hasNodePorts}) =>
      healthCheckPort ? [{text: String(healthCheckPort), optional: !hasNodePorts}] : [],
    hidesMembers: ({hidden}) => hidden.includes('healthCheckPort'),
  },
  {
    name: 'IPVS-IPS',
    type: 'hash:ip',
    ensures: 'closed ports',
    members: ({address, as}) => (address ? [{text: address, optional: as !== 'ClusterIP'}] : []),
  },
];
