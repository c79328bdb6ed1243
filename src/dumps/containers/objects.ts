// The JSON of `ps`, `inspect`, `network ls`, `network inspect` and `service ls`. Only the fields named here are touched.

import {basename} from 'node:path/posix';
import {type Json, objectOf, objectsOf, textOf} from '../json.ts';
import type {AttachmentEntry, Entry} from './entries.ts';

const filled = (value: unknown): string | undefined => textOf(value) || undefined;
const filledOf = (values: readonly unknown[]): string[] => values.flatMap(value => filled(value) ?? []);
const membersOf = (value: unknown): [string, Json][] =>
  Object.entries(objectOf(value)).map(([key, member]) => [key, objectOf(member)]);

/** A container that has ended holds no address or port any more. */
const hasEnded = (status: unknown): boolean => /^(?:exited|created|dead|stopped)/i.test(textOf(status) ?? '');

/** A row of a table, or the same from `docker … --format json`, whose keys are the columns. */
export function entriesOfRow(row: Json): Entry[] {
  const [id, name, ports] = [filled(row.ID), filled(row.Name), filled(row.Ports)];
  // The others are the aliases of links, such as `web/db`.
  const container = textOf(row.Names)
    ?.split(',')
    .find(each => each !== '' && !each.includes('/'));
  if (container) return hasEnded(row.State ?? row.Status) ? [] : [{container, id, ports}];
  if (!name) return [];
  return 'Replicas' in row ? [{service: name, ports}] : [{network: name, id, driver: filled(row.Driver)}];
}

function ofPodmanPs({Id, Names, State, Pid, Ports}: Json): Entry[] {
  const ports = objectsOf(Ports).flatMap(each => {
    const [port, target] = [each.host_port ?? each.hostPort, each.container_port ?? each.containerPort].map(Number);
    const span = (first: number): string => `${first}-${first + Number(each.range ?? 1) - 1}`;
    const address = filled(each.host_ip ?? each.hostIP) ?? '0.0.0.0';
    return `${each.protocol}`.split(',').map(protocol => `${address}:${span(port)}->${span(target)}/${protocol}`);
  });
  const [container] = filledOf(Names as unknown[]);
  return !container || hasEnded(State)
    ? []
    : [{container, id: filled(Id), engine: 'podman', pid: Number(Pid) || undefined, ports: ports.join(', ')}];
}

function ofInspect(item: Json): Entry[] {
  const [state, settings] = [objectOf(item.State), objectOf(item.NetworkSettings)];
  const container = filled(item.Name)?.replace(/^\//, '');
  if (!container || hasEnded(state.Status)) return [];
  const ports = Object.entries(objectOf(settings.Ports)).flatMap(([target, bindings]) =>
    objectsOf(bindings).map(({HostIp, HostPort}) => `${filled(HostIp) ?? '0.0.0.0'}:${HostPort}->${target}`),
  );
  const attachments = membersOf(settings.Networks).map(([network, each]) => ({
    network,
    mac: filled(each.MacAddress),
    addresses: filledOf([each.IPAddress, each.GlobalIPv6Address]),
  }));
  const sandbox = filled(settings.SandboxKey);
  return [
    {
      container,
      id: filled(item.Id),
      // Only Docker begins a name with a slash.
      engine: textOf(item.Name)?.startsWith('/') ? 'docker' : 'podman',
      pid: Number(state.Pid) || undefined,
      sandbox: sandbox && basename(sandbox),
      ports: ports.join(', '),
      attachments,
    },
  ];
}

const turnsOffNat = (options: Json): boolean =>
  /^(?:f|0)/i.test(`${options['com.docker.network.bridge.enable_ip_masquerade']}`) ||
  options['com.docker.network.bridge.gateway_mode_ipv4'] === 'routed';

function ofDockerNetwork(item: Json): Entry[] {
  const network = `${item.Name}`;
  const members = membersOf(item.Containers).flatMap(([key, each]): Entry[] => {
    const addresses = filledOf([each.IPv4Address, each.IPv6Address]);
    const attachments = [{network, mac: filled(each.MacAddress), addresses}];
    const name = filled(each.Name) ?? key;
    // Swarm's own namespaces have a name for a key. An endpoint of another host has `ep-` and its ID.
    if (key.startsWith('ep-')) return [];
    if (!/^[\da-f]{12,}$/.test(key)) return [{container: key, engine: 'docker', attachments}];
    const standIn = /^gateway_[\da-f]{12}$/.test(name) || undefined;
    return [{container: standIn ? key.slice(0, 12) : name, standIn, id: key, engine: 'docker', attachments}];
  });
  const own: Entry = {
    network,
    id: filled(item.Id),
    engine: 'docker',
    driver: filled(item.Driver),
    bridge: filled(objectOf(item.Options)['com.docker.network.bridge.name']),
    subnets: filledOf(objectsOf(objectOf(item.IPAM).Config).map(({Subnet}) => Subnet)),
    internal: item.Internal === true,
    masquerades: item.Driver === 'bridge' && item.Internal !== true && !turnsOffNat(objectOf(item.Options)),
  };
  return [own, ...members];
}

function ofPodmanNetwork(item: Json): Entry[] {
  const network = `${item.name}`;
  const members = membersOf(item.containers).map(([id, {name, interfaces}]): Entry => {
    const attachments = membersOf(interfaces).map(
      ([, each]): AttachmentEntry => ({
        network,
        mac: filled(each.mac_address),
        addresses: filledOf(objectsOf(each.subnets).map(({ipnet}) => ipnet)),
      }),
    );
    return {container: filled(name) ?? id.slice(0, 12), id, engine: 'podman', attachments};
  });
  const own: Entry = {
    network,
    id: filled(item.id),
    engine: 'podman',
    driver: filled(item.driver),
    bridge: item.driver === 'bridge' ? filled(item.network_interface) : undefined,
    subnets: filledOf(objectsOf(item.subnets).map(({subnet}) => subnet)),
    internal: item.internal === true,
    masquerades: item.driver === 'bridge' && item.internal !== true && objectOf(item.options).mode !== 'unmanaged',
  };
  return [own, ...members];
}

const having =
  (...keys: string[]) =>
  (item: Json): boolean =>
    keys.every(key => key in item);

/** The first that fits counts. */
const SHAPES: readonly (readonly [(item: Json) => boolean, (item: Json) => Entry[]])[] = [
  [having('Name', 'NetworkSettings'), ofInspect],
  [having('Name', 'Driver', 'IPAM'), ofDockerNetwork],
  [having('name', 'id', 'driver', 'internal'), ofPodmanNetwork],
  [item => 'Id' in item && Array.isArray(item.Names) && 'Pod' in item, ofPodmanPs],
  [having('ID', 'Names'), entriesOfRow],
  [having('ID', 'Name', 'Driver', 'Scope'), entriesOfRow],
  [having('ID', 'Name', 'Replicas'), entriesOfRow],
];

export const isEngineObject = (item: Json): boolean => SHAPES.some(([fits]) => fits(item));

export const entriesOfObject = (item: Json): Entry[] => SHAPES.find(([fits]) => fits(item))?.[1](item) ?? [];
