import type {Failure} from '../input/manifest.ts';
import type {KubeObjects} from '../state/cluster.ts';
import type {Json} from '../state/json.ts';
import {readKubeObjects} from '../state/kube/objects.ts';
import type {Kubectl} from './kubectl.ts';

export const OBJECTS_FILE = 'kubectl.json';

/** The fields to keep: a whole value, or some of an object's. It applies to each element of a list. */
type Fields = true | {readonly [name: string]: Fields};

const whole = (...names: string[]): Record<string, Fields> => Object.fromEntries(names.map(name => [name, true]));
const NAME = whole('name', 'namespace');
const PAGE = 500;

/** Only what hopline reads, named field by field, so that no environment variable, argument or annotation is saved. */
const KINDS: readonly {kind: string; apiVersion: string; path: string; fields: Fields}[] = [
  {
    kind: 'Node',
    apiVersion: 'v1',
    path: '/api/v1/nodes',
    fields: {
      metadata: {...NAME, annotations: whole('flannel.alpha.coreos.com/backend-data')},
      spec: whole('podCIDR', 'podCIDRs'),
      status: whole('addresses'),
    },
  },
  {
    kind: 'Service',
    apiVersion: 'v1',
    path: '/api/v1/services',
    fields: {
      metadata: {...NAME, annotations: whole('service.beta.kubernetes.io/load-balancer-source-ranges')},
      spec: whole(
        ...['type', 'clusterIP', 'clusterIPs', 'externalIPs', 'ports', 'selector', 'sessionAffinity'],
        ...['externalTrafficPolicy', 'internalTrafficPolicy', 'loadBalancerSourceRanges'],
      ),
      status: {loadBalancer: {ingress: whole('ip', 'ipMode')}},
    },
  },
  {
    kind: 'EndpointSlice',
    apiVersion: 'discovery.k8s.io/v1',
    path: '/apis/discovery.k8s.io/v1/endpointslices',
    fields: {
      metadata: {...NAME, labels: whole('kubernetes.io/service-name')},
      ...whole('addressType', 'ports'),
      endpoints: {...whole('addresses', 'conditions', 'nodeName'), targetRef: {kind: true, ...NAME}},
    },
  },
  {
    kind: 'Pod',
    apiVersion: 'v1',
    path: '/api/v1/pods',
    fields: {metadata: NAME, spec: whole('nodeName', 'hostNetwork'), status: whole('phase', 'podIP', 'podIPs')},
  },
];

function keep(value: unknown, fields: Fields): unknown {
  if (fields === true || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(element => keep(element, fields));
  return Object.fromEntries(
    Object.entries(fields).map(([name, inner]) => [name, keep(Reflect.get(value, name), inner)]),
  );
}

export type Fetched = {readonly items: readonly Json[]; readonly failures: readonly Failure[]};

/** A kind that the user may not list does not cost the others. */
export async function fetchObjects(kubectl: Kubectl): Promise<Fetched> {
  const items: Json[] = [];
  const failures: Failure[] = [];
  for (const {kind, apiVersion, path, fields} of KINDS) {
    const ofKind: Json[] = [];
    try {
      // Page by page, since a large cluster's pods do not fit in one string.
      let next: string | undefined = '';
      do {
        const query: string = `limit=${PAGE}&continue=${encodeURIComponent(next)}`;
        const page = JSON.parse(await kubectl.run(['get', '--raw', `${path}?${query}`]));
        for (const item of page.items) ofKind.push({apiVersion, kind, ...(keep(item, fields) as object)});
        next = page.metadata.continue;
      } while (next);
      for (const item of ofKind) items.push(item);
    } catch (error) {
      const {message} = error as Error;
      failures.push({command: `kubectl get ${path.split('/').at(-1)}`, message});
      if (!/forbidden|NotFound/i.test(message)) break;
    }
  }
  return {items, failures};
}

export const objectsOf = ({items}: Fetched): KubeObjects =>
  readKubeObjects(items.map(value => ({value, place: {file: OBJECTS_FILE, line: 1}})));

/** As `kubectl get -o json` prints them. */
export const objectsText = ({items}: Fetched): string =>
  `${JSON.stringify({apiVersion: 'v1', kind: 'List', items}, null, 1)}\n`;
