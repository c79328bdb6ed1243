import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {after, before, describe, test} from 'node:test';
import {ciliumTool, RECORDED} from '../support/cilium-agent.js';
import {IMAGE, lackingKubernetes, POD, PROXY_IMAGE, removeCgroups, startKubernetes} from '../support/kubernetes.js';
import {CLI, lacking, until} from '../support/namespaces.js';
import {
  assertBothStories,
  BLOCKED,
  CLIENT,
  DESK,
  request,
  SERVER,
  startSshd,
  twoNodes,
  vainRequest,
  WEB,
} from '../support/two-nodes.js';

const SECRET = 'hunter2';
const annotations = {'example.com/token': SECRET};

const service = (name, clusterIP, port) => [
  {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {name, annotations},
    spec: {clusterIP, ports: [{port: 80, targetPort: port}]},
  },
  {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: {name, labels: {'kubernetes.io/service-name': name}},
    addressType: 'IPv4',
    ports: [{name: '', port}],
    endpoints: [{addresses: [SERVER], nodeName: 'node2', conditions: {ready: true}}],
  },
];

const OBJECTS = [
  ...service('web', WEB, 8080),
  ...service('blocked', BLOCKED, 9090),
  {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: {name: 'no-visitors', annotations},
    spec: {podSelector: {matchLabels: {app: 'vault'}}},
  },
  {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {name: 'unscheduled', annotations},
    spec: {containers: [{name: 'main', image: IMAGE, args: [SECRET], env: [{name: 'PASSWORD', value: SECRET}]}]},
  },
];

const KUBE_PROXY = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: {name: 'kube-proxy-x7k2p', namespace: 'kube-system'},
  spec: {
    nodeName: 'node2',
    hostNetwork: true,
    automountServiceAccountToken: false,
    containers: [{name: 'kube-proxy', image: PROXY_IMAGE, securityContext: {capabilities: {add: ['NET_ADMIN']}}}],
  },
};

const ciliumObjects = tool => {
  const mounts = Object.entries({'/bin/cilium-dbg': tool, '/maps': RECORDED});
  const names = {kind: 'CiliumNetworkPolicy', plural: 'ciliumnetworkpolicies'};
  const schema = {openAPIV3Schema: {type: 'object', 'x-kubernetes-preserve-unknown-fields': true}};
  const toPorts = [{ports: [{port: '80'}], rules: {http: [{headers: [`X-Key: ${SECRET}`]}]}}];
  const volumeMounts = mounts.map(([mountPath], index) => ({name: `v${index}`, mountPath, readOnly: true}));
  return [
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {name: 'cilium-b4xq9', namespace: 'kube-system', labels: {'k8s-app': 'cilium'}},
      spec: {
        ...KUBE_PROXY.spec,
        terminationGracePeriodSeconds: 0,
        containers: [{name: 'cilium-agent', image: IMAGE, volumeMounts}],
        volumes: mounts.map(([, path], index) => ({name: `v${index}`, hostPath: {path}})),
      },
    },
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: {name: 'cilium-config', namespace: 'kube-system'},
      data: {'routing-mode': 'tunnel', 'kvstore-opt': SECRET},
    },
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: {name: `${names.plural}.cilium.io`},
      spec: {
        group: 'cilium.io',
        scope: 'Namespaced',
        names,
        versions: [{name: 'v2', served: true, storage: true, schema}],
      },
    },
    {
      apiVersion: 'cilium.io/v2',
      kind: names.kind,
      metadata: {name: 'only-the-till'},
      spec: {endpointSelector: {matchLabels: {app: 'vault'}}, ingress: [{toPorts}]},
    },
  ];
};

describe('collect through Kubernetes', {skip: lackingKubernetes() || lacking('iptables', 'curl', 'sshd')}, () => {
  let lab;
  let kubectl;
  before(async () => {
    lab = await twoNodes();
    kubectl = await startKubernetes(lab);
    await apply(...OBJECTS);
  });
  after(async () => {
    lab.destroy();
    await removeCgroups();
  });

  const at = path => join(lab.folder, path);
  const apply = (...items) => {
    writeFileSync(at('objects.json'), JSON.stringify({apiVersion: 'v1', kind: 'List', items}));
    return until('the objects', async () => (await kubectl('apply', '-f', 'objects.json')).status === 0);
  };
  const collect = (args, options) =>
    lab.start('desk', [process.execPath, CLI, 'collect', '--image', IMAGE, '-d', '5m', ...args], options);
  const printed = file => execFileSync('tcpdump', ['-nr', at(file)], {encoding: 'utf8', stdio: 'pipe'});
  const traffic = () => `${request(lab, 'client', WEB)}; ${vainRequest(lab, 'client', BLOCKED)}`;
  const capturing = () => ['node1', 'node2'].filter(node => lab.processes(node).some(({name}) => name === 'tcpdump'));
  const nothingLeft = () =>
    until(
      'the pods to go',
      async () => (await kubectl('get', 'pods', '-o', 'name')).out === 'pod/unscheduled\n' && capturing().length === 0,
    );

  test('captures on all nodes, and saves objects without their secrets', async () => {
    const run = collect(['--kube', '-o', 'all', '--run', traffic()]);
    assert.equal(await run.ended, 0, run.err);
    await assertBothStories(lab, 'all');
    assert.match(run.out, /service (default\/)?web/);
    const objects = readFileSync(at('all/kubectl.json'), 'utf8');
    assert.ok(objects.includes('"no-visitors"') && objects.includes('"vault"'));
    assert.ok(objects.includes('"unscheduled"') && !objects.includes(SECRET));
    assert.doesNotMatch(printed('all/node1/any.pcap'), /\.10250\b/);
    await nothingLeft();
  });

  test("--service adds the Service's nodes, and keeps all halves of its traffic and no other", async () => {
    const other = request(lab, 'client', '10.244.2.1:81');
    const run = collect([
      '--kube',
      'node1',
      '--service',
      'web',
      'default/blocked',
      '-o',
      'chosen',
      '--run',
      `${other}; ${traffic()}`,
    ]);
    assert.equal(await run.ended, 0, run.err);
    await assertBothStories(lab, 'chosen');
    for (const node of ['node1', 'node2']) assert.doesNotMatch(printed(`chosen/${node}/any.pcap`), /\.81\b[: ]|\.6443/);
    await nothingLeft();
  });

  test('--pod captures inside the pod too, and only its node gets the rights for that', async t => {
    const container = {name: 'main', image: IMAGE, command: ['httpd', '-f', '-h', '/etc']};
    const spec = {
      nodeName: 'node1',
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 0,
      containers: [container],
    };
    await apply({apiVersion: 'v1', kind: 'Pod', metadata: {name: 'shop'}, spec});
    t.after(() => kubectl('delete', 'pod', 'shop'));
    await until('its address', async () =>
      (await kubectl('get', 'pod', 'shop', '-o', 'wide')).out.match(`Running.*${POD}`),
    );
    const inPod = 'kubectl exec shop -- wget -qO /dev/null http://127.0.0.1/protocols';
    const rights = `kubectl get pods -l app.kubernetes.io/name=hopline -o json >rights.json`;
    const run = collect([
      '--kube',
      'node2',
      '--pod',
      'shop',
      '-o',
      'pod',
      '--run',
      `${request(lab, 'client', POD)}; ${inPod}; ${rights}`,
    ]);
    assert.equal(await run.ended, 0, run.err);
    assert.match(run.out, /node1 +veth-pod +out.*shop +eth0 +in/s);
    assert.match(run.out, /shop +lo +in +127\.0\.0\.1/);
    assert.match(readFileSync(at('pod/node1/namespaces/shop/ss.txt'), 'utf8'), /LISTEN.*:80 .*httpd/);
    const {items} = JSON.parse(readFileSync(at('rights.json'), 'utf8'));
    assert.deepEqual(
      items.map(({spec}) => [spec.nodeName, spec.hostPID === true, JSON.stringify(spec).includes('SYS_ADMIN')]).sort(),
      [
        ['node1', true, true],
        ['node2', false, false],
      ],
    );
  });

  test('a killed hopline leaves no pod', async () => {
    const run = collect(['--kube', '--service', 'web', '-o', 'killed']);
    await run.says(/capturing on/);
    assert.deepEqual(capturing(), ['node2']);
    run.child.kill('SIGKILL');
    await nothingLeft();
  });

  test('nor does one that is killed while its pods start', async () => {
    const run = collect(['--kube', '-o', 'early']);
    await until('a pod', async () => /hopline/.test((await kubectl('get', 'pods', '-o', 'name')).out));
    run.child.kill('SIGKILL');
    await until('kubectl to end', () => !lab.processes('desk').some(({name}) => name === 'kubectl'));
    await nothingLeft();
  });

  test('an image that cannot be pulled, and an unknown node or Service, are named', async () => {
    for (const [args, message] of [
      [['node1', '--image', 'localhost/absent:1'], /node1.*did not start: (ErrImagePull|ImagePullBackOff)/],
      [['node9'], /no node node9; it has node1, node2/],
      [['--service', 'absent'], /no Service absent/],
    ]) {
      const run = collect(['--kube', ...args, '-o', 'never']);
      assert.equal(await run.ended, 2);
      assert.match(run.err, message);
    }
    await nothingLeft();
  });

  test("--ssh saves the cluster's objects too", async () => {
    const run = collect(['--ssh', '192.168.77.12', '-d', '0.2', '-o', 'over-ssh'], {env: await startSshd(lab)});
    await run.ended;
    assert.deepEqual(readdirSync(at('over-ssh')).sort(), ['kubectl.json', 'manifest.json', 'node2']);
  });

  const assertCollected = async (run, folder) => {
    assert.equal(await run.ended, 0, run.err);
    assert.deepEqual(readdirSync(at(folder)).sort(), ['kubectl.json', 'manifest.json', 'node2']);
    assert.ok(existsSync(at(`${folder}/node2/any.pcap`)));
    await nothingLeft();
  };
  const briefly = folder => ['--kube', '--service', 'web', '-o', folder, '--run', request(lab, 'client', WEB)];

  test('a hangup keeps the capture and leaves no pod', async () => {
    const run = collect(['--kube', 'node2', '-o', 'hung-up'], {detached: true});
    await run.says(/capturing on/);
    process.kill(-run.child.pid, 'SIGHUP');
    await assertCollected(run, 'hung-up');
  });

  test("works where the server's URL has a path", async t => {
    const gateway = lab.start('desk', ['kubectl', 'proxy', '--api-prefix=/clusters/blue/', '--reject-paths=^$']);
    t.after(() => gateway.child.kill());
    await gateway.says(/Starting to serve/);
    const config = JSON.parse(readFileSync(at('kubeconfig'), 'utf8'));
    config.clusters[0].cluster = {server: 'http://127.0.0.1:8001/clusters/blue'};
    writeFileSync(at('gateway-config'), JSON.stringify(config));
    await assertCollected(collect(briefly('by-path'), {env: {KUBECONFIG: at('gateway-config')}}), 'by-path');
  });

  test("works with nothing but a pod's service account", async () => {
    writeFileSync(at('token'), (await kubectl('create', 'token', 'default')).out);
    const account = `mount -t tmpfs none /run; folder=/run/secrets/kubernetes.io/serviceaccount; mkdir -p $folder
      cp token $folder; cp certificates/apiserver.crt $folder/ca.crt; printf default >$folder/namespace; exec "$@"`;
    const command = [process.execPath, CLI, 'collect', '--image', IMAGE, '--kube', '--service', 'web', '-d', '5m'];
    const env = {KUBECONFIG: '', HOME: lab.folder, KUBERNETES_SERVICE_HOST: DESK, KUBERNETES_SERVICE_PORT: '6443'};
    const run = lab.start('desk', ['unshare', '--mount', 'sh', '-ec', account, 'sh', ...command, '-o', 'in-pod'], {
      env,
    });
    await run.says(/capturing on/);
    run.child.kill('SIGINT');
    await assertCollected(run, 'in-pod');
  });

  test('says once what to do when Pod Security refuses the pods, and that works', async () => {
    const labels = {'pod-security.kubernetes.io/enforce': 'baseline'};
    await apply({apiVersion: 'v1', kind: 'Namespace', metadata: {name: 'strict', labels}});
    await kubectl('create', 'serviceaccount', 'default', '--namespace=strict');
    const refused = collect(['--kube', '--namespace', 'strict', '-o', 'refused']);
    assert.deepEqual([await refused.ended, existsSync(at('refused'))], [2, false]);
    assert.match(refused.err, /node1 is left out: .*violates PodSecurity "baseline/);
    const cure = refused.err.match(/^ +kubectl .*/gm);
    assert.equal(cure.length, 2);
    assert.equal((await lab.run('desk', ['sh', '-ec', cure.join('\n')])).status, 0);
    // A controller manager would make this.
    await kubectl('create', 'serviceaccount', 'default', '--namespace=hopline');
    await assertCollected(collect([...briefly('allowed'), '--namespace', 'hopline']), 'allowed');
  });

  test('skips Windows nodes, and says so', async t => {
    await apply({apiVersion: 'v1', kind: 'Node', metadata: {name: 'win1', labels: {'kubernetes.io/os': 'windows'}}});
    t.after(() => kubectl('delete', 'node', 'win1'));
    const mixed = collect(['--kube', 'win1', ...briefly('mixed').slice(1)]);
    await assertCollected(mixed, 'mixed');
    assert.match(mixed.err, /win1 is left out: it runs Windows/);
    const alone = collect(['--kube', 'win1', '-o', 'never']);
    assert.equal(await alone.ended, 2);
    assert.match(alone.err, /it runs Windows.*no node could capture/s);
  });

  test("as kubectl's plugin, and in live, Cilium's maps are read in its pod, and its objects without secrets", async t => {
    writeFileSync(at('cilium-dbg'), ciliumTool({folder: '/maps'}), {mode: 0o755});
    lab.sh('node2', 'ip link add cilium_host type veth peer name cilium_net');
    t.after(() => lab.sh('node2', 'ip link delete cilium_host'));
    await kubectl('create', 'serviceaccount', 'default', '--namespace=kube-system');
    await apply(...ciliumObjects(at('cilium-dbg')));
    t.after(() => kubectl('delete', 'pod', '--namespace=kube-system', 'cilium-b4xq9'));
    await kubectl('wait', '--for=condition=Ready', '--timeout=5m', '--namespace=kube-system', 'pod/cilium-b4xq9');

    mkdirSync(at('plugins'));
    symlinkSync(join(dirname(CLI), 'kubectl-hopline.js'), at('plugins/kubectl-hopline'));
    const env = {PATH: `${at('plugins')}:${process.env.PATH}`, KUBECONFIG: at('absent')};
    const cluster = ['--kubeconfig', 'kubeconfig', '--context', 'lab'];
    const words = ['--image', IMAGE, '-d', '5m', ...briefly('cilium').slice(1)];
    const run = lab.start('desk', ['kubectl', 'hopline', '-n', 'kube-system', 'collect', ...cluster, ...words], {env});
    await assertCollected(run, 'cilium');
    assert.match(run.err, /read node2\/cilium-bpf-ct-list.txt and 14 other files in the pod kube-system\/cilium-b4xq9/);
    const live = [process.execPath, CLI, 'live', ...cluster, '-d', '0.1', '--save', 'cilium-live'];
    assert.equal((await lab.run('node2', live, {env})).status, 0);

    for (const folder of ['cilium', 'cilium-live']) {
      for (const name of readdirSync(RECORDED))
        assert.deepEqual(readFileSync(at(`${folder}/node2/${name}`)), readFileSync(join(RECORDED, name)), name);
      const objects = readFileSync(at(`${folder}/kubectl.json`), 'utf8');
      assert.ok(objects.includes('"only-the-till"') && objects.includes('"routing-mode"') && !objects.includes(SECRET));
    }
  });

  // Last, since a legacy table cannot be removed.
  test("legacy rules are unknown until kube-proxy's pod can print them", async () => {
    lab.sh('node2', 'iptables-legacy -A FORWARD -p tcp --dport 7070 -j DROP');
    const traced = async folder => {
      const run = collect(['--kube', 'node2', '-o', folder, '--run', request(lab, 'client', WEB)]);
      await assertCollected(run, folder);
      const query = ['--from', CLIENT, '--to', `${SERVER}:7070`, '--node', 'node2', '--in', 'flannel.1'];
      return lab.run('desk', [process.execPath, CLI, 'trace', folder, ...query]);
    };
    const blind = await traced('blind');
    assert.match(blind.err, /iptables-legacy-save failed on node2.*no kube-proxy pod.*--ssh/);
    assert.match(blind.out, /iptables-legacy rules of node2 could not be read/);

    await kubectl('create', 'serviceaccount', 'default', '--namespace=kube-system');
    await apply(KUBE_PROXY);
    await kubectl('wait', '--for=condition=Ready', '--timeout=5m', '--namespace=kube-system', 'pod/kube-proxy-x7k2p');
    const lent = await traced('lent');
    assert.match(lent.out, /DROP.*node2\/iptables-legacy-save.txt:\d+/s);
    assert.doesNotMatch(lent.out + lent.err, /could not be read|legacy-save failed/);
  });
});
