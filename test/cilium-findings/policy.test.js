import assert from 'node:assert/strict';
import {test} from 'node:test';
import {parse} from 'shell-quote';
import {cited, connectionsIn, GONE, monitorDrop, NO_MAPS, objects, sample, traced, without} from './sample.js';

const from = await connectionsIn(sample());

const policyIn = ({fix}) => JSON.parse(parse(/`(printf .*?)`/.exec(fix)[1])[2]);

for (const [port, node, words] of [
  [
    49518,
    'node2',
    /ingress of pod default\/vault: NetworkPolicy default\/vault-from-near selects .* from identity 48830 \(app=client, namespace default\) to identity 21477 \(app=vault, namespace default\)\.$/,
  ],
  [41940, 'node2', /admitted on other ports/],
  [57018, 'node2', /from identity 2 \(world\)/],
  [53624, 'node2', /from identity 6 \(remote-node\)/],
  [57748, 'node1', /egress of pod default\/locked.* never matches a pod/],
  [46014, 'node1', /to identity \d+ \(cidr:198\.51\.100\.0\/24\)/],
  [52720, 'node2', /an ingressDeny rule of CiliumNetworkPolicy default\/spare-deny-vault forbids it/],
]) {
  test(`the sample's connection from port ${port} is told as ${words.source.slice(0, 50)}`, () => {
    const [finding, ...others] = from(port).findings;
    assert.deepEqual([finding.code, finding.certainty, finding.node, others], ['policy-drop', 'shown', node, []]);
    assert.match(finding.message, words);
    assert.match(cited(finding.evidence[0]), new RegExp(`^${node}/cilium-bpf-policy-get-n.txt`));
    assert.match(cited(finding.evidence[1]), /^kubectl.json/);
  });
}

test('a Deny gets no rule that allows', () => {
  assert.doesNotMatch(from(52720).findings[0].fix, /kubectl create/);
});

const ports = port => [{ports: [{port, protocol: 'TCP'}]}];

test('nodes, and clients that the tunnel calls world, are admitted as entities, and others by their address', () => {
  const ingressOf = port => policyIn(from(port).findings[0]).spec.ingress;
  assert.deepEqual(ingressOf(53624), [{fromEntities: ['remote-node'], toPorts: ports('8080')}]);
  assert.deepEqual(ingressOf(57018), [{fromEntities: ['world'], toPorts: ports('8080')}]);
  assert.deepEqual(policyIn(from(46014).findings[0]).spec.egress, [
    {to: [{ipBlock: {cidr: '198.51.100.7/32'}}], ports: [{protocol: 'TCP', port: 443}]},
  ]);
});

test('each advised policy admits its connection, once it is among the objects', async () => {
  const denied = [49518, 45392, 41940, 57018, 53624, 54392, 57748, 46014];
  const advised = denied.map(port => {
    const {metadata, ...policy} = policyIn(from(port).findings[0]);
    return {...policy, metadata: {name: `for-${port}`, namespace: metadata.namespace}};
  });
  const later = await connectionsIn(sample([objects(items => [...items, ...advised])]));
  for (const port of denied)
    assert.match(
      later(port).findings[0].message,
      new RegExp(`: \\w+ default/for-${port} admits it, but not in the data plane`),
    );
});

test('a ping is admitted by its type, across namespaces by a label of Cilium', async () => {
  const {findings} = await traced(sample(), 'coredns.kube-system', '10.244.78.122', 'icmp');
  assert.deepEqual(policyIn(findings[0]).spec.ingress, [
    {
      fromEndpoints: [
        {matchLabels: {app: 'coredns', 'k8s-app': 'kube-dns', 'k8s:io.kubernetes.pod.namespace': 'kube-system'}},
      ],
      icmps: [{fields: [{type: 8, family: 'IPv4'}]}],
    },
  ]);
});

test("a range that holds an outside client is of no use behind a node port's SNAT, and a note says so", async () => {
  const spec = {podSelector: {}, ingress: [{from: [{ipBlock: {cidr: '192.168.0.200/32'}}]}]};
  const policy = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: {name: 'office', namespace: 'default'},
    spec,
  };
  const {findings} = (await connectionsIn(sample([objects(items => [...items, policy])])))(57018);
  assert.deepEqual(
    findings.map(({code}) => code),
    ['policy-drop', 'unwanted-masquerade'],
  );
  assert.match(findings[1].fix, /externalTrafficPolicy: Local/);
  assert.equal(from(57018).findings.length, 1);
});

const NO_POLICIES = objects(items => items.filter(({kind}) => !kind.endsWith('Policy')));
const toVault = async paths => (await traced(paths, 'client', '10.244.78.122:8080')).findings[0].message;

test('a clusterwide policy is named, and one of another namespace is not', async () => {
  const spec = {endpointSelector: {matchLabels: {'k8s:app': 'vault'}}, ingress: [{}]};
  const items = [
    {apiVersion: 'cilium.io/v2', kind: 'CiliumClusterwideNetworkPolicy', metadata: {name: 'shut'}, specs: [spec]},
    {apiVersion: 'cilium.io/v2', kind: 'CiliumNetworkPolicy', metadata: {name: 'far', namespace: 'other'}, spec},
  ];
  const message = await toVault(sample([NO_POLICIES, objects(all => [...all, ...items])]));
  assert.match(message, /: CiliumClusterwideNetworkPolicy shut selects the pod, and does not admit this/);
});

test('without objects the agent names the policy, in either of its forms', async () => {
  const labels = [
    ['derived-from', 'NetworkPolicy'],
    ['name', 'mine'],
    ['namespace', 'default'],
  ].map(([key, value]) => ({key: `io.cilium.k8s.policy.${key}`, value, source: 'k8s'}));
  for (const rule of [
    {
      endpointSelector: {matchLabels: {'k8s:app': 'vault'}},
      ingress: [{fromEndpoints: [{matchLabels: {'any:app': 'client'}}], toPorts: ports('80')}],
      labels,
    },
    {
      Subject: {matchLabels: {'k8s.app': 'vault'}},
      L3: [{matchLabels: {'any.app': 'client'}}],
      L4: ports('80'),
      Labels: labels,
      Verdict: 0,
      Ingress: true,
    },
  ]) {
    const added = {'node2/cilium-policy-get.txt': `${JSON.stringify([rule], null, 2)}\nRevision: 4\n`};
    assert.match(
      await toVault(sample([NO_POLICIES], added)),
      /NetworkPolicy default\/mine selects .* admitted on other ports/,
    );
  }
  assert.match(await toVault(sample([NO_POLICIES])), /No policy in the input selects the pod; `kubectl get netpol/);
});

const TO_VAULT = '10.244.22.196:49518 -> 10.244.78.122:8080';
const monitored = reason => ({'node2/monitor.txt': monitorDrop(reason, TO_VAULT)});
const firstOf = async paths => (await connectionsIn(paths))(49518).findings[0];

test("the monitor's line is cited beside the map", async () => {
  const {evidence} = await firstOf(sample([], monitored('Policy denied')));
  assert.deepEqual(evidence.slice(0, 2).map(cited), ['node2/cilium-bpf-policy-get-n.txt:1', 'node2/monitor.txt:1']);
});

test("a line of Hubble's relay is of the node that dropped it, wherever it was saved", async () => {
  const line =
    'Jan  2 11:40:48.495: default/locked:54392 (ID:1044) <> default/near:8080 (ID:13183) Policy denied DROPPED (TCP Flags: SYN)\n';
  const [{code, node, evidence}] = (await connectionsIn(sample([], {'node2/hubble.txt': line})))(54392).findings;
  assert.deepEqual([code, node, cited(evidence[1])], ['policy-drop', 'node1', 'node2/hubble.txt:1']);
});

test('the monitor alone proves a drop, and the objects alone make it likely', async () => {
  const [seen, guessed] = [
    await firstOf(sample([NO_MAPS], monitored('Policy denied'))),
    await firstOf(sample([NO_MAPS])),
  ];
  assert.deepEqual(
    [seen.code, seen.certainty, cited(seen.evidence.at(-1))],
    ['policy-drop', 'shown', 'node2/monitor.txt:1'],
  );
  assert.deepEqual([guessed.code, guessed.certainty], ['policy-drop', 'likely']);
  assert.match(guessed.fix, /`cilium-dbg bpf policy get --all -n`/);
  const unknown = await firstOf(sample([NO_MAPS, NO_POLICIES]));
  assert.deepEqual([unknown.code, unknown.fix], ['unanswered', guessed.fix]);
  assert.doesNotMatch(unknown.message + unknown.fix, /iptables|cilium_host/);
});

test('a recorded drop for another reason comes before what the maps say', async () => {
  const {code, message} = await firstOf(sample([], monitored('Missed tail call')));
  assert.equal(code, 'cilium-drop');
  assert.match(message, /"Missed tail call".* The saved maps do not explain that/);
});

test('a target is called as the Services that lead to it, and the monitor may tell which', async () => {
  assert.deepEqual(
    from(54542).calledAs.map(({service, address}) => `${service} ${address}`),
    ['default/web 10.96.0.49:80', 'default/front 10.96.0.54:80'],
  );
  assert.equal(from(41940).calledAs, undefined);
  const monitor = [
    'CPU 01: [pre-xlate-fwd] cgroup_id: 176 sock_cookie: 38, dst [10.96.0.54]:80 tcp ',
    'CPU 01: [post-xlate-fwd] cgroup_id: 176 sock_cookie: 38, dst [10.244.78.215]:8080 tcp ',
    '-> overlay flow 0x9c1b0e5a , identity 48830->16137 state new ifindex cilium_vxlan orig-ip 0.0.0.0: 10.244.22.196:54542 -> 10.244.78.215:8080 tcp SYN',
  ];
  const [first] = (await connectionsIn(sample([], {'node1/monitor.txt': monitor.join('\n')})))(54542).calledAs;
  assert.deepEqual([first.service, cited(first.seen)], ['default/front', 'node1/monitor.txt:1']);
});

test('a frontend without a backend is told by what the Service has', async () => {
  const messageOf = async (paths, ...ends) =>
    (await traced(paths, ...ends)).findings.map(({code, message}) => `${code} ${message}`).join();
  assert.match(
    await messageOf(sample(), 'client', 'empty:80'),
    /^no-endpoints .*has no ready endpoint.* no packet is sent/,
  );
  const emptied = sample([[/node1.*lb-list/, without(/^10\.96\.0\.47:80\/TCP \(1\)/)]]);
  assert.match(
    await messageOf(emptied, 'client', 'far:80'),
    /^no-endpoints .*has endpoints, but the lb map has no backend/,
  );
  const bare = sample([[/kubectl/, GONE]]);
  assert.match(await messageOf(bare, '192.168.0.200', '192.168.0.107:30083'), /^no-endpoints .*Local traffic policy/);
});

/** A pod's packets on its own device, as tcpdump prints them, on a node without maps. */
const unmapped = async (lines, added) => {
  const capture = {'node1/lxc936ab28103ec.txt': `${lines.join('\n')}\n`};
  return (await connectionsIn(sample([NO_MAPS, [/pcap$/, GONE]], {...capture, ...added})))(40000).findings[0];
};
const syn = (second, to) =>
  `10:00:0${second}.000000 IP 10.244.22.196.40000 > ${to}.80: Flags [S], seq 1, win 64240, length 0`;

test("without maps, a record of the backend's drop is tied to a packet for the Service", async () => {
  const monitor = {
    'node1/monitor.txt': monitorDrop('Policy denied', '10.244.22.196:40000 -> 10.244.78.124:8080', '48830->5538'),
  };
  const {code, message} = await unmapped([syn(0, '10.96.0.47'), syn(1, '10.96.0.47')], monitor);
  assert.equal(code, 'policy-drop');
  assert.match(message, /to 10\.244\.78\.124:8080 at the egress of pod default\/client/);
});

test('without maps, a refusal for a Service without endpoints is likely that', async () => {
  const error = '10:00:00.001000 IP 10.96.0.52 > 10.244.22.196: ICMP 10.96.0.52 tcp port 80 unreachable, length 68';
  const {code, certainty} = await unmapped([syn(0, '10.96.0.52'), error]);
  assert.deepEqual([code, certainty], ['no-endpoints', 'likely']);
});
