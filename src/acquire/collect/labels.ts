import type {Json} from '../../dumps/json.ts';
import {OF_NAMESPACE, withoutSource} from '../../model/cilium-policy.ts';

type Selector = {readonly matchLabels?: object; readonly matchExpressions?: readonly {readonly key: string}[]};
type Item = {readonly kind: string; readonly metadata?: {readonly labels?: object}};

/** An object with no label at all is read as one whose labels are unknown. */
const TRIMMED = {'hopline/labels': 'trimmed'};

/** The label keys that any selector within the value tests. */
function keysIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const {matchLabels, matchExpressions}: Selector = value;
  const own = [...Object.keys(matchLabels ?? {}), ...(matchExpressions ?? []).map(({key}) => key)];
  return [...own, ...Object.values(value).flatMap(keysIn)];
}

/** A label may say anything, so pods and namespaces keep only those that a policy selects by. */
export function withSelectedLabels(items: readonly Json[]): Json[] {
  const policies = items.filter(({kind}) => `${kind}`.endsWith('NetworkPolicy'));
  const keys = new Set(keysIn(policies).map(key => withoutSource(key).replace(OF_NAMESPACE, '')));
  return items.map(item => {
    const {kind, metadata} = item as Item;
    if (kind !== 'Pod' && kind !== 'Namespace') return item;
    const labels = Object.fromEntries(Object.entries(metadata?.labels ?? {}).filter(([key]) => keys.has(key)));
    return {...item, metadata: {...metadata, labels: keys.size > 0 ? {...labels, ...TRIMMED} : undefined}};
  });
}
