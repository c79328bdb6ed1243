// Joins what the dumps of one host's docker and podman say.

import {basename} from 'node:path/posix';
import {parseAddress, parsePrefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {Container, Containers, Engine, Published} from '../../model/containers.ts';
import {type Dialect, parseMac} from '../dialect.ts';
import {type ContainerEntry, type Entry, lineOf, type NetworkEntry} from './entries.ts';
import {entriesOfObject, isEngineObject} from './objects.ts';

const MAPPING = /([^\s,]+):(\d+)(?:-(\d+))?->(\d+)(?:-\d+)?\/([a-z]+)/g;

function publishedIn(ports: string | undefined, place: Place): Published[] {
  return [...(ports ?? '').matchAll(MAPPING)].flatMap(([, host, first, last = first, target, name]) => {
    const [protocol, address] = [protocolNumber(name), parseAddress(host.replace(/[[\]]/g, ''))];
    const [port, count] = [Number(first), Number(last) - Number(first) + 1];
    return protocol === undefined ? [] : {protocol, address, port, target: Number(target), count, place};
  });
}

const keyOf = ({protocol, address, port}: Published): string => `${protocol} ${address} ${port}`;

/** A name may have gone to another container between two dumps, so IDs count first. */
const isSame = (known: Container, id: string | undefined, name: string): boolean =>
  known.id && id ? known.id.startsWith(id) || id.startsWith(known.id) : known.name === name;

function addContainer(all: Container[], entry: ContainerEntry, engine: Engine, place: Place): void {
  const {id, container: name} = entry;
  let known = all.find(each => isSame(each, id, name));
  if (!known) {
    known = {name, engine, attachments: [], published: [], place};
    all.push(known);
  }
  if (!entry.standIn) known.name = name;
  if (id && id.length > (known.id?.length ?? 0)) known.id = id;
  if (engine === 'podman') known.engine = engine;
  known.pid ??= entry.pid;
  known.sandbox ??= entry.sandbox;
  const keys = new Set(known.published.map(keyOf));
  for (const each of publishedIn(entry.ports, place)) if (!keys.has(keyOf(each))) known.published.push(each);
  for (const {network, mac, addresses: texts} of entry.attachments ?? []) {
    const held = known.attachments.flatMap(each => each.addresses);
    const addresses = texts.flatMap(text => parseAddress(text.split('/')[0]) ?? []).filter(one => !held.includes(one));
    if (addresses.length > 0) known.attachments.push({network, mac: parseMac(mac), addresses});
  }
}

/** Unless an option says otherwise. */
function usualBridge({network, id, driver}: NetworkEntry, engine: Engine): string | undefined {
  if (engine !== 'docker' || driver !== 'bridge' || !id) return undefined;
  return network === 'bridge' ? 'docker0' : `br-${id.slice(0, 12)}`;
}

function addNetwork({networks}: Containers, entry: NetworkEntry, engine: Engine, place: Place): void {
  const {network: name, id, driver, internal, masquerades} = entry;
  const subnets = (entry.subnets ?? []).flatMap(text => parsePrefix(text) ?? []);
  const network = {
    name,
    id,
    engine,
    driver,
    bridge: entry.bridge ?? usualBridge(entry, engine),
    subnets,
    internal,
    masquerades,
    place,
  };
  const at = networks.findIndex(
    each => each.name === name && (each.engine === engine || each.id?.slice(0, 12) === id?.slice(0, 12)),
  );
  if (at < 0) networks.push(network);
  else if (entry.subnets) networks[at] = network;
}

/** Its lines are never the tool's own: they are entries, made from its JSON or its tables. */
export const containers: Dialect = {
  name: 'docker or podman',
  claims: {test: () => false},
  json: {claims: isEngineObject, print: item => entriesOfObject(item).map(lineOf)},
  open(node, {command}) {
    node.containers ??= {containers: [], networks: [], services: []};
    const all = node.containers;
    return (line, place) => {
      const entry: Entry = JSON.parse(line);
      const engine = entry.engine ?? (/podman/.test(command || basename(place.file)) ? 'podman' : 'docker');
      if ('container' in entry) addContainer(all.containers, entry, engine, place);
      else if ('network' in entry) addNetwork(all, entry, engine, place);
      else all.services.push({name: entry.service, published: publishedIn(entry.ports, place), place});
      return true;
    };
  },
};
