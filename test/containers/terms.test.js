import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {join} from 'node:path';
import {test} from 'node:test';
import {check, explain, trace} from '../../src/index.ts';
import {folderOf, GATE, saved} from '../advice/texts.js';
import {ROOT} from '../input/folder.js';
import {admitsAll, hostsFolder} from './host.js';

async function dropped(folder, from, to) {
  const [finding] = (await trace([folder], {from, to})).branches[0].findings;
  assert.equal(finding.code, 'rule-drop');
  return {...finding, commands: [...finding.fix.matchAll(/`(.*?)`/g)].map(([, command]) => command)};
}

const fixture = name => join(ROOT, 'test/fixtures/hosts', name);
const withRule = rule => rules => rules.replace('-A ufw-user-input ', `-A ${rule}\n-A ufw-user-input `);
const docker = edit => hostsFolder({dock1: {'iptables-save.txt': edit}});
const STRANGER = '203.0.113.80';

for (const [name, folder, from, to, told, command] of [
  [
    'a ufw rule',
    docker(),
    STRANGER,
    'dock1:8091',
    'The ufw rule "reject 8091/tcp"',
    `ufw prepend allow proto tcp from ${STRANGER} to 192.168.40.21 port 8091`,
  ],
  [
    "ufw's default",
    docker(),
    STRANGER,
    'dock1:25',
    "No ufw rule allows it, and ufw's default for incoming traffic is deny",
    `ufw prepend allow proto tcp from ${STRANGER} to 192.168.40.21 port 25`,
  ],
  [
    'a ufw rule with a range',
    docker(withRule('ufw-user-input -s 203.0.113.0/24 -i eth0 -p tcp -m multiport --dports 20:30 -j DROP')),
    STRANGER,
    'dock1:25',
    'The ufw rule "deny in on eth0 proto tcp from 203.0.113.0/24 to any port 20:30"',
    `ufw prepend allow proto tcp from ${STRANGER} to 192.168.40.21 port 25`,
  ],
  [
    'a ufw rule for this very flow',
    docker(withRule(`ufw-user-input -s ${STRANGER}/32 -d 192.168.40.21/32 -p tcp -m tcp --dport 25 -j DROP`)),
    STRANGER,
    'dock1:25',
    'The ufw rule "deny proto tcp',
    `ufw allow proto tcp from ${STRANGER} to 192.168.40.21 port 25`,
  ],
  [
    "ufw's default for routing",
    docker(),
    STRANGER,
    'db:80',
    "No ufw rule allows it, and ufw's default for routed",
    `ufw route prepend allow proto tcp from ${STRANGER} to 172.19.0.2 port 80`,
  ],
  [
    "Docker's networks",
    docker(),
    'app',
    'db:80',
    'Docker keeps its networks apart: app is on "front", and db on "back"',
    'docker network connect back app',
  ],
  [
    "Podman's networks",
    fixture('podman.isolation'),
    'tool',
    'db:80',
    'Podman keeps its networks apart: tool is on "front"',
    'podman network connect back tool',
  ],
  [
    'a zone',
    fixture('firewalld.reject'),
    STRANGER,
    '192.168.40.21:8091',
    "It falls in firewalld's zone external",
    `firewall-cmd --zone=external --add-rich-rule='rule family="ipv4" source address="${STRANGER}" destination address="192.168.40.21" port port="8091" protocol="tcp" accept'`,
  ],
  [
    'a rich rule',
    fixture('firewalld.reject'),
    '192.168.40.200',
    '192.168.40.21:8090',
    `A rule of firewalld's zone external stops it: rule family="ipv4" source address="192.168.40.200"`,
    `--add-rich-rule='rule priority="-1" family`,
  ],
  [
    'two zones',
    fixture('firewalld.reject'),
    '10.10.2.10',
    '10.10.1.10:80',
    "No policy allows it from firewalld's zone internal to zone dmz",
    '--add-ingress-zone=internal',
  ],
]) {
  test(`a drop by ${name} is told in its owner's terms`, async () => {
    const {message, commands} = await dropped(folder, from, to);
    assert.ok(message.startsWith(told), message);
    assert.ok(commands.at(-1).includes(command), commands.at(-1));
  });
}

const pod = (name, podIP, labels) => ({
  kind: 'Pod',
  metadata: {name, namespace: 'shop', labels},
  spec: {nodeName: 'gate'},
  status: {podIP},
});
const policy = (name, spec, apiVersion = 'networking.k8s.io/v1') => ({
  apiVersion,
  kind: 'NetworkPolicy',
  metadata: {name, namespace: 'shop'},
  spec,
});
const PODS = [pod('web-1', '10.7.1.2', {app: 'web', 'pod-template-hash': 'abc'}), pod('db-1', '10.7.2.2', {app: 'db'})];
const DB_ONLY = policy('db-only', {podSelector: {matchLabels: {app: 'db'}}, ingress: [{ports: [{port: 5432}]}]});
const comment = text => `-m comment --comment "${text}"`;
const CALICO = [
  'FORWARD -o lan1 -j cali-tw-cali1',
  `cali-tw-cali1 ${comment('Start of tier default')} -j MARK --set-xmark 0x0/0x20000`,
  'cali-tw-cali1 -m mark --mark 0x0/0x20000 -j cali-pi-_Eb-vckmN',
  `cali-tw-cali1 ${comment('cali:x')} ${comment('End of tier default. Drop if no policies passed packet')} -m mark --mark 0x0/0x20000 -j DROP`,
  `cali-pi-_Eb-vckmN -p tcp ${comment('Policy shop/knp.default.db-only ingress')} -m multiport --dports 5432 -j MARK --set-xmark 0x10000/0x10000`,
];
const kubeRouter = (match, way, name) => [
  `FORWARD ${match} ${comment(`rule to jump traffic ${way} POD name:${name} namespace: shop to chain KUBE-POD-FW-A`)} -j KUBE-POD-FW-A`,
  `KUBE-POD-FW-A ${comment('run through nw policy db-only')} -j KUBE-NWPLCY-B`,
  `KUBE-POD-FW-A ${comment(`rule to REJECT traffic destined for POD name:${name} namespace: shop`)} -m mark ! --mark 0x10000/0x10000 -j REJECT --reject-with icmp-port-unreachable`,
];
const inCluster = (t, rules, items) =>
  dropped(
    folderOf(t, {
      ...GATE,
      'gate/rules.txt': saved('filter', rules),
      ...(items && {'kubectl.json': JSON.stringify({kind: 'List', items}, null, 1)}),
    }),
    '10.7.1.2',
    '10.7.2.2:80',
  );

test('the rules alone name the policy and the direction', async t => {
  for (const [rules, told] of [
    [CALICO, /^The policy shop\/db-only isolates the pod at 10.7.2.2 for ingress/],
    [
      kubeRouter('-d 10.7.2.2/32', 'destined to', 'db-1'),
      /^The policy shop\/db-only isolates pod shop\/db-1 for ingress/,
    ],
    [kubeRouter('-s 10.7.1.2/32', 'from', 'web-1'), /isolates pod shop\/web-1 for egress/],
    [CALICO.map(rule => rule.replace('tier default', 'tier security')), /^No policy of Calico's tier security/],
    [[...CALICO, 'cali-pi-_Eb-vckmN -j DROP'], /^A Deny rule of Calico policy shop\/db-only/],
  ]) {
    const {message, commands} = await inCluster(t, rules);
    assert.match(message, told);
    assert.deepEqual(commands, []);
  }
});

test('the NetworkPolicy that is advised admits the flow, by the objects', async t => {
  const {commands} = await inCluster(t, CALICO, [...PODS, DB_ONLY]);
  const advised = JSON.parse(execFileSync('sh', ['-c', commands[0].replace('| kubectl create -f -', '')]));
  assert.deepEqual(advised.spec.ingress[0].from[0].podSelector, {matchLabels: {app: 'web'}});
  const {message} = await inCluster(t, CALICO, [...PODS, DB_ONLY, policy('new', advised.spec)]);
  assert.match(message, /^NetworkPolicy shop\/new admits this ingress of pod shop\/db-1, but the saved rules do not/);
});

test("Calico's kind of the same name is not taken for Kubernetes'", async t => {
  const {message} = await inCluster(t, CALICO, [
    ...PODS,
    policy('own', {ingress: [{action: 'Deny'}]}, 'projectcalico.org/v3'),
  ]);
  assert.match(message, /^The policy shop\/db-only isolates/);
});

const bypassed = async (edit, options) => {
  const {findings} = await check([docker(edit)], options);
  return findings.flatMap(({code, message}) => (code === 'firewall-bypassed' ? message.match(/(?:tcp|udp) \d+/g) : []));
};

test('check notes the published ports that pass the firewall, whatever the chains are called', async () => {
  const all = ['tcp 8080', 'tcp 8082', 'udp 8080', 'tcp 8083'];
  assert.deepEqual(await bypassed(), all);
  assert.deepEqual(await bypassed(rules => rules.replaceAll('DOCKER', 'BOX').replaceAll('ufw-', 'wall-')), all);
});

test('and none that the firewall admits anyway', async () => {
  assert.deepEqual(await bypassed(admitsAll), []);
  for (const rule of [
    'ufw-user-input -p tcp -m tcp --dport 8082 -j ACCEPT',
    'ufw-user-forward -p tcp -m tcp --dport 81 -j ACCEPT',
  ])
    assert.deepEqual(await bypassed(withRule(rule)), ['tcp 8080', 'udp 8080', 'tcp 8083']);
});

test('the advised rule shuts that one port', async () => {
  const {findings, unchecked} = await check([docker()]);
  assert.deepEqual(unchecked, []);
  const [, command] = /`(.*?)`/.exec(findings[0].fix);
  assert.deepEqual(await bypassed(undefined, {changes: [`dock1: ${command}`]}), ['tcp 8082', 'udp 8080', 'tcp 8083']);
});

test('check finds a network that has lost its masquerade, unless it was made without', async () => {
  const flushed = rules => rules.replace(/^-A POSTROUTING -s 172.17.0.0\/16 .*\n/m, '');
  const bare = async edits =>
    (await check([hostsFolder({dock1: edits})])).findings.filter(({code}) => code === 'no-masquerade');
  assert.match((await bare({'iptables-save.txt': flushed}))[0].message, /Docker's network "bridge", so/);
  const without = text => text.replace('masquerade": "true', 'masquerade": "false');
  assert.deepEqual(await bare({'iptables-save.txt': flushed, 'docker-network-inspect.txt': without}), []);
});

test("ufw's own row is cited", async () => {
  const {connections} = await explain([docker()], {filter: 'port 8091'});
  assert.ok(connections[0].findings[0].evidence.some(({file, line}) => file.endsWith('ufw-status.txt') && line === 10));
});

test('a host without Kubernetes is not told of pods', async () => {
  const folder = docker(rules => rules.replace(/^-A POSTROUTING -s 172.17.0.0\/16 .*\n/m, ''));
  const [{message}] = (await trace([folder], {from: 'tool', to: `${STRANGER}:80`})).branches[0].findings;
  assert.match(message, /with the container's address/);
  assert.deepEqual(
    (await check([fixture('firewalld.reject')])).unchecked.filter(({needs}) => /kubectl/.test(needs)),
    [],
  );
});
