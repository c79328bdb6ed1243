import {type Family, familyOf} from '../../base/address.ts';
import {groupBy, memo, memoIfLarge} from '../../base/maps.ts';
import {hasPorts} from '../../base/protocols.ts';
import {devicesWith, isLoopback} from '../../model/addresses.ts';
import type {NodeState, RealServer, VirtualService} from '../../model/node.ts';
import {assumeRules, draw, drop, guess, plan, type Run, record, relyOn} from '../engine/run.ts';
import type {DataPlane} from '../engine/stages.ts';
import {vetDestination} from '../engine/translate.ts';
import {isLocal, knownLocal} from '../linux/own-address.ts';
import {routeOutput} from '../linux/routing.ts';
import {routesBySource} from '../linux/routing-rules.ts';
import {mayLeave, output} from '../linux/send.ts';
import {assumeSettings} from '../linux/settings.ts';
import {encapsulate} from '../linux/tunnels.ts';
import {untrack} from '../netfilter/conntrack.ts';
import {bindingsOf, isReply} from '../netfilter/ct-view.ts';
import {rebind} from '../netfilter/nat.ts';

const poolOf = memoIfLarge(
  ({servers}: VirtualService) => servers.length,
  service => {
    // These two schedulers use only the server of the highest weight, while it copes.
    const least = /^(?:fo|ovf)$/.test(service.scheduler)
      ? Math.max(1, ...service.servers.map(({weight}) => weight))
      : 1;
    const servers = service.servers.filter(server => server.weight >= least);
    // Round robin looks at a weight only to see whether it is zero.
    const weigh = (server: RealServer): number => (service.scheduler === 'rr' ? 1 : server.weight);
    const total = servers.reduce((sum, server) => sum + weigh(server), 0);
    const share = (position: number): number => weigh(servers[position]) / total;
    return {servers, positions: [...servers.keys()], share};
  },
);

function serviceByName(run: Run): VirtualService | undefined {
  const {node, header, options} = run;
  const named = namedServices(run);
  if (named.length === 0 || !isLocal(run, header.dst)) return undefined;
  const host = (name: string): string => name.split('.')[0].toLowerCase();
  const ownName = isLoopback(header.dst) ? 'localhost' : host(node.name);
  const own = named.find(service => host(service.address) === ownName);
  if (own) return own;
  run.blind = true;
  const others = named.filter(service => host(service.address) !== 'localhost');
  const fits = (server: RealServer): boolean => options.acceptsDestination?.(server.address, server.port) ?? true;
  const service = others.find(({servers}) => servers.some(fits)) ?? others[0];
  return service &&
    guess(run, {about: 'ipvs-name', name: service.address, address: header.dst}, {key: 'IPVS name', usually: true})
    ? service
    : undefined;
}

function noteMissingTable(run: Run): void {
  const {node, header} = run;
  if (node.ipvs && !node.ipvsPartial) return;
  const expected = node.ipvsPartial
    ? knownLocal(run, header.dst)
    : devicesWith(node, header.dst).includes('kube-ipvs0');
  if (expected) assumeRules(run, {about: 'no-ipvs-service', address: header.dst});
}

/** Unless the server is the node itself, IPVS takes the packet out of its hook and sends it anew. */
function transmit(run: Run, server: Pick<RealServer, 'address' | 'method'>): void {
  run.handledByIpvs = true;
  if (isLocal(run, server.address)) {
    run.way = {local: true};
    return;
  }
  run.agenda = undefined;
  const tracks = run.node.sysctls.get('net.ipv4.vs.conntrack');
  if (tracks?.value === '0') untrack(run, tracks.place);
  if (server.method === 'tunnel') encapsulate(run, 'IPVS', {kind: 'ipip', remote: server.address});
  else if (routeOutput(run, server.address) && mayLeave(run)) {
    run.way = {...run.way, via: run.way.via ?? (server.method === 'route' ? server.address : undefined)};
    plan(run, output);
  }
}

function schedule(run: Run, service: VirtualService): void {
  const {servers, positions, share} = poolOf(service);
  relyOn(run, service);
  assumeSettings(run, 'ipvs');
  if (servers.length === 0) {
    drop(run, 'ipvs-no-server', {answer: 'icmp-port-unreachable', evidence: [service.place], hook: run.hook, service});
    return;
  }
  const position = draw(run, positions, share);
  const server = servers[position];
  if (server.method === 'nat') {
    const before = run.header;
    run.header = {...before, dst: server.address, dport: server.port || before.dport};
    run.connection = {...run.connection, translated: run.header};

    record(run, {
      kind: 'nat',
      hook: run.hook,
      type: 'DNAT',
      by: 'ipvs',
      before,
      after: run.header,
      addressKnown: true,
      place: server.place,
      via: [],
      markedBy: [],
      turn: [position + 1, servers.length],
      service,
    });
    vetDestination(run);
  } else record(run, {kind: 'dispatch', service, server});
  if (!run.ending) transmit(run, server);
}

function ipvsRequest(run: Run): void {
  const {flow} = run.connection;
  if (run.handledByIpvs || isReply(run.connection)) return;
  if (flow) {
    const binding = bindingsOf(flow).find(step => step.by === 'ipvs');
    const dispatch = flow.opening?.steps.find(step => step.kind === 'dispatch');
    if (binding) {
      rebind(run, binding);
      transmit(run, {address: binding.after.dst, method: 'nat'});
    } else if (dispatch) transmit(run, dispatch.server);
  } else if (hasPorts(run.header.protocol)) {
    const service = findService(run) ?? serviceByName(run);
    if (service) schedule(run, service);
    else noteMissingTable(run);
  }
}

function ipvsReply(run: Run): void {
  if (run.handledByIpvs || !isReply(run.connection)) return;
  const binding = bindingsOf(run.connection.flow).find(step => step.by === 'ipvs');
  if (!binding) return;
  run.handledByIpvs = true;
  rebind(run, binding);
  // The answer is routed again with its new source, which only routing rules can tell from the old.
  const reroutes = run.node.sysctls.get('net.ipv4.vs.snat_reroute')?.value !== '0';
  if (reroutes && !run.way.local && routesBySource(run.node)) routeOutput(run);
}

/** The priorities are those of ip_vs_core.c. */
export const ipvs: DataPlane = {
  stages: () => [
    {at: 'INPUT', priority: 98, act: ipvsReply},
    {at: 'INPUT', priority: 99, act: ipvsRequest},
    {at: 'FORWARD', priority: 100, act: ipvsReply},
    {at: 'OUTPUT', priority: -99, act: ipvsReply},
    {at: 'OUTPUT', priority: -98, act: ipvsRequest},
  ],
};

const keyOf = (protocol: number, address: string, port: number | null): string => `${protocol} ${address} ${port}`;
const NAMED = '?';

/** /proc/net/ip_vs does not print the family of a service by mark; only a tunnel's server may be of the other. */
const familyOfMarked = ({address, servers: [server]}: VirtualService): Family =>
  familyOf(server && server.method !== 'tunnel' ? server.address : address);

const tableOf = memo((node: NodeState) =>
  groupBy(node.ipvs ?? [], service => {
    const {firewallMark, protocol, named, address, port} = service;
    if (firewallMark !== undefined) return `${familyOfMarked(service)} ${firewallMark}`;
    return keyOf(protocol, named ? NAMED : address, port);
  }),
);

/** The kernel's order: by firewall mark and family, by address and port, by address alone. */
export function findService({node, header, mark}: Run): VirtualService | undefined {
  if (!node.ipvs?.length) return undefined;
  const table = tableOf(node);
  const {protocol, dst, dport} = header;
  const byMark = mark === 0 ? undefined : table.get(`${familyOf(dst)} ${mark}`);
  return (byMark ?? table.get(keyOf(protocol, dst, dport)) ?? table.get(keyOf(protocol, dst, 0)))?.[0];
}

/** The services on the packet's port that `ipvsadm` printed by a name in place of an address. */
export const namedServices = ({node, header}: Run): VirtualService[] =>
  tableOf(node).get(keyOf(header.protocol, NAMED, header.dport)) ?? [];
