import {type Address, type Family, familyOf, parseEndpoint} from '../../base/address.ts';
import {UserError} from '../../base/problem.ts';
import {hasPorts, Proto, protocolName} from '../../base/protocols.ts';
import {suggest} from '../../base/suggest.ts';
import {addressOfNode} from '../../dataplane/next-stop.ts';
import {type Cluster, objectName, type Pod, type Service, type ServicePort} from '../../model/cluster.ts';
import {addressesOfContainer} from '../../model/containers.ts';
import {containersCalled, containersIn, networkAt} from '../../model/topology/containers.ts';
import {nodeLabel} from '../../model/topology/topology.ts';

/** What `--from` or `--to` names. `port` is as it was typed: a number, the name of a Service's port, or nothing. */
export type End = {
  readonly label?: string;
  readonly addresses: readonly Address[];
  readonly port?: string;
  readonly namespace?: string;
  readonly service?: Service;
  /** Set if it is a node, or a pod on a node's network. */
  readonly node?: string;
  /** The node that has a container behind it. Its address alone may be on several. */
  readonly home?: string;
};

export type Target = {readonly address: Address; readonly port: number | null};

type Kind = 'pod' | 'container' | 'service' | 'node';
type Named = {readonly name: string; readonly namespace?: string};

const PREFIXES: Readonly<Record<string, Kind>> = {
  po: 'pod',
  pod: 'pod',
  container: 'container',
  svc: 'service',
  service: 'service',
  node: 'node',
};

/** `web`, `shop/web`, `web.shop`, `web.shop.svc.cluster.local`; for a pod also `web-0.web.shop.svc`. */
function answersTo({name, namespace = 'default'}: Named, typed: string): boolean {
  if (typed === name || typed === `${namespace}/${name}`) return true;
  if (!typed.startsWith(`${name}.`)) return false;
  const rest = typed.slice(name.length + 1);
  const inCluster = /^(.*?)\.svc(\.|$)/.exec(rest)?.[1];
  return (inCluster?.split('.').at(-1) ?? rest) === namespace;
}

function pick<Item extends Named>(items: readonly Item[], typed: string, home: string | undefined): Item | undefined {
  const found = items.filter(item => answersTo(item, typed));
  if (found.length <= 1) return found[0];
  const nearest = found.find(({namespace}) => namespace === (home ?? 'default'));
  if (nearest) return nearest;
  throw new UserError(
    `"${typed}" is in several namespaces; say which: ${found.slice(0, 5).map(objectName).join(', ')}`,
  );
}

function podEnd(pod: Pod): End {
  const label = `pod ${objectName(pod)}`;
  if (pod.addresses.length === 0) throw new UserError(`${label} has no address`);
  return {label, addresses: pod.addresses, namespace: pod.namespace, node: pod.hostNetwork ? pod.node : undefined};
}

function containerEnd(cluster: Cluster, typed: string): End | undefined {
  const found = containersCalled(cluster, typed);
  if (found.length === 0) return undefined;
  if (found.length > 1) {
    const names = found.map(({container, home}) => `${home.host}/${container.name}`);
    throw new UserError(`"${typed}" is several containers; say which: ${names.slice(0, 5).join(', ')}`);
  }
  const [{container, home}] = found;
  const [label, addresses] = [`container ${container.name}`, addressesOfContainer(container)];
  if (addresses.length > 0) return {label, addresses, home: home.name};
  throw new UserError(
    `no dump shows an address of ${label}; add the output of \`${container.engine} inspect\`, or name ${home.name} if it shares that network`,
  );
}

function nodeEnd(cluster: Cluster, name: string): End | undefined {
  const node = cluster.nodes.get(name);
  const addresses = node
    ? ['0.0.0.0', '::'].map(like => addressOfNode(cluster, node, like)).filter(Boolean)
    : cluster.objects.nodes.find(object => object.name === name)?.addresses;
  return addresses && {label: nodeLabel(cluster, name), addresses, node: name};
}

/** Where a pod and a Service share a name, `--from` means the pod and `--to` the Service. */
export function resolveEnd(cluster: Cluster, option: '--from' | '--to', text: string, home?: string): End {
  const literal = parseEndpoint(text);
  if (literal) return {addresses: [literal.address], port: literal.port?.toString()};
  const [, full, port] = /^([^:]+)(?::([^:]+))?$/.exec(text) ?? [];
  if (!full || /^[\d.]+$/.test(full))
    throw new UserError(`${option} ${text} is no address; write 10.0.0.1, 10.0.0.1:80 or [fd00::1]:80`);
  const {pods, services, nodes} = cluster.objects;
  const finders: Record<Kind, (name: string) => End | undefined> = {
    pod: name => [pick(pods, name, home)].map(pod => pod && podEnd(pod))[0],
    service: name => {
      const service = pick(services, name, home);
      return service && {label: `Service ${objectName(service)}`, addresses: service.clusterIps, service};
    },
    container: name => containerEnd(cluster, name),
    node: name => nodeEnd(cluster, name),
  };
  const kinds: Kind[] = option === '--to' ? ['service', 'pod', 'node', 'container'] : ['pod', 'node', 'container'];
  const [head, ...rest] = full.split('/');
  const attempts = kinds.flatMap(kind => (PREFIXES[head] === kind ? [[kind, rest.join('/')] as const] : []));
  for (const [kind, name] of [...attempts, ...kinds.map(kind => [kind, full] as const)]) {
    const end = finders[kind](name);
    if (end) return {...end, port};
  }
  if (option === '--from' && finders.service(full))
    throw new UserError(`--from ${text} is a Service, which sends nothing; name a pod, a node or an address`);
  const objects = option === '--to' ? [...services, ...pods] : pods;
  const containers = containersIn(cluster).map(({container}) => container.name);
  const known = [...objects.flatMap(item => [item.name, objectName(item)]), ...containers, ...cluster.nodes.keys()];
  const near =
    suggest(full, [...known, ...nodes.map(({name}) => name)]) ?? known.find(name => name.startsWith(`${full}-`));
  const lack =
    objects.length + containers.length === 0
      ? '; names need `kubectl get pods,svc,endpointslices,nodes -A -o json`'
      : '';
  const what = `${option === '--to' ? 'Service, ' : ''}pod${containers.length > 0 ? ', container' : ''} or node`;
  throw new UserError(`${option}: no ${what} is named "${full}"${near ? `; did you mean "${near}"?` : lack}`);
}

/** Two containers talk over a network that they share, if there is one. */
export function onSharedNetwork(cluster: Cluster, end: End, other: End): End {
  const home = cluster.nodes.get(end.home ?? '');
  if (!home) return end;
  const theirs = other.addresses.flatMap(address => networkAt(home, address) ?? []);
  const isShared = (address: Address): boolean =>
    theirs.some(
      network =>
        network === networkAt(home, address) && (network.driver !== 'bridge' || (other.home ?? end.home) === end.home),
    );
  return {...end, addresses: end.addresses.toSorted((a, b) => Number(isShared(b)) - Number(isShared(a)))};
}

export function portNumber(option: string, port: string | undefined): number | null {
  if (port === undefined) return null;
  if (/^\d+$/.test(port) && Number(port) <= 0xffff) return Number(port);
  throw new UserError(`${option}: "${port}" is no port number`);
}

/** The port of a Service that is meant. Undefined for a number that the Service lacks, which can still be traced. */
export function servicePortOf(
  {service, port: typed, label}: End,
  protocol: number | undefined,
): ServicePort | undefined {
  if (!service || (protocol !== undefined && !hasPorts(protocol))) return undefined;
  const fitting = service.ports.filter(
    port =>
      (protocol ?? port.protocol) === port.protocol &&
      (typed === undefined || typed === port.name || Number(typed) === port.port),
  );
  if (new Set(fitting.map(({port}) => port)).size === 1)
    return fitting.find(port => port.protocol === Proto.Tcp) ?? fitting[0];
  if (typed !== undefined && /^\d+$/.test(typed)) return undefined;
  const ports = service.ports.map(
    ({name, port, protocol}) => `${port}/${protocolName(protocol)}${name && ` (${name})`}`,
  );
  throw new UserError(
    `say which port of ${label}, as in --to ${service.name}:PORT; it has ${ports.join(', ') || 'none'}`,
  );
}

/** A headless Service stands for its ready endpoints, of which DNS gives a client any. */
export function targetsOf(end: End, protocol: number, servicePort: ServicePort | undefined, family?: Family): Target[] {
  const port = hasPorts(protocol) ? (servicePort?.port ?? portNumber('--to', end.port)) : null;
  if (port === null && hasPorts(protocol))
    throw new UserError(`--to needs a port for ${protocolName(protocol)}, as in ADDRESS:80; or use --proto icmp`);
  const {service, addresses, label = addresses[0]} = end;
  if (service?.type === 'ExternalName')
    throw new UserError(`${label} is only a name in DNS; give --to the address that it resolves to`);
  const headless = service?.headless;
  const all = headless
    ? (service.backends ?? [])
        .filter(backend => backend.ready && (!servicePort || backend.portName === servicePort.name))
        .map(backend => ({address: backend.address, port: servicePort ? backend.port : port}))
    : addresses.map(address => ({address, port}));
  if (all.length === 0)
    throw new UserError(
      headless
        ? `${label} has no address of its own, and the input shows no ready endpoint of it`
        : `no dump shows an address of ${label}${service ? '; add the output of `kubectl get svc -o json`' : ''}`,
    );
  const wanted = family ?? familyOf(all[0].address);
  const usable = all.filter(({address}) => familyOf(address) === wanted);
  if (usable.length === 0) throw new UserError(`--from is IPv${wanted}, but ${label} is not`);
  return headless ? [...new Map(usable.map(target => [target.address, target])).values()] : usable.slice(0, 1);
}
