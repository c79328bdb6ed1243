import assert from 'node:assert/strict';
import {test} from 'node:test';
import {check, diff} from '../../src/index.ts';
import {cited, connectionsIn, GONE, monitorDrop, NO_MAPS, objects, sample, without} from './sample.js';

const [LB, IPCACHE] = [/node1.*lb-list/, /node1.*ipcache/];
const replacing = (pattern, text) => whole => whole.replace(pattern, text);

test('the sample is in order, although its policies shut pods out', async () => {
  const {findings, unchecked} = await check(sample());
  assert.deepEqual([findings, unchecked], [[], []]);
});

for (const [name, edit, words] of [
  [
    'a missing slot, under every address',
    [LB, without(/10\.244\.78\.122:8080/)],
    /never sends .*default\/vault.* to its endpoint 10\.244\.78\.122:8080/,
  ],
  ['a missing frontend', [LB, without(/^10\.96\.0\.55:/)], /lacks tcp 10\.96\.0\.55:80/],
  [
    'a stale slot',
    [LB, text => `${text}10.96.0.47:80/TCP (2)   10.244.78.9:8080/TCP (2) (2)\n`],
    /sends .* to 10\.244\.78\.9:8080, which is not an endpoint/,
  ],
  [
    'a frontend of no Service',
    [LB, text => `${text}10.96.0.99:80/TCP (0)   0.0.0.0:0 (77) (0) [ClusterIP, non-routable]\n`],
    /still has tcp 10\.96\.0\.99:80, but no Service/,
  ],
  [
    'a missing pod',
    [IPCACHE, without(/78\.215/)],
    /lacks 10\.244\.78\.215 \(pod default\/spare on node2\).* identity 2 \(world\)/,
  ],
  [
    'a pod behind the wrong node',
    [
      IPCACHE,
      text =>
        without(/^10\.244\.78\.215/)(text) +
        text.match(/^10\.244\.78\.215.*\n/m)[0].replace('192.168.0.114', '192.168.0.107'),
    ],
    /has 10\.244\.78\.215 .* behind node1/,
  ],
  [
    'an old identity',
    [IPCACHE, replacing('identity=16137', 'identity=5538')],
    /gives 10\.244\.78\.215 .* identity 5538 \(app=far.* but it has identity 16137/,
  ],
  [
    'a pod that is gone',
    [IPCACHE, text => `${text}10.244.78.9/32   identity=5538 encryptkey=0 tunnelendpoint=192.168.0.114 flags=<none>\n`],
    /still has 10\.244\.78\.9 .* node2 has no such endpoint/,
  ],
]) {
  test(`${name} is one drift`, async () => {
    const findings = (await check(sample([edit]))).findings.filter(({code}) => code === 'drift');
    assert.deepEqual(
      findings.map(({node, certainty}) => `${node} ${certainty}`),
      ['node1 shown'],
    );
    assert.match(findings[0].message, words);
    assert.doesNotMatch(findings[0].fix, /kube-proxy/);
  });
}

const sliceOf = (name, edit) =>
  objects(items =>
    items.map(item => (item.metadata.labels?.['kubernetes.io/service-name'] === name ? edit(item) : item)),
  );

for (const [name, edit] of [
  ['a map without protocols, as before 1.17', [/lb-list/, text => without(/\/UDP/)(text).replaceAll('/TCP', '')]],
  [
    'a backend that is terminating',
    sliceOf('web', slice => ({
      ...slice,
      endpoints: slice.endpoints.with(0, {
        ...slice.endpoints[0],
        conditions: {ready: false, serving: true, terminating: true},
      }),
    })),
  ],
  ['a host port', [LB, text => `${text}192.168.0.107:8443/TCP (0)   0.0.0.0:0 (77) (0) [HostPort]\n`]],
  [
    'a local redirect',
    [
      LB,
      text =>
        text
          .replace(/(10\.96\.0\.10:53.*)ClusterIP/g, '$1LocalRedirect')
          .replaceAll('10.244.78.110:53', '10.244.22.64:53'),
    ],
  ],
]) {
  test(`${name} is no drift`, async () => {
    assert.deepEqual((await check(sample([edit]))).findings, []);
  });
}

test("without objects the map is compared with the agent's own list", async () => {
  const list = backend => ({
    'node1/services.txt': `ID   Frontend            Service Type   Backend\n2    10.96.0.47:80/TCP   ClusterIP      1 => ${backend}:8080/TCP (active)\n`,
  });
  const edits = [
    [/kubectl/, GONE],
    [
      LB,
      text =>
        text
          .split('\n')
          .filter(line => /^(?:SERVICE|10\.96\.0\.47:)/.test(line))
          .join('\n'),
    ],
  ];
  assert.deepEqual((await check(sample(edits, list('10.244.78.124')))).findings, []);
  const {findings} = await check(sample(edits, list('10.244.78.215')));
  assert.deepEqual(
    findings.map(({message}) => message),
    [
      'The lb map of node1 sends tcp 10.96.0.47:80 to 10.244.78.124:8080, which its agent does not list.',
      'The lb map of node1 never sends tcp 10.96.0.47:80 to its listed backend 10.244.78.215:8080.',
    ],
  );
});

test('the map of endpoints does as well as their list', async () => {
  const edits = [
    [/cilium-endpoint-list/, GONE],
    [IPCACHE, without(/78\.215/)],
  ];
  const {findings, unchecked} = await check(sample(edits));
  assert.deepEqual(
    [findings.map(({evidence}) => cited(evidence[0])), unchecked],
    [['node2/cilium-bpf-endpoint-list.txt:2'], []],
  );
});

test('a pod that the ipcache lacks may yet be reached, where the tunnel map is not shown', async () => {
  const [{code, certainty, fix}] = (
    await check(
      sample([
        [/tunnel-list/, GONE],
        [IPCACHE, without(/78\.215/)],
      ]),
    )
  ).findings;
  assert.deepEqual([code, certainty], ['cilium-drop', 'likely']);
  assert.match(fix, /^A pod has that address/);
});

test('missing maps are asked for, and kube-proxy is not', async () => {
  const {findings, unchecked} = await check(sample([NO_MAPS]));
  const needs = unchecked.map(each => each.needs).join();
  assert.deepEqual(findings, []);
  assert.match(needs, /cilium-dbg bpf lb list/);
  assert.doesNotMatch(needs, /kube-proxy/);
});

test('recorded drops are a note for each reason', async () => {
  const monitor = [1, 2].map(port => monitorDrop('FIB lookup failed', `10.244.22.196:${port} -> 10.1.1.1:80`)).join('');
  const {findings} = await check(sample([], {'node1/monitor.txt': monitor}));
  assert.deepEqual(
    findings.map(({code, severity}) => `${code} ${severity}`),
    ['cilium-drop note'],
  );
  assert.match(findings[0].message, /2 packets dropped as "FIB lookup failed"/);
});

test('a wrong ipcache is a note beside the drop that it bears on', async () => {
  const from = await connectionsIn(sample([[IPCACHE, without(/78\.124/)]]));
  assert.deepEqual(
    from(57748).findings.map(({code, severity}) => `${code} ${severity}`),
    ['policy-drop fault', 'drift note'],
  );
});

const before = sample();

test('diff blames the row and the slot that are gone', async () => {
  const after = sample([
    [/node2.*policy-get/, without(/Ingress +13183/)],
    [LB, without(/^10\.96\.0\.47:80\/TCP \(1\)/)],
  ]);
  const {differences} = await diff(before, {after});
  assert.deepEqual(differences.map(({kind, lines}) => [kind, ...lines.map(({place}) => cited(place))]).sort(), [
    ['broken', 'node1/cilium-bpf-lb-list.txt:19'],
    ['broken', 'node2/cilium-bpf-policy-get-n.txt:6'],
  ]);
});

test('diff sees nothing in other numbers, counters and order, nor in a pod that was made anew', async () => {
  const reversed = text =>
    text
      .trimEnd()
      .split('\n')
      .reduce((lines, line) => lines.toSpliced(1, 0, line), [])
      .join('\n');
  const after = sample([
    [
      /\.(?:txt|json)$/,
      text =>
        text
          .replace(/\b13183\b/g, '23456')
          .replace(/\b21477\b/g, '31477')
          .replaceAll('10.244.22.64', '10.244.22.65'),
    ],
    [/node2.*(?:endpoint|policy-get)/, replacing(/1841\b/g, '1999')],
    [/policy-get/, replacing(/\b790\b/, '999')],
    [/lb-list/, text => reversed(text.replace(/\((\d+)\) \(/g, '(1$1) ('))],
    [/ipcache/, reversed],
  ]);
  const {differences, otherLines} = await diff(before, {after});
  assert.deepEqual([differences, otherLines], [[], []]);
});

test('nor does it without the objects, where only the endpoints tell of pods', async () => {
  const anew = [/\.txt$/, text => text.replaceAll('10.244.22.64', '10.244.22.65').replaceAll('lxcde84e3', 'lxcde84e4')];
  const {differences, otherLines} = await diff(sample([[/kubectl/, GONE]]), {after: sample([[/kubectl/, GONE], anew])});
  assert.deepEqual([differences, otherLines], [[], []]);
});

test('diff takes a map that one side lacks for unknown', async () => {
  const {differences, unknown} = await diff(before, {after: sample([[/policy-get/, GONE]])});
  assert.deepEqual(differences, []);
  assert.ok(unknown.some(({what}) => what === "Cilium's maps (policy)"));
});

test("between two nodes, unlike pods' policies are no difference", async () => {
  const {differences} = await diff(before, {nodes: ['node1', 'node2']});
  assert.deepEqual(
    differences.map(({kind}) => kind),
    ['opened'],
  );
});
