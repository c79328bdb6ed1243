import assert from 'node:assert/strict';
import {test} from 'node:test';
import {dump} from 'js-yaml';
import {FIELDS} from '../../src/dumps/kube/fields.ts';
import {readKubeObjects, withNodeNames} from '../../src/dumps/kube/objects.ts';
import {endpointsUsed, frontendsOf} from '../../src/model/frontends.ts';
import {Topology} from '../../src/model/topology/topology.ts';
import {gather, problemsOf} from '../input/folder.js';

const service = (name, spec, metadata) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: {namespace: 'mail', name, ...metadata},
  spec: {clusterIP: '10.32.0.5', ports: [{port: 25}], ...spec},
});
const slice = (owner, endpoints, {labels, ...more} = {}) => ({
  apiVersion: 'discovery.k8s.io/v1',
  kind: 'EndpointSlice',
  metadata: {namespace: 'mail', name: `${owner}-k4d2z`, labels: {'kubernetes.io/service-name': owner, ...labels}},
  addressType: 'IPv4',
  ports: [{port: 2525}],
  endpoints,
  ...more,
});
const endpoints = (name, ips, metadata) => ({
  apiVersion: 'v1',
  kind: 'Endpoints',
  metadata: {namespace: 'mail', name, ...metadata},
  subsets: [{addresses: ips.map(ip => ({ip})), ports: [{port: 2525}]}],
});
const at = (last, more) => ({addresses: [`10.8.0.${last}`], ...more});
const list = (...items) => JSON.stringify({apiVersion: 'v1', kind: 'List', items}, null, 1);
const read = (...values) => readKubeObjects(values.map(value => ({value, place: {file: 'k.json', line: 1}})));

/** For each address and port, the last number of each endpoint that is used, or what is lacking. */
const used = (objects, proxy = {node: 'oak'}) =>
  frontendsOf(objects).map(frontend => {
    const use = endpointsUsed(frontend, proxy);
    return use ? (use.lacks ?? use.endpoints.map(({address}) => address.split('.').at(-1)).join()) : 'unknown';
  });

const DRAINING = {conditions: {ready: false, terminating: true}};
const zone = name => ({hints: {forZones: [{name}]}});
const DUAL = {clusterIPs: ['10.32.0.5', 'fd32::5']};

for (const [title, objects, expected] of [
  ['no conditions mean ready', [service('mx'), slice('mx', [at(1), at(2, {conditions: {ready: false}})])], ['1']],
  ['draining ones when none is ready', [service('mx'), slice('mx', [at(1, DRAINING)])], ['1']],
  [
    'draining ones on the node before ready ones elsewhere',
    [service('mx', {internalTrafficPolicy: 'Local'}), slice('mx', [at(1, {...DRAINING, nodeName: 'oak'}), at(2)])],
    ['1'],
  ],
  [
    'one without a node is local nowhere',
    [service('mx', {internalTrafficPolicy: 'Local'}), slice('mx', [at(1)])],
    ['local'],
  ],
  ['hints of the zone', [service('mx'), slice('mx', [at(1, zone('a')), at(2, zone('b'))])], ['1']],
  ['no hints unless all have them', [service('mx'), slice('mx', [at(1, zone('a')), at(2)])], ['1,2']],
  [
    'names are no addresses',
    [
      service('mx'),
      slice('mx', []),
      slice('x', [at(1)], {addressType: 'FQDN', labels: {'kubernetes.io/service-name': 'mx'}}),
    ],
    ['any'],
  ],
  ['Endpoints show one family', [service('mx', DUAL), endpoints('mx', ['10.8.0.1'])], ['1', 'unknown']],
  ['so does one slice', [service('mx', DUAL), slice('mx', [at(1)])], ['1', 'unknown']],
  [
    'Endpoints over capacity show not all',
    [
      service('mx'),
      endpoints('mx', ['10.8.0.1'], {annotations: {'endpoints.kubernetes.io/over-capacity': 'truncated'}}),
    ],
    ['unknown'],
  ],
  [
    'a slice without the label is for no Service',
    [service('mx'), {...slice('mx', [at(1)]), metadata: {namespace: 'mail', name: 'mx'}}],
    ['unknown'],
  ],
  [
    'a headless Service is offered nowhere',
    [service('mx', {clusterIP: 'None', externalIPs: ['192.0.2.9']}), slice('mx', [at(1)])],
    [],
  ],
]) {
  test(`endpoints used: ${title}`, () => assert.deepEqual(used(read(...objects), {node: 'oak', zone: 'a'}), expected));
}

test("node hints follow the user's name for a node", () => {
  const hinted = (last, name) => at(last, {hints: {forNodes: [{name}]}});
  const objects = read(service('mx'), slice('mx', [hinted(1, 'oak.internal'), hinted(2, 'fir')]));
  assert.deepEqual(used(withNodeNames(objects, new Map([['oak.internal', 'oak']]))), ['1']);
});

test('an address is named after a Service only if that one alone can have it', () => {
  const objects = read(
    service('mx', {externalIPs: ['192.0.2.9', '192.0.2.10', '2001:db8::9'], ports: [{port: 25, nodePort: 30025}]}),
    service('spare', {clusterIP: '10.32.0.6', externalIPs: ['192.0.2.10', '10.32.0.5']}),
    service('alias', {type: 'ExternalName', clusterIP: '10.32.0.7', externalIPs: ['192.0.2.11']}),
  );
  const names = new Topology({nodes: new Map(), objects});
  const nameAt = ([address, port]) => names.serviceAt(6, {dst: address, dport: port})?.service.name;
  assert.deepEqual(
    [
      ['192.0.2.9', 25],
      ['10.32.0.5', 25],
      ['192.0.2.77', 30025],
    ].map(nameAt),
    ['mx', 'mx', 'mx'],
  );
  const nobodys = [
    ['192.0.2.10', 25],
    ['2001:db8::9', 25],
    ['10.32.0.7', 25],
    ['192.0.2.11', 25],
    ['2001:db8::77', 30025],
    ['10.32.0.6', 30025],
  ];
  assert.deepEqual(nobodys.filter(nameAt), []);
});

async function given(files) {
  const evidence = await gather(files);
  return {objects: evidence.cluster.objects, warnings: problemsOf(evidence)};
}

const TABLE = 'NAME TYPE CLUSTER-IP EXTERNAL-IP PORT(S) AGE\nmx ClusterIP 10.32.0.5 <none> 25/TCP 3d\n';

test('of copies that differ the newer is used, with a warning', async () => {
  const {objects, warnings} = await given({
    'a.json': list(service('mx', {ports: [{port: 587}]}, {resourceVersion: '900'})),
    'b.json': list(service('mx', {}, {resourceVersion: '88'})),
  });
  assert.deepEqual(
    objects.services.map(({ports, disputed}) => [ports[0].port, disputed]),
    [[587, true]],
  );
  assert.match(warnings.join(), /^a.json:5: b.json:5 .*Service mail\/mx/);
});

test('a table that contradicts the JSON is warned of', async () => {
  const {warnings} = await given({'a.json': list(service('mx', {clusterIP: '10.32.0.99'})), 'b.txt': TABLE});
  assert.match(warnings.join(), /b.txt:2 .*Service mail\/mx/);
});

test('an object that one of two whole lists lacks is warned of', async () => {
  const others = [service('a', {clusterIP: '10.32.0.1'}), service('b', {clusterIP: '10.32.0.2'}, {namespace: 'news'})];
  const {warnings} = await given({'a.json': list(...others, service('mx')), 'b.json': list(...others)});
  assert.equal(warnings.length, 1);
  assert.match(warnings[0], /Service mail\/mx/);
});

test('copies that agree are one object, from the fullest form', async () => {
  const live = service('mx', {internalTrafficPolicy: 'Local'}, {resourceVersion: '7'});
  const {objects, warnings} = await given({
    'a.json': list(live),
    'b.yaml': dump({...live, metadata: {...live.metadata, resourceVersion: '8', annotations: {note: 'x'}}}),
    'c.txt': TABLE,
    'manifest.yaml': dump({...live, metadata: {name: 'mx'}, spec: {ports: [{port: 25}]}}),
    'pods.txt':
      '$ kubectl get po -o wide\nmx-0 1/1 Running 0 2d 10.8.0.1 oak\n$ kubectl get po\nmx-0 1/1 Running 0 2d\n',
  });
  assert.deepEqual(warnings, []);
  assert.deepEqual(
    objects.services.map(({clusterIps, internalPolicy}) => [clusterIps, internalPolicy]),
    [[['10.32.0.5'], 'Local']],
  );
  assert.deepEqual(
    objects.pods.map(({addresses}) => addresses),
    [['10.8.0.1']],
  );
});

test('Endpoints without a namespace are not given to namesakes in two', async () => {
  const {objects} = await given({
    'a.json': list(service('mx'), service('mx', {clusterIP: '10.32.0.6'}, {namespace: 'news'})),
    'b.txt': 'NAME ENDPOINTS AGE\nmx 10.8.0.1:2525 3d\n',
  });
  assert.deepEqual(used(objects), ['unknown', 'unknown']);
});

test('only one unfiltered list of several namespaces has all Services', async () => {
  const [mine, theirs] = [service('mx'), service('nntp', {clusterIP: '10.32.0.6'}, {namespace: 'news'})];
  const rows = 'mail mx ClusterIP 10.32.0.5 <none> 25/TCP 3d\nnews nntp ClusterIP 10.32.0.6 <none> 25/TCP 3d\n';
  const header = 'NAMESPACE NAME TYPE CLUSTER-IP EXTERNAL-IP PORT(S) AGE\n';
  for (const [text, whole] of [
    [list(mine, theirs), true],
    [header + rows, true],
    [`$ kubectl get svc -A -o json\n${list(mine)}`, true],
    [list(mine), false],
    [`$ kubectl get svc -n mail -o json\n${list(mine)}\n$ kubectl get svc -n news -o json\n${list(theirs)}`, false],
    [`$ kubectl get svc -A -l tier=edge -o json\n${list(mine, theirs)}`, false],
    [`${dump(mine)}---\n${dump(theirs)}`, false],
    [rows, false],
    [`${header}${rows}...\n`, false],
    [`$ kubectl get svc -A | grep 25\n${rows}`, false],
  ]) {
    const {objects} = await given({'k.txt': text});
    assert.equal(objects.services[0].amongAll, whole, text);
  }
});

test('every field that is read is among those that collect keeps', () => {
  const touched = new Set();
  const watched = (value, path) =>
    typeof value !== 'object'
      ? value
      : new Proxy(value, {
          get(target, key) {
            if (Array.isArray(target)) return /^\d/.test(key.toString()) ? watched(target[key], path) : target[key];
            touched.add(JSON.stringify([...path, key]));
            return watched(target[key], [...path, key]);
          },
        });
  // Every object that the readers may look into is there, so they reach all that they would read in it.
  const filled = fields =>
    Object.fromEntries(
      Object.entries(fields).flatMap(([name, inner]) => (inner === true ? [] : [[name, filled(inner)]])),
    );
  const samples = [
    {kind: 'Node', status: {addresses: [{}], nodeInfo: {}}},
    {kind: 'Pod', spec: {containers: [{ports: [{name: 'smtp'}]}]}, status: {podIPs: [{}]}},
    {kind: 'Namespace'},
    {kind: 'NetworkPolicy', apiVersion: 'networking.k8s.io/v1'},
    {
      kind: 'Service',
      spec: {clusterIP: '10.32.0.5', sessionAffinity: 'ClientIP', ports: [{port: 25}]},
      status: {loadBalancer: {ingress: [{}]}},
    },
    {kind: 'EndpointSlice', ports: [{}], endpoints: [{conditions: {}, hints: {}, topology: {}, targetRef: {}}]},
    {kind: 'Endpoints', subsets: [{ports: [{}], addresses: [{targetRef: {}}], notReadyAddresses: [{targetRef: {}}]}]},
  ].map(sample => {
    const labels = sample.kind === 'EndpointSlice' ? {labels: {'kubernetes.io/service-name': 'mx'}} : {};
    const metadata = {...filled(FIELDS[sample.kind].metadata), namespace: 'mail', name: 'mx', ...labels};
    return watched({...filled(FIELDS[sample.kind]), ...sample, metadata}, [sample.kind]);
  });
  read(...samples, ...samples);
  read(...samples.filter(({kind}) => kind !== 'EndpointSlice'));
  const isKept = ([kind, ...keys]) =>
    ['kind', 'apiVersion'].includes(keys[0]) ||
    keys.reduce((fields, key) => fields === true || fields?.[key], FIELDS[kind]);
  const paths = [...touched].map(path => JSON.parse(path));
  assert.ok(paths.some(path => path.join() === 'Endpoints,subsets,addresses,targetRef,name'));
  assert.deepEqual(
    paths.filter(path => !isKept(path)),
    [],
  );
});
