import type {Json} from '../../dumps/json.ts';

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

/** A label may say anything, so pods and namespaces keep only those that a NetworkPolicy selects by. */
export function withSelectedLabels(items: readonly Json[]): Json[] {
  const keys = new Set(keysIn(items.filter(({kind}) => kind === 'NetworkPolicy')));
  return items.map(item => {
    const {kind, metadata} = item as Item;
    if (kind !== 'Pod' && kind !== 'Namespace') return item;
    const labels = Object.fromEntries(Object.entries(metadata?.labels ?? {}).filter(([key]) => keys.has(key)));
    return {...item, metadata: {...metadata, labels: keys.size > 0 ? {...labels, ...TRIMMED} : undefined}};
  });
}
