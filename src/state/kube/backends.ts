import {parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/place.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import type {Backend, Service} from '../cluster.ts';
import {type Json, type JsonItem, objectOf, objectsOf, portOf, textOf, textsOf} from '../json.ts';

type Member = {readonly ip: unknown; readonly of: Json; readonly ready: boolean; readonly draining: boolean};

/** From the slices, which kube-proxy reads, or else the Endpoints. Undefined if neither shows them all. */
export function backendsOf(service: Service, slices: readonly JsonItem[], endpoints?: JsonItem): Backend[] | undefined {
  const isWhole = ({value}: JsonItem): boolean => !value.cut && (!value.unnamedPorts || service.ports.length === 1);
  const useSlices = slices.length > 0 && slices.every(isWhole) && !(endpoints && slices[0].value.abridged);
  const used = useSlices ? slices : endpoints && isWhole(endpoints) ? [endpoints] : undefined;
  return used?.flatMap(({value, place}) => {
    const backends = (useSlices ? ofSlice : ofEndpoints)(value, place);
    if (!value.unnamedPorts) return backends;
    return backends.map(each => ({...each, portName: service.ports[0].name, protocol: service.ports[0].protocol}));
  });
}

function ofEndpoints(value: Json, place: Place): Backend[] {
  return objectsOf(value.subsets).flatMap(subset => {
    const members = (list: unknown, ready: boolean): Member[] =>
      objectsOf(list).map(of => ({ip: of.ip, of, ready, draining: false}));
    return combine(
      [...members(subset.addresses, true), ...members(subset.notReadyAddresses, false)],
      subset.ports,
      place,
    );
  });
}

function ofSlice(value: Json, place: Place): Backend[] {
  const members = objectsOf(value.endpoints).map(of => {
    const {ready, serving, terminating} = objectOf(of.conditions);
    // kube-proxy uses only an endpoint's first address.
    return {
      ip: textsOf(of.addresses)[0],
      of,
      ready: ready !== false,
      draining: terminating === true && serving !== false,
    };
  });
  return combine(members, value.ports, place);
}

const namesOf = (list: unknown): string[] => objectsOf(list).flatMap(each => textOf(each.name) ?? []);
const hintsOf = ({forZones, forNodes}: Json): Backend['hints'] => ({
  zones: namesOf(forZones),
  nodes: namesOf(forNodes),
});

function combine(members: readonly Member[], ports: unknown, place: Place): Backend[] {
  const backends: Backend[] = [];
  for (const each of objectsOf(ports)) {
    const port = portOf(each.port);
    const portName = textOf(each.name) ?? '';
    const protocol = protocolNumber(textOf(each.protocol) ?? '') ?? Proto.Tcp;
    for (const {ip, of, ready, draining} of members) {
      const address = parseAddress(textOf(ip) ?? '');
      const node = textOf(of.nodeName) ?? textOf(objectOf(of.topology)['kubernetes.io/hostname']);
      const pod = textOf(objectOf(of.targetRef).name);
      const hints = of.hints ? hintsOf(objectOf(of.hints)) : undefined;
      if (address && port) backends.push({address, port, portName, protocol, ready, draining, node, pod, hints, place});
    }
  }
  return backends;
}
