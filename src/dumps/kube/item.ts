import {extended} from '../../base/extended.ts';
import type {Place} from '../../base/problem.ts';
import type {Hidden, IgnoringLabel} from '../../model/cluster.ts';
import {type Json, type JsonItem, objectOf, textOf} from '../json.ts';

/** An object in the API's shape, whatever form it was given in. */
export type KubeItem = JsonItem & {
  /** Set if it was made from a table or `describe`. */
  readonly hidden?: readonly Hidden[];
  /** Its list of endpoints is cut short. */
  readonly cut?: boolean;
  readonly unnamedPorts?: boolean;
  /** Where the list starts that has it and all others of its kind in the cluster. */
  readonly listing?: Place;
  /** The input has another copy of it that differs. */
  readonly disputed?: boolean;
};

export const SERVICE_NAME = 'kubernetes.io/service-name';
export const PROXY_NAME = 'service.kubernetes.io/service-proxy-name';
export const HEADLESS = 'service.kubernetes.io/headless';

export const isKubeObject = (item: Json): boolean => 'kind' in item && 'metadata' in item;

export const nameOf = (value: Json): string | undefined => textOf(objectOf(value.metadata).name);
export const namespaceOf = (value: Json): string | undefined => textOf(objectOf(value.metadata).namespace);
export const labelsOf = (value: Json): Json => objectOf(objectOf(value.metadata).labels);
/** Undefined for none: collections of old have left them out, and so does a table. */
export const shownLabelsOf = ({value}: KubeItem): Json | undefined =>
  Object.keys(labelsOf(value)).length > 0 ? labelsOf(value) : undefined;
export const annotationsOf = (value: Json): Json => objectOf(objectOf(value.metadata).annotations);

/** Of a slice, the name of the Service that it is for, if any. Of any other object, its own. */
export const ownerOf = (value: Json): string | undefined =>
  value.kind === 'EndpointSlice' ? textOf(labelsOf(value)[SERVICE_NAME]) : nameOf(value);

/** kube-proxy asks only whether these labels exist. */
export function ignoringLabelOf(value: Json): IgnoringLabel | undefined {
  const labels = labelsOf(value);
  if (labels[HEADLESS] !== undefined) return 'headless';
  return labels[PROXY_NAME] === undefined ? undefined : 'proxy-name';
}

const SELECTS = /^(?:-l|--selector|--field-selector|-f$|--filename|[ef]?grep$|head$|tail$|awk$|sed$)|\bselect\(/;

/** Takes the members of one list that kubectl printed, and marks the kinds of which it has all in the cluster. */
export function asListing(items: readonly KubeItem[], command: readonly string[] = []): KubeItem[] {
  const firstNamespaces = new Map<unknown, string | undefined>();
  const spread = new Set<unknown>();
  for (const {value} of items) {
    if (!firstNamespaces.has(value.kind)) firstNamespaces.set(value.kind, namespaceOf(value));
    else if (firstNamespaces.get(value.kind) !== namespaceOf(value)) spread.add(value.kind);
  }
  const selects = command.some(word => SELECTS.test(word));
  const askedForAll = command.some(word => /^(?:-A|--all-namespaces(?:=true)?)$/.test(word));
  const isWhole = ({kind}: Json): boolean => !selects && (askedForAll || spread.has(kind));
  return items.map(item => extended(item, {listing: isWhole(item.value) ? items[0].place : undefined}));
}
