// One object may be in the input several times: in different forms, or saved at different times.

import {isDeepStrictEqual} from 'node:util';
import {familyOf, formatEndpoint} from '../../base/address.ts';
import {extended} from '../../base/extended.ts';
import {groupBy} from '../../base/maps.ts';
import {formatPlace, type ReportProblem} from '../../base/problem.ts';
import {listOf} from '../../base/words.ts';
import {objectOf, objectsOf, textsOf} from '../json.ts';
import {listedIn} from './backends.ts';
import {fieldsRead, type Kind} from './fields.ts';
import {type KubeItem, nameOf, namespaceOf, ownerOf} from './item.ts';
import {readPod} from './node-and-pod.ts';
import {isManifest, readService} from './service.ts';

/** What every form shows of an object. Undefined is what this copy does not show. */
type Outline = readonly (string | undefined)[];

function outlineOfEndpoints(item: KubeItem): Outline {
  if (item.cut) return [];
  const listed = listedIn(item).filter(({ready}) => ready);
  // `describe` may show both families, where an Endpoints object has one.
  return [4, 6].map(family => {
    const own = listed.filter(({address}) => familyOf(address) === family);
    const ends = own.map(({address, port}) => formatEndpoint(address, port));
    return own.length > 0 || listed.length === 0 ? [...new Set(ends)].sort().join() : undefined;
  });
}

const OUTLINES: Readonly<Record<Kind, (item: KubeItem) => Outline>> = {
  ServiceCIDR: () => [],
  Node: () => [],
  NetworkPolicy: () => [],
  CiliumNetworkPolicy: () => [],
  CiliumClusterwideNetworkPolicy: () => [],
  CiliumEndpoint: () => [],
  CiliumIdentity: () => [],
  CiliumNode: () => [],
  ConfigMap: () => [],
  Namespace: () => [],
  Pod: item => [readPod(item)].flatMap(({addresses, node}) => [addresses[0], node]),
  Service(item) {
    const {clusterIps, ports} = readService(item);
    const offered = ports.map(({protocol, port, nodePort}) => [protocol, port, nodePort]);
    return isManifest(item) ? [] : [clusterIps[0], offered.join()];
  },
  Endpoints: outlineOfEndpoints,
  EndpointSlice({value, cut}) {
    const listed = objectsOf(value.endpoints).flatMap(({addresses}) => textsOf(addresses));
    return cut ? [] : [listed.sort().join()];
  },
};

const isFull = (item: KubeItem): boolean => !item.hidden && !isManifest(item);

const contentOf = (kind: Kind, {value}: KubeItem) =>
  fieldsRead(kind, {...value, metadata: {...objectOf(value.metadata), resourceVersion: undefined}});

function agree(kind: Kind, a: KubeItem, b: KubeItem): boolean {
  if (isFull(a) && isFull(b)) return isDeepStrictEqual(contentOf(kind, a), contentOf(kind, b));
  const other = OUTLINES[kind](b);
  return OUTLINES[kind](a).every((fact, at) => fact === undefined || other[at] === undefined || fact === other[at]);
}

const lackOf = (item: KubeItem): number => (item.cut || isManifest(item) ? 100 : (item.hidden?.length ?? -1));
const versionOf = ({value}: KubeItem): number => Number(objectOf(value.metadata).resourceVersion) || 0;
const fullestAndNewestLast = (a: KubeItem, b: KubeItem): number => lackOf(b) - lackOf(a) || versionOf(a) - versionOf(b);

const isNeverInTable = ({kind}: KubeItem['value']): boolean => /^Cilium|^ConfigMap$|NetworkPolicy$/.test(`${kind}`);

/** A table printed without -A names no namespace. Its object gets that of the one namesake that it can be, or belong to. */
export function withNamespaces(items: readonly KubeItem[]): readonly KubeItem[] {
  const lacksOne = ({value}: KubeItem): boolean =>
    !['Node', 'Namespace'].includes(`${value.kind}`) && !isNeverInTable(value) && namespaceOf(value) === undefined;
  if (!items.some(lacksOne)) return items;
  const keyOf = ({value}: KubeItem): string => `${value.kind === 'Pod'} ${ownerOf(value)}`;
  const withOne = items.filter(({value}) => !isNeverInTable(value) && namespaceOf(value) !== undefined);
  const qualified = groupBy(withOne, keyOf);
  const soleNamespace = (among: readonly KubeItem[]): string | undefined => {
    const [first, ...others] = new Set(among.map(({value}) => namespaceOf(value)));
    return others.length === 0 ? first : undefined;
  };
  return items.map(item => {
    if (!lacksOne(item)) return item;
    const {value} = item;
    const namesakes = qualified.get(keyOf(item)) ?? [];
    const alike = namesakes.filter(other => other.value.kind === value.kind && agree(value.kind as Kind, item, other));
    const namespace = soleNamespace(namesakes) ?? soleNamespace(alike);
    return {...item, value: {...value, metadata: {...objectOf(value.metadata), namespace}}};
  });
}

/** One copy of each object of a kind: the fullest, then the newest, then the last. Reports those that differ. */
export function oneOfEach(kind: Kind, items: KubeItem[], report: ReportProblem): KubeItem[] {
  const listings = [...new Set(items.map(({listing}) => listing))].filter(listing => !!listing);
  const isOneList = items.every(({listing, hidden}) => listing === items[0].listing && listing && !hidden);
  if (isOneList) return items;
  const disputes: {chosen: KubeItem; name: string; other: KubeItem['place']}[] = [];
  const byName = groupBy(items, ({value}) => `${namespaceOf(value) ?? ''}/${nameOf(value)}`);
  const found = [...byName].map(([key, copies]) => {
    if (copies.length === 1 && listings.length === 0) return copies[0];
    const chosen = copies.toSorted(fullestAndNewestLast).at(-1) as KubeItem;
    const lacking = listings.find(listing => !copies.some(copy => copy.listing === listing));
    const differing = copies.find(copy => copy !== chosen && !agree(kind, chosen, copy));
    // A manifest need never have been applied.
    const other = differing?.place ?? (isManifest(chosen) ? undefined : lacking);
    if (other) disputes.push({chosen, name: key.replace(/^\//, ''), other});
    return extended(chosen, {listing: copies.find(({listing}) => listing)?.listing, disputed: other !== undefined});
  });
  for (const alike of groupBy(disputes, ({chosen, other}) => `${chosen.place.file}\n${other.file}`).values()) {
    const [{chosen, other}] = alike;
    const names = listOf(alike.map(({name}) => name));
    const message = `${formatPlace(other)} disagrees with this file about ${kind} ${names}; this copy is used, but give the objects of one moment only`;
    report({...chosen.place, message});
  }
  return found;
}
