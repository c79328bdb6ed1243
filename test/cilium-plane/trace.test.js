// New connections through each of Cilium's modes. Every row must hold for IPv4 and for IPv6.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {trace} from '../../src/index.ts';
import {enter} from '../input/folder.js';
import {CIDR_IDENTITY, clusterIn, deviceOf, endOf, identityOf, LEGACY, nameOf, PER_PACKET} from './cluster.js';

const NATIVE = {routing: 'native'};
const DSR = {...NATIVE, lbMode: 'DSR', dispatch: 'IP Option/Extension'};
const NO_FORWARDING = {rules: {filter: '-A FORWARD -j DROP'}};
const KUBE_PROXY = {
  ...LEGACY,
  ...{sockets: false, nodePort: false},
  rules: {
    nat: (node, family) => [
      `-A PREROUTING -d ${endOf('service', family)} -p tcp --dport 80 -j DNAT --to-destination ${endOf('other:1', family)}`,
      `-A PREROUTING -p tcp --dport 30080 -j DNAT --to-destination ${endOf('far:8080', family)}`,
      `-A POSTROUTING -o cilium_host -m conntrack --ctstate DNAT -j SNAT --to-source ${endOf(`router-${node}`, family)}`,
    ],
  },
};
const [CLIENT, NEAR, FAR] = ['client', 'near', 'far'].map(identityOf);
const into = (...rows) => ({policies: {far: rows}});
const outOf = (...rows) => ({policies: {client: rows}});

/** Each branch as `share outcome@node ends [the dump behind each translation] via tunnel !fault`. */
function summaryOf({probability, outcome, node, seenAs, server, translations, request, findings}, family) {
  const sources = translations.map(({rule}) => /lb|status|tables/.exec(rule.file)[0]);
  const tunnel = request.map(({text}) => /^into (\w+ \d+), for .*:(\d+)/.exec(text)).find(Boolean);
  return [
    probability < 1 && probability,
    `${outcome}@${node} ${nameOf(seenAs, family)} > ${nameOf(server, family)}`,
    sources.length > 0 && `[${sources.join(' ')}]`,
    tunnel && `via ${tunnel[1]}:${tunnel[2]}`,
    ...findings
      .filter(({severity}) => severity === 'fault')
      .map(({code, certainty}) => `!${code}${certainty === 'shown' ? '' : '?'}`),
  ]
    .filter(Boolean)
    .join(' ');
}

async function branchesOf(mode, query, family = 4) {
  const [from, to, protocol, device] = query.split(' ');
  enter(clusterIn(mode));
  const ends = {from: endOf(from, family), to: endOf(to, family)};
  const {branches, warnings} = await trace(['.'], {
    ...ends,
    protocol,
    interface: device && deviceOf(device),
    node: device && 'a',
  });
  assert.deepEqual(warnings, []);
  return branches.filter(({probability}) => probability > 0);
}

const VXLAN = `via VXLAN ${CLIENT}:8472`;

/** [what, mode, `from to protocol pod-device`, branches…]. Nothing is assumed in any of these. */
const KNOWN = [
  ['a pod reaches one beside it', {}, 'client near:80', 'delivered@a client > near:80'],
  ["the VNI is the sender's identity", {}, 'client far:80', `delivered@b client > far:80 ${VXLAN}`],
  [
    'so it is with Geneve',
    {routing: 'geneve'},
    'client far:80',
    `delivered@b client > far:80 via Geneve ${CLIENT}:6081`,
  ],
  ['native routing needs no tunnel', NATIVE, 'client far:80', 'delivered@b client > far:80'],
  ['nor does it under legacy host routing', {...NATIVE, ...LEGACY}, 'client far:80', 'delivered@b client > far:80'],
  ['a node is a remote node in the tunnel', {}, 'router-a far:80', 'delivered@b router-a > far:80 via VXLAN 6:8472'],
  ['BPF host routing skips netfilter', {...NATIVE, ...NO_FORWARDING}, 'client far:80', 'delivered@b client > far:80'],
  [
    'legacy host routing does not',
    {...NATIVE, ...LEGACY, ...NO_FORWARDING},
    'client far:80',
    'dropped@a client > far:80 !rule-drop',
  ],
  ['but its tunnel does', {...LEGACY, ...NO_FORWARDING}, 'client far:80', `delivered@b client > far:80 ${VXLAN}`],
  ['a pod may not take the address of another', {}, 'near far:80 tcp client', 'dropped@a near > far:80 !cilium-drop'],
  ['no pod has the address', {version: '1.19.0'}, 'router-a gone:80', 'dropped@a router-a > gone:80 !cilium-drop'],
  ['before 1.18 the tunnel map might', {}, 'router-a gone:80', 'dropped@a router-a > gone:80 !cilium-drop?'],

  ["a pod's socket gets a backend", {}, 'client service:80', `delivered@b client > far:8080 [lb] ${VXLAN}`],
  ["so does the node's", PER_PACKET, 'router-a service:80', 'delivered@b router-a > far:8080 [lb] via VXLAN 6:8472'],
  ["a pod's packet gets one", PER_PACKET, 'client service:80', `delivered@b client > far:8080 [lb] ${VXLAN}`],
  [
    'backends share alike',
    PER_PACKET,
    'client service:81',
    '0.5 delivered@a client > near:8080 [lb]',
    `0.5 delivered@b client > far:8080 [lb] ${VXLAN}`,
  ],
  ['a socket is refused without a backend', {}, 'client service:82', 'refused@a client > service:82 !no-endpoints'],
  ['so is a packet', PER_PACKET, 'client service:82', 'refused@a client > service:82 !no-endpoints'],
  [
    '1.14 drops it in silence',
    {...PER_PACKET, version: '1.14.9'},
    'client service:82',
    'dropped@a client > service:82 !no-endpoints',
  ],
  [
    'a socket that gets itself sends no packet',
    outOf('Allow Egress 7 ANY'),
    'client service:83',
    'delivered@a client > client:8080 [lb]',
  ],
  [
    'a hairpin changes its source and skips the policy',
    {...PER_PACKET, version: '1.19.0', ...outOf('Allow Egress 7 ANY')},
    'client service:83',
    'delivered@a loopback > client:8080 [lb lb]',
  ],
  ["a socket serves another node's NodePort", {}, 'client b:30081', 'delivered@a client > near:8080 [lb]'],
  ['a packet goes to that node', {...PER_PACKET, ...NATIVE}, 'client b:30080', 'delivered@b client > far:8080 [lb]'],
  [
    'from inside, a Local Service has all backends',
    PER_PACKET,
    'client a:30082',
    `delivered@b client > far:8080 [lb] ${VXLAN}`,
  ],

  ['a local backend sees the client', {}, 'outside a:30081', 'delivered@a outside > near:8080 [lb]'],
  ['also through the stack', LEGACY, 'outside a:30081', 'delivered@a outside > near:8080 [lb]'],
  ["so does one on the node's network", {}, 'outside a:30083', 'delivered@a outside > a:9000 [lb]'],
  [
    "a remote one sees the router, with the world's identity",
    {},
    'outside:40000 a:30080',
    'delivered@b router-a:40000 > far:8080 [lb status] via VXLAN 2:8472',
  ],
  ['or the node, with native routing', NATIVE, 'outside:40000 a:30080', 'delivered@b a:40000 > far:8080 [lb status]'],
  ['direct return keeps the client', DSR, 'outside a:30080', 'delivered@b outside > far:8080 [lb]'],
  [
    'also in Geneve',
    {...DSR, dispatch: 'Geneve'},
    'outside a:30080',
    'delivered@b outside > far:8080 [lb] via Geneve 2:6081',
  ],
  [
    'where its CIDR still counts',
    {...DSR, dispatch: 'Geneve', ...into(`Allow Ingress ${CIDR_IDENTITY} ANY`)},
    'web a:30080',
    'delivered@b web > far:8080 [lb] via Geneve 2:6081',
  ],
  ['hybrid mode does so for TCP', {...DSR, lbMode: 'Hybrid'}, 'outside a:30080', 'delivered@b outside > far:8080 [lb]'],
  ['and not for UDP', {...DSR, lbMode: 'Hybrid'}, 'outside a:30080 udp', 'delivered@b a > far:8080 [lb status]'],
  ['a Local Service has no backend here', {}, 'outside a:30082', 'refused@a outside > a:30082 !no-endpoints'],
  ['and one there', {}, 'outside b:30082', 'delivered@b outside > far:8080 [lb]'],
  ['a ClusterIP is closed to the outside', {}, 'outside service:80', 'dropped@a outside > service:80 !cilium-drop'],

  ['BPF masquerades, and keeps a high port', {}, 'client:40000 web:80', 'left@a a:40000 > web:80 [status]'],
  ['it replaces a low one', {}, 'client:20000 web:80', 'left@a a > web:80 [status]'],
  ['iptables keeps that', LEGACY, 'client:20000 web:80', 'left@a a:20000 > web:80 [tables]'],
  ['towards a node it masquerades beside a tunnel', {}, 'client b:22', 'delivered@b a > b:22 [status]'],
  ['and not with native routing', NATIVE, 'client b:22', 'delivered@b client > b:22'],

  [
    "a pod's ClusterIP never gets to kube-proxy",
    KUBE_PROXY,
    'client service:80',
    `delivered@b client > far:8080 [lb] ${VXLAN}`,
  ],
  [
    "kube-proxy's NodePort passes for the world",
    KUBE_PROXY,
    'outside a:30080',
    'delivered@b router-a > far:8080 [tables tables] via VXLAN 2:8472',
  ],

  [
    'a row admits its identity and port',
    into(`Allow Ingress ${CLIENT} 80/TCP`),
    'client far:80',
    `delivered@b client > far:80 ${VXLAN}`,
  ],
  [
    'and no other port',
    into(`Allow Ingress ${CLIENT} 80/TCP`),
    'client far:81',
    `dropped@b client > far:81 ${VXLAN} !policy-drop`,
  ],
  [
    'nor protocol',
    into(`Allow Ingress ${CLIENT} 80/TCP`),
    'client far:80 udp',
    `dropped@b client > far:80 ${VXLAN} !policy-drop`,
  ],
  [
    'nor identity',
    {...NATIVE, ...into(`Allow Ingress ${NEAR} ANY`)},
    'client far:80',
    'dropped@b client > far:80 !policy-drop',
  ],
  [
    'a range has its last port',
    into('Allow Ingress 0 8000-8063/TCP'),
    'other far:8063',
    'delivered@b other > far:8063',
  ],
  [
    'and not the next',
    into('Allow Ingress 0 8000-8063/TCP'),
    'other far:8064',
    'dropped@b other > far:8064 !policy-drop',
  ],
  [
    'a Deny for anyone beats a narrower Allow',
    {...NATIVE, ...into(`Allow Ingress ${CLIENT} 80/TCP`, 'Deny Ingress 0 ANY')},
    'client far:80',
    'dropped@b client > far:80 !policy-drop',
  ],
  [
    'so does a Deny by name',
    {...NATIVE, ...into('Allow Ingress 0 80/TCP', `Deny Ingress ${CLIENT} ANY`)},
    'client far:80',
    'dropped@b client > far:80 !policy-drop',
  ],
  [
    'audit mode lets it pass',
    {...NATIVE, audit: true, ...into(`Allow Ingress ${NEAR} ANY`)},
    'client far:80',
    'delivered@b client > far:80',
  ],
  ["the pod's own node gets in", into(`Allow Ingress ${NEAR} ANY`), 'router-b far:80', 'delivered@b router-b > far:80'],
  [
    'another node does not',
    into(`Allow Ingress ${NEAR} ANY`),
    'router-a far:80',
    'dropped@b router-a > far:80 via VXLAN 6:8472 !policy-drop',
  ],
  [
    'an outside client does not pass for its node',
    into('Allow Ingress 6 ANY'),
    'outside a:30080',
    'dropped@b router-a > far:8080 [lb status] via VXLAN 2:8472 !policy-drop',
  ],
  [
    "but for its family's world",
    into('Allow Ingress 9 ANY', 'Allow Ingress 10 ANY'),
    'outside a:30080',
    'delivered@b router-a > far:8080 [lb status] via VXLAN 2:8472',
  ],
  [
    'egress is judged by the backend',
    {...PER_PACKET, ...outOf(`Allow Egress ${FAR} 8080/TCP`)},
    'client service:81',
    '0.5 dropped@a client > near:8080 [lb] !policy-drop',
    `0.5 delivered@b client > far:8080 [lb] ${VXLAN}`,
  ],
  ['a CIDR has an identity', outOf(`Allow Egress ${CIDR_IDENTITY} ANY`), 'client web:80', 'left@a a > web:80 [status]'],
  [
    'which the rest of the world lacks',
    outOf(`Allow Egress ${CIDR_IDENTITY} ANY`),
    'client outside:80',
    'dropped@a client > outside:80 !policy-drop',
  ],
  [
    'a reply needs no row',
    {policies: {client: ['Allow Ingress 7 ANY'], near: ['Allow Egress 7 ANY']}},
    'client near:80',
    'delivered@a client > near:80',
  ],
  [
    'the type of a ping is its port',
    into('Allow Ingress 0 8/ICMP', 'Allow Ingress 0 128/ICMPv6'),
    'other far icmp',
    'delivered@b other > far',
  ],
  [
    'with endpoint routes the mark carries the identity',
    {...NATIVE, ...LEGACY, endpointRoutes: true, policies: {near: [`Allow Ingress ${CLIENT} 80/TCP`]}},
    'client near:80',
    'delivered@a client > near:80',
  ],
  [
    'and the policy holds there too',
    {...NATIVE, ...LEGACY, endpointRoutes: true, ...into(`Allow Ingress ${NEAR} ANY`)},
    'client far:80',
    'dropped@b client > far:80 !policy-drop',
  ],
];

for (const [what, mode, query, ...expected] of KNOWN) {
  test(`${what}: ${query}`, async () => {
    for (const family of [4, 6]) {
      const branches = await branchesOf(mode, query, family);
      assert.deepEqual(branches.map(branch => summaryOf(branch, family)).sort(), expected.toSorted(), `IPv${family}`);
      assert.deepEqual(
        branches.flatMap(({assumptions}) => assumptions),
        [],
        `IPv${family}`,
      );
    }
  });
}

/** [mode, query, the last line of the way back that shows the packet] */
const ANSWERS = [
  [{...PER_PACKET, ...LEGACY}, 'client:40000 service:80', 'service:80 > client:40000'],
  [{...PER_PACKET, ...LEGACY, version: '1.19.0'}, 'client:40000 service:83', 'service:83 > client:40000'],
  [{}, 'outside:40000 a:30080', 'a:30080 > outside:40000'],
  [{}, 'outside:40000 a:30083', 'a:30083 > outside:40000'],
  [
    {...LEGACY, ...NATIVE, ...{rules: {filter: '-A FORWARD -i lxc+ -j DROP'}}},
    'outside:40000 a:30081',
    'a:30081 > outside:40000',
  ],
  [DSR, 'outside:40000 a:30080', 'a:30080 > outside:40000'],
  [{host: 'Legacy'}, 'client:40000 web:80', 'web:80 > client:40000'],
];

for (const [mode, query, expected] of ANSWERS) {
  test(`the answer to ${query} comes from what was called, with ${JSON.stringify(mode)}`, async () => {
    for (const family of [4, 6]) {
      const [{reply}] = await branchesOf(mode, query, family);
      const [, from, to] = reply.map(({text}) => /(\S+) → (\S+)$/.exec(text)).findLast(Boolean);
      assert.equal(`${nameOf(from, family)} > ${nameOf(to, family)}`, expected);
    }
  });
}

const sourceRanges = prefix => ({
  files: {
    'a/cilium-bpf-lb-source-ranges.txt': `$ cilium-dbg bpf lb list --source-ranges\nSOURCE RANGE (REVNAT_ID)\n${prefix} (413)\n`,
  },
});

test("a Service's source ranges admit only their clients", async () => {
  const summaries = async prefix =>
    (await branchesOf(sourceRanges(prefix), 'outside balancer:80')).map(one => summaryOf(one, 4));
  assert.deepEqual(await summaries('192.168.0.0/24'), ['delivered@a outside > near:8080 [lb]']);
  assert.deepEqual(await summaries('192.168.1.0/24'), ['dropped@a outside > balancer:80 !cilium-drop']);
});

/** [what is lacking or not modelled, mode, query, what an assumption must name, family] */
const OPEN = [
  ['the policy map', {without: /policy/}, 'client far:80', /policy/],
  ['the lb map', {without: /lb-list/}, 'client service:80', /lb (map|list)/],
  ['the ipcache', {without: /ipcache/, ...outOf(`Allow Egress ${FAR} ANY`)}, 'client far:80', /ipcache/],
  ['the endpoints', {without: /endpoint/}, 'client near:80 tcp client', /endpoint/],
  ['the mode', {without: /status|config/}, 'client web:80', /cilium-dbg status/],
  ['the source ranges', {}, 'outside balancer:80', /source ranges/],
  ["a policy's proxy", into('Allow Ingress 0 80/TCP 15001'), 'client far:80', /proxy/],
  ["a Service's proxy", {}, 'client service:84', /proxy/],
  [
    'encryption',
    {features: 'Encryption:             Wireguard   [NodeEncryption: Disabled]'},
    'client far:80',
    /encrypt/,
  ],
  ['the host firewall', {features: 'Host firewall:          Enabled   [eth0]'}, 'outside a:22', /firewall/],
  ['chaining', {features: 'CNI Chaining:           aws-cni'}, 'client near:80', /chain/],
  ['an IPv6 hairpin before 1.19', PER_PACKET, 'client service:83', /to itself/, 6],
  ['the egress gateway', {gateway: true}, 'client web:80', /egress gateway/],
  ['direct return through IPIP', {...DSR, dispatch: 'IPIP'}, 'outside a:30080', /IPIP/],
];

for (const [what, mode, query, named, family] of OPEN) {
  test(`${what} is an assumption, and no fault is shown`, async () => {
    const [{assumptions, findings}] = await branchesOf(mode, query, family);
    assert.match(assumptions.join('\n'), named);
    assert.deepEqual(
      findings.filter(({severity, certainty}) => severity === 'fault' && certainty === 'shown'),
      [],
    );
  });
}

/** A drop is only likely where the packet first has to pass rules that no dump shows. */
const BY_MAPS_ALONE = [
  [{}, 'client service:80', `delivered@b client > far:8080 [lb] ${VXLAN}`],
  [into(`Allow Ingress ${NEAR} ANY`), 'client far:80', `dropped@b client > far:80 ${VXLAN} !policy-drop?`],
  [{...NATIVE, ...into(`Allow Ingress ${NEAR} ANY`)}, 'client far:80', 'dropped@b client > far:80 !policy-drop'],
  [
    {...NATIVE, ...LEGACY, ...into(`Allow Ingress ${NEAR} ANY`)},
    'client far:80',
    'dropped@b client > far:80 !policy-drop?',
  ],
  [{}, 'router-a service:80', 'delivered@b router-a > far:8080 [lb] via VXLAN 6:8472'],
  [{}, 'outside a:30080', 'delivered@b router-a > far:8080 [lb status] via VXLAN 2:8472'],
  [{}, 'client web:80', 'left@a a > web:80 [status]'],
];

for (const [mode, query, expected] of BY_MAPS_ALONE) {
  test(`the maps alone tell of ${query}, with ${JSON.stringify(mode)}`, async () => {
    const branches = await branchesOf({...mode, without: /\/ip/}, query);
    assert.deepEqual(
      branches.map(branch => summaryOf(branch, 4)),
      [expected],
    );
  });
}
