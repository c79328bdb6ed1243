import {printableJson} from '../../base/words.ts';
import {type Json, objectOf} from '../../dumps/json.ts';
import {fieldsRead, type Kind} from '../../dumps/kube/fields.ts';
import {namespaceOf} from '../../dumps/kube/item.ts';
import {readKubeObjects} from '../../dumps/kube/objects.ts';
import type {Failure} from '../../input/manifest.ts';
import type {KubeObjects} from '../../model/cluster.ts';
import type {Kubectl} from './kubectl.ts';
import {withSelectedLabels} from './labels.ts';

export const OBJECTS_FILE = 'kubectl.json';

const PAGE = 500;

type Resource = {
  readonly kind: Kind;
  readonly apiVersion: string;
  readonly plural: string;
  /** Of the only one that is wanted. */
  readonly name?: string;
  /** It only puts rules into better words, so a role without it is no failure. */
  readonly isOptional?: boolean;
};

const ENDPOINTS: Resource = {kind: 'Endpoints', apiVersion: 'v1', plural: 'endpoints'};
const RESOURCES: readonly Resource[] = [
  {kind: 'Node', apiVersion: 'v1', plural: 'nodes'},
  {kind: 'Service', apiVersion: 'v1', plural: 'services'},
  {kind: 'EndpointSlice', apiVersion: 'discovery.k8s.io/v1', plural: 'endpointslices'},
  {kind: 'Pod', apiVersion: 'v1', plural: 'pods'},
  {kind: 'NetworkPolicy', apiVersion: 'networking.k8s.io/v1', plural: 'networkpolicies', isOptional: true},
  {kind: 'Namespace', apiVersion: 'v1', plural: 'namespaces', isOptional: true},
];

const ofCilium = (kind: Kind, plural: string): Resource => ({
  kind,
  apiVersion: 'cilium.io/v2',
  plural,
  isOptional: true,
});

/** Only of a cluster that has Cilium's agents among its pods. */
function ciliumResources(items: readonly Json[]): Resource[] {
  const agent = items.find(
    ({kind, metadata}) => kind === 'Pod' && objectOf(objectOf(metadata).labels)['k8s-app'] === 'cilium',
  );
  if (!agent) return [];
  return [
    ofCilium('CiliumNetworkPolicy', 'ciliumnetworkpolicies'),
    ofCilium('CiliumClusterwideNetworkPolicy', 'ciliumclusterwidenetworkpolicies'),
    ofCilium('CiliumIdentity', 'ciliumidentities'),
    ofCilium('CiliumEndpoint', 'ciliumendpoints'),
    ofCilium('CiliumNode', 'ciliumnodes'),
    {
      kind: 'ConfigMap',
      apiVersion: 'v1',
      plural: `namespaces/${namespaceOf(agent)}/configmaps`,
      name: 'cilium-config',
      isOptional: true,
    },
  ];
}

export type Fetched = {readonly items: readonly Json[]; readonly failures: readonly Failure[]};

const isRefusal = ({message}: Error): boolean => /forbidden|NotFound/i.test(message);

/** What `get --raw` needs before a path. Some versions of kubectl leave out the path of the server's URL. In a pod there is no URL. */
async function serverPath(kubectl: Kubectl): Promise<string> {
  const asked = ['config', 'view', '--minify', '--output=jsonpath={.clusters[0].cluster.server}'];
  const server = await kubectl.run(asked).catch(() => '');
  const path = /^(?:\w+:\/\/)?[^/]*([^?#]*)/.exec(server.trim())?.[1].replace(/\/+$/, '') ?? '';
  if (path === '') return path;
  // Everyone may read /api, so a refusal means that the path was doubled. The bare path may be another cluster's.
  return kubectl.run(['get', '--raw', `${path}/api`]).then(
    () => path,
    error => (isRefusal(error) ? '' : path),
  );
}

/** Page by page, since a large cluster's pods do not fit in one string. */
async function list(kubectl: Kubectl, root: string, {kind, apiVersion, plural, name}: Resource): Promise<Json[]> {
  const path = `${root}/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${plural}`;
  const items: Json[] = [];
  let next: string | undefined = '';
  do {
    const query: string = `limit=${PAGE}&continue=${encodeURIComponent(next)}${name ? `&fieldSelector=metadata.name%3D${name}` : ''}`;
    const page = JSON.parse(await kubectl.run(['get', '--raw', `${path}?${query}`]));
    for (const item of page.items) items.push({apiVersion, kind, ...fieldsRead(kind, item)});
    next = page.metadata.continue;
  } while (next);
  return items;
}

/** A kind that the user may not list does not cost the others. */
export async function fetchObjects(kubectl: Kubectl): Promise<Fetched> {
  const root = await serverPath(kubectl);
  const lists: Json[][] = [];
  const failures: Failure[] = [];
  function* resources(): Generator<Resource> {
    yield* RESOURCES;
    yield* ciliumResources(lists.flat());
  }
  for (const resource of resources()) {
    // Before Kubernetes 1.21, and for roles that were written then, there are only Endpoints.
    const orEndpoints = (error: Error): Promise<Json[]> =>
      resource.kind === 'EndpointSlice' && isRefusal(error) ? list(kubectl, root, ENDPOINTS) : Promise.reject(error);
    try {
      lists.push(await list(kubectl, root, resource).catch(orEndpoints));
    } catch (error) {
      if (resource.isOptional && isRefusal(error as Error)) continue;
      failures.push({command: `kubectl get ${resource.plural}`, message: (error as Error).message});
      if (!isRefusal(error as Error)) break;
    }
  }
  return {items: withSelectedLabels(lists.flat()), failures};
}

export const objectsOf = ({items}: Fetched): KubeObjects =>
  readKubeObjects(items.map(value => ({value, place: {file: OBJECTS_FILE, line: 1}})));

/** As `kubectl get -o json` prints them. */
export const objectsText = ({items}: Fetched): string =>
  `${printableJson({apiVersion: 'v1', kind: 'List', items}, 1)}\n`;
