import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {test} from 'node:test';
import {dump} from 'js-yaml';
import {create} from 'tar';
import {gatherEvidence} from '../../src/input/gather.ts';
import {labelsOf} from '../../src/model/cilium/identities.ts';
import {recorded} from '../state/cilium-agents.js';
import {runHopline} from '../support/hopline.js';
import {enter, gather, plain, problemsOf} from './folder.js';

const TIME = '20270102-114504';
const TOP = `cilium-sysdump-${TIME}`;
const AGENTS = {node1: 'cilium-x7k2p', node2: 'cilium-9bq4d'};
const RECORDED = recorded('bugtool', {only: /^[^/]+$/});
const bugtoolName = number => `cilium-bugtool-${TIME}.743+0000-UTC-20261690${number}`;
const bugtool = (node, folder) => recorded(`bugtool/${node}`, {under: `${folder}/`});
const addressesOf = ({cluster}) =>
  Object.fromEntries(
    [...cluster.nodes].map(([name, {interfaces}]) => [name, interfaces.get('eth0')?.addresses[0].prefix.address]),
  );
const BOTH = {node1: '192.168.0.107', node2: '192.168.0.114'};

/** As cilium-cli lays it out. Its lists are the API server's, which name the kind of Kubernetes' own objects only once. */
function sysdump(top = TOP) {
  const agents = Object.entries(AGENTS).map(([nodeName, name]) => ({
    ...{apiVersion: 'v1', kind: 'Pod', metadata: {name, namespace: 'kube-system'}},
    spec: {nodeName, hostNetwork: true},
  }));
  const objects = [
    ...agents,
    ...['kubectl.json', 'kubectl-cilium.json'].flatMap(file => JSON.parse(RECORDED[file]).items),
  ];
  const managedFields = [{fieldsV1: {'f:metadata': {'f:labels': {'.': {}}}}, manager: 'kubelet'}];
  const listOf = wanted => {
    const own = objects.filter(({kind}) => kind === wanted);
    const items = own.map(({apiVersion, kind, metadata, ...rest}) => ({
      ...(kind.startsWith('Cilium') && {apiVersion, kind}),
      metadata: {...metadata, managedFields},
      ...rest,
    }));
    const list = {
      apiVersion: own[0]?.apiVersion ?? 'v1',
      items,
      kind: `${wanted}List`,
      metadata: {resourceVersion: '9'},
    };
    return dump(list, {noArrayIndent: true, seqNoIndent: true, sortKeys: true, noRefs: true});
  };
  const lists = {
    ...{'k8s-nodes': 'Node', 'k8s-pods': 'Pod', 'k8s-services': 'Service', 'k8s-endpointslices': 'EndpointSlice'},
    ...{'k8s-networkpolicies': 'NetworkPolicy', 'k8s-events': 'Event', ciliumnetworkpolicies: 'CiliumNetworkPolicy'},
    ...{ciliumclusterwidenetworkpolicies: 'CiliumClusterwideNetworkPolicy', ciliumendpoints: 'CiliumEndpoint'},
    ...{ciliumidentities: 'CiliumIdentity', ciliumnodes: 'CiliumNode'},
  };
  const files = {
    ...Object.fromEntries(Object.entries(lists).map(([name, kind]) => [`${top}/${name}-${TIME}.yaml`, listOf(kind)])),
    [`${top}/cilium-configmap-${TIME}.yaml`]: RECORDED['cilium-configmap.yaml'],
    [`${top}/cilium-sysdump.log`]: 'Collecting Kubernetes nodes\n',
    [`${top}/k8s-pods-${TIME}.txt`]: 'NAMESPACE   NAME\n',
    [`${top}/k8s-events-${TIME}.html`]: '<!doctype html>',
    [`${top}/logs-${AGENTS.node1}-cilium-agent-${TIME}-prev.log`]: 'level=info msg=starting\n',
    [`${top}/gops-${AGENTS.node1}-cilium-agent-${TIME}-stack.txt`]: 'goroutine 1 [running]:\n',
    [`${top}/hubble-flows-${AGENTS.node1}-${TIME}.json`]: '',
    [`${top}/hubble-flows-${AGENTS.node2}-${TIME}.json`]: recorded('1.17')['hubble-observe.json'],
  };
  for (const [node, pod] of Object.entries(AGENTS)) {
    const folder = `${top}/cilium-bugtool-${pod}-${TIME}`;
    Object.assign(files, bugtool(node, folder), {[`${folder}/cmd/hostname.md`]: `ip-of-${node}\n`});
  }
  return files;
}

function assertIsSysdump(evidence) {
  assert.deepEqual([problemsOf(evidence), addressesOf(evidence)], [[], BOTH]);
  const {nodes, objects} = evidence.cluster;
  assert.deepEqual([nodes.get('node1').cilium.events, nodes.get('node2').cilium.events.length], [undefined, 8]);
  assert.deepEqual([objects.pods.length, objects.services.length, objects.policies.length], [9, 11, 2]);
  assert.deepEqual(
    objects.services.map(({amongAll, backends}) => amongAll && backends.length),
    [0, 1, 1, 1, 1, 1, 1, 1, 3, 1, 2],
  );
  assert.ok(objects.ciliumRules.length > 0);
  assert.equal(nodes.get('node1').cilium.configMap.get('tunnel-protocol').value, 'vxlan');
}

test("a sysdump's bugtools go to the nodes of their pods", async () => assertIsSysdump(await gather(sysdump())));

test('an unpacked sysdump may have any name', async () => assertIsSysdump(await gather(sysdump('ticket-41'))));

test('a trace from a packed sysdump alone', {skip: spawnSync('zip', ['-v']).error && 'needs zip'}, async () => {
  enter(sysdump());
  spawnSync('zip', ['-qr', `${TOP}.zip`, TOP]);
  assertIsSysdump(await gatherEvidence([`${TOP}.zip`]));
  const {stdout} = runHopline(['trace', `${process.cwd()}/${TOP}.zip`, '--from', 'client', '--to', 'vault:80']);
  assert.match(stdout, /policy-drop on node2.*vault-from-near/s);
});

test('without its list of pods, a sysdump has the names that the hosts give', async () => {
  const files = Object.entries(sysdump()).filter(([name]) => !/k8s-|ciliumnodes/.test(name));
  assert.deepEqual(Object.keys(addressesOf(await gather(Object.fromEntries(files)))).sort(), [
    'ip-of-node1',
    'ip-of-node2',
  ]);
});

test('bugtools side by side are of the hosts that they name, and one in a folder of its own is of that', async () => {
  const [first, second] = [1, 2].map(bugtoolName);
  enter({...bugtool('node1', `incident/${first}`), ...bugtool('node2', `incident/${second}`)});
  assert.deepEqual(addressesOf(await gatherEvidence(['incident'])), BOTH);
  for (const name of [first, second]) await create({file: `${name}.tar.gz`, gzip: true, cwd: 'incident'}, [name]);
  const packed = await gatherEvidence([`${first}.tar.gz`, `${second}.tar.gz`]);
  assert.deepEqual([problemsOf(packed), addressesOf(packed)], [[], BOTH]);
  assert.deepEqual(addressesOf(await gatherEvidence([`${second}.tar.gz`])), {node2: BOTH.node2});
  const named = await gather({...bugtool('node1', `worker-a/${first}`), ...bugtool('node2', `worker-b/${second}`)});
  assert.deepEqual(addressesOf(named), {'worker-a': BOTH.node1, 'worker-b': BOTH.node2});
});

test("a bugtool's file is read as the output of the command in its name", async () => {
  const {routes, programs, cilium} = (await gather(bugtool('node1', bugtoolName(1)))).cluster.nodes.get('node1');
  assert.equal(routes.find(({type}) => type === 'local').table, '2004');
  assert.ok(programs.some(({name, device, side}) => `${name} ${device} ${side}` === 'cil_to_netdev eth0 out'));
  assert.deepEqual(plain(cilium.ct), {all: [], whole: true});
});

test('a command that failed in a bugtool shows nothing, and one that was stopped a part', async () => {
  const top = bugtoolName(1);
  const files = bugtool('node1', top);
  const failed = command => `> Error while running '${command}':  exit status 1\n\n`;
  files[`${top}/cmd/cilium-dbg-bpf-nat-list.md`] = `Unable to open map\n${failed('cilium-dbg bpf nat list')}`;
  files[`${top}/cmd/cilium-dbg-bpf-ipcache-list.md`] += failed('cilium-dbg bpf ipcache list');
  const evidence = await gather(files);
  const {nat, ipcache} = evidence.cluster.nodes.get('node1').cilium;
  assert.deepEqual([nat, ipcache.whole, ipcache.all.length], [undefined, false, 13]);
  assert.deepEqual(
    evidence.problems.map(({message}) => message),
    ['cilium-dbg bpf ipcache list failed when this was collected, so what it would show is unknown: exit status 1'],
  );
});

test('two agents in one terminal log are two nodes', async () => {
  const log = Object.entries(AGENTS)
    .map(([node, pod]) => {
      const output = recorded(`bugtool/${node}`)['cmd/cilium-dbg-bpf-endpoint-list.md'];
      return `me@laptop:~$ kubectl -n kube-system exec ${pod} -- cilium-dbg bpf endpoint list\n${output}`;
    })
    .join('');
  const sizes = ({cluster}) =>
    Object.fromEntries([...cluster.nodes].map(([name, {cilium}]) => [name, cilium.endpoints.size]));
  assert.deepEqual(sizes(await gather({log})), {[AGENTS.node1]: 3, [AGENTS.node2]: 4});
  assert.deepEqual(sizes(await gather({log, 'kubectl.json': RECORDED['kubectl.json']})), {node1: 3, node2: 4});
});

test("Cilium's objects give identities their labels, and nodes their ranges", async () => {
  const {cluster} = await gather({'objects.json': RECORDED['kubectl-cilium.json']});
  const {endpoints, nodes} = plain(cluster.objects.cilium);
  assert.deepEqual(nodes[0], {
    name: 'node1',
    addresses: [BOTH.node1],
    routers: ['10.244.22.57'],
    podRanges: ['10.244.22.0/24'],
  });
  assert.deepEqual([endpoints[0].name, endpoints[0].id, endpoints[0].addresses], ['client', 470, ['10.244.22.196']]);
  assert.equal(labelsOf(cluster, 'node1', 1044)[0], 'k8s:app=locked');
});

test("the flows of Hubble's relay go to the nodes that they name, and to none if they name none", async () => {
  const flow = node =>
    `Mar  4 09:00:00.123${node}: shop/web:5 (ID:311) <> shop/db:80 (ID:312) Policy denied DROPPED (UDP)\n`;
  const nodes = {...bugtool('node1', `node1/${bugtoolName(1)}`), ...bugtool('node2', `node2/${bugtoolName(2)}`)};
  const linesOf = ({cluster}) =>
    [...cluster.nodes].map(([name, {cilium}]) => `${name} ${cilium.events?.map(({place}) => place.line)}`).sort();
  const named = [' [home/node2]', ' [home/node1]', ' [home/node2]'].map(flow).join('');
  for (const file of ['flows.txt', 'node1/flows.txt'])
    assert.deepEqual(linesOf(await gather({...nodes, [file]: named})), ['node1 2', 'node2 1,3']);
  const bare = await gather({...nodes, 'flows.txt': flow('')});
  assert.deepEqual(linesOf(bare), ['node1 undefined', 'node2 undefined']);
  assert.match(problemsOf(bare).join(), /^flows.txt: nothing tells which node saw these packets/);
});
