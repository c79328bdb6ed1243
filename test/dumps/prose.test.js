import assert from 'node:assert/strict';
import {test} from 'node:test';
import {LIMITS} from '../../src/base/problem.ts';
import {ProblemList} from '../../src/dumps/problem-list.ts';
import {gather, problemsOf} from '../input/folder.js';
import {brief} from '../rules/read.js';
import {modelOf, piecesOf, readNode, verdictsOf} from './model.js';

const ADDRESSES = '$ ip -br addr\nlo UNKNOWN 127.0.0.1/8\nens3 UP 198.18.4.7/24\n';
const POLICIES = '-P INPUT ACCEPT\n-P FORWARD ACCEPT\n-P OUTPUT ACCEPT\n';
const verdicts = text => verdictsOf(ADDRESSES + text, '198.18.4.50', '198.18.4.7:25');
const rulesIn = (text, chain) => readNode(text).node.rules.tables[0].chains.get(chain).rules.map(brief);

const ENDINGS = [
  ...[' <-- mine', '<--', ' # see -j ACCEPT', ' (!)', ' <<<<<', ' ← здесь', ' 这条规则', ' ***', ' ???', ' -- why'],
  ...[
    ' - since Monday',
    ' => lost',
    ' culprit',
    ' 2 hits so far',
    ' [1]',
    '.',
    '?',
    ';',
    ' // old',
    '\ttab',
    ' see -j LOG above',
    ' <- not --dport 26',
  ],
];

for (const ending of ENDINGS) {
  test(`a DROP with "${ending}" behind it is a proved drop`, () => {
    assert.deepEqual(verdicts(`$ iptables -S\n${POLICIES}-A INPUT -p tcp --dport 25 -j DROP${ending}`), [
      'dropped shown 8',
    ]);
    const nft = `table ip t {\n\tchain c {\n\t\ttype filter hook input priority 0;\n\t\ttcp dport 25 drop ${ending}\n\t}\n}`;
    assert.deepEqual(verdicts(`$ nft list ruleset\n${nft}`), ['dropped shown 8']);
  });
}

test('behind a listed row, a remark is dropped and an unknown word is an assumption', () => {
  const listing = rest => `$ iptables -nvL INPUT
Chain INPUT (policy ACCEPT 0 packets, 0 bytes)
 pkts bytes target prot opt in out source destination
    3   180 DROP   tcp  --  *  *   0.0.0.0/0  0.0.0.0/0  tcp dpt:25 ${rest}`;
  for (const remark of ['<==== 3 packets', 'who added this', '(my rule)'])
    assert.deepEqual(verdicts(listing(remark)), ['dropped shown 7']);
  assert.deepEqual(verdicts(listing('geoip CN')), ['delivered 198.18.4.7:25', '?dropped likely 7']);
});

test('a remark in the middle of a line takes nothing that follows it', () => {
  assert.deepEqual(rulesIn('-A X -s 10.0.0.1 (my laptop) -j DROP', 'X'), ['saddr=10.0.0.1 drop']);
  assert.deepEqual(rulesIn('-A X -s <address of the laptop> -j DROP', 'X'), ['hidden(false) drop']);
  assert.equal(readNode('default via 10.0.0.1 (the router) dev ens3').node.routes[0].nextHops[0].device, 'ens3');
});

test('a setting is its number, whatever follows', () => {
  for (const text of [
    'net.ipv4.ip_forward = 0 oops',
    'net.ipv4.ip_forward=0 # off',
    '$ cat /proc/sys/net/ipv4/ip_forward\n0 <-- !',
  ])
    assert.equal(readNode(text).node.sysctls.get('net.ipv4.ip_forward').value, '0', text);
});

test('a sentence that begins as a line of a dump does is prose', () => {
  const dump = `${ADDRESSES}$ iptables -S\n${POLICIES}`;
  for (const sentence of [
    'net.ipv4.ip_forward=1 is set on the other nodes.',
    '-A INPUT -j DROP is what the guide says to add.',
    '10.9.0.0/16 via 198.18.4.1 should be there, I think.',
    'TCP dump: it shows nothing at all.',
    'tcpdump -i ens3 shows nothing',
    '    docker run --rm -p 80:80 nginx',
    'Tried iptables -I INPUT -j ACCEPT too',
  ])
    assert.deepEqual(modelOf(`${dump}\n${sentence}\n`).model, modelOf(dump).model, sentence);
});

test('an indented sentence is no detail of the device above it', () => {
  const {node, problems} = readNode('2: ens3: <UP> mtu 1500\n    bridge is down here');
  assert.deepEqual([node.interfaces.get('ens3').kind, problems()], [undefined, []]);
});

test('a comment between two rules does not cut the table, even where # is the prompt', () => {
  const {node} = readNode(
    '# cat rules.v4\n# iptables-save\n*filter\n:INPUT DROP [0:0]\n# allow mail\n# iptables -A INPUT -j LOG\n-A INPUT -j ACCEPT\nCOMMIT',
  );
  assert.deepEqual([node.rules.tables[0].whole, node.rules.tables[0].chains.get('INPUT').rules.length], [true, 1]);
});

test('prose ends YAML and JSON, and one indented dump does not swallow the next', () => {
  const {dumps, problems} = readNode(`Rules:

    table ip t {
    }

Routes:

    default via 198.18.4.1 dev ens3

    [{"dst": "198.18.4.1", "dev": "ens3", "state": ["FAILED"]}]

[1] is the guide that I followed.

    apiVersion: v1
    kind: Node
    metadata:
      name: n

What is wrong here: the node, or the rules?
- I have restarted it`);
  assert.deepEqual(
    [dumps.map(dump => dump.items?.length ?? dump.kind), problems()],
    [['rules', 'state', 'state', 1], []],
  );
});

test('words in place of an output are no empty table', () => {
  assert.deepEqual(readNode(`${ADDRESSES}$ ipvsadm -Sn\n`).node.ipvs, []);
  assert.equal(readNode(`${ADDRESSES}$ ipvsadm -Sn\nsee the attachment`).node.ipvs, undefined);
});

test('every way to say that lines were left out makes the chain partial', () => {
  const isPartial = line =>
    readNode(`$ iptables -S\n${POLICIES}-A INPUT -j LOG\n${line}`).node.rules.tables[0].chains.get('INPUT').partial;
  const elisions = [
    '...',
    '. . .',
    '⋮',
    '[...]',
    '<snip>',
    '# ...',
    '-- cut --',
    '(40 more rules)',
    '... docker stuff ...',
    'etc.',
    '<rest omitted>',
    '(省略)',
  ];
  assert.deepEqual(
    [
      elisions.filter(line => !isPartial(line)),
      ['...so what is it?', 'Snippet below', '(I use Debian)', '-----'].filter(isPartial),
    ],
    [[], []],
  );
});

test('rules that a mail wrapped at a space are joined', () => {
  const text = '-A X -p tcp -m tcp\n--dport 25 -j\nDROP\n-A X -m comment --comment "for the\nnew host" -j ACCEPT';
  assert.deepEqual(rulesIn(text, 'X'), ['protocol=6 dport=25 drop', 'accept']);
});

test('the rest of a torn or wrapped rule is no command, whatever it begins with', () => {
  const warning = '# Warning: iptables-legacy tables present, use iptables-legacy-save to see them';
  assert.deepEqual(rulesIn(`-A X -m comment --comment ${warning}\nipvsadm -j DROP`, 'X'), ['drop']);
  for (const cut of [`${warning}\n `, '\n'])
    assert.deepEqual(rulesIn(`-A X -m${cut}conntrack --ctstate NEW -j DROP`, 'X'), ['ctState&0x8=1- drop']);
});

test('rules that ran together are parted, and other lines that did are reported', () => {
  assert.deepEqual(rulesIn('-A X -p tcp -j ACCEPT -A X -j DROP', 'X'), ['protocol=6 accept', 'drop']);
  const {node, problems} = readNode(`$ ip route
default via 10.0.0.1 dev ens3 10.0.0.0/24 dev ens3 scope link
$ ip rule
0: from all lookup local 32766: from all lookup main
$ iptables -S
-P INPUT ACCEPT -P FORWARD DROP -P OUTPUT ACCEPT -A INPUT -j DROP`);
  assert.deepEqual(
    [node.routesKnown, node.routingRules, node.rules.tables, problems().length],
    ['some', undefined, [], 3],
  );
});

test('the rest of a wrapped nft rule is not taken for a rule', () => {
  const {node, problems} = readNode('table ip t {\n\tchain c {\n\t\ttcp dport 26\ndrop\n\t}\n}');
  const chain = node.rules.tables[0].chains.get('c');
  assert.deepEqual([chain.rules.map(brief), chain.partial], [['protocol=6 dport=26'], true]);
  assert.match(problems().join(), /^f:4: line skipped/);
});

test('lines of one length lose nothing to the lines below them', () => {
  const sets = ['left', 'rite'].map(
    name => `create ${name} hash:ip family inet hashsize 1024 maxelem 65536 bucketsize 12\nadd ${name} 10.0.0.1`,
  );
  assert.deepEqual(
    [...readNode(sets.join('\n')).node.rules.ipsets.values()].map(set => set.entries.length),
    [1, 1],
  );
  assert.deepEqual(rulesIn(`${'-A X -m comment --comment x'.padEnd(72, 'x')} -j DROP\nThanks`, 'X'), ['drop']);
});

test('each piece has the prose and the heading above it, fenced or not', () => {
  const route = number => `default via 10.0.${number}.1 dev ens3`;
  const packet = '09:00:00.000000 IP 10.0.0.1 > 10.0.0.2: ICMP echo request, id 7, seq 1, length 64';
  const text = `## Setup\n\nleft:\n${route(1)}\n\nOn the peer:\n${route(2)}\n\nOn right:\n$ ip route\n${route(3)}\n$ ip neigh\n
### Captures\n\`\`\`\nleft:\n${packet}\n\nright:\n${packet}\n\`\`\``;
  const sections = piecesOf('f', text).map(({section}) => section);
  assert.deepEqual(
    sections.map(({captions}) => captions.join(' | ')),
    [
      'left: | ## Setup',
      'On the peer: | ## Setup',
      'On right: | ## Setup',
      'left: | ### Captures',
      'right: | ### Captures',
    ],
  );
  assert.equal(new Set(sections.map(({block}) => block)).size, 5);
});

test('a host may be named in brackets or bare, and a caption ends a capture', () => {
  const route = 'default via 10.0.0.1 dev ens3';
  const packet = '09:00:00.000000 IP 10.0.0.1 > 10.0.0.2: ICMP echo request, id 7, seq 1, length 64';
  const problems = new ProblemList();
  const text = `[n1]\n${route}\nn2 (10.0.0.2)\n${route}\n\nn3\n${route}\n$ tcpdump -ni ens3\n${packet}\n\nOn n4:\n${route}`;
  assert.deepEqual(
    [piecesOf('f', text, problems).map(({section, dump}) => (dump ? section.captions[0] : 'packets')), problems.all],
    [['[n1]', 'n2 (10.0.0.2)', 'n3', 'packets', 'On n4:'], []],
  );
});

test('two outputs of one tool are two pieces, with nothing between them', () => {
  const addresses = '1: lo: <LOOPBACK,UP> mtu 65536\n    inet 127.0.0.1/8 scope host lo\n';
  assert.equal(piecesOf('f', addresses.repeat(2)).length, 2);
  const grep = piecesOf('f', 'n1/rules:-A X -j DROP\nn2/rules:-A X -j ACCEPT');
  assert.deepEqual(
    grep.map(({section}) => section.captions[0]),
    ['n1/rules', 'n2/rules'],
  );
});

test('a file with too many lines or commands gets a message, and the rest is used', async () => {
  const evidence = await gather({
    'a/addresses': ADDRESSES,
    'a/commands': '$ x\n'.repeat(LIMITS.outputsInFile + 3),
    'a/rules': '-A X\n'.repeat(LIMITS.entryLines + 1),
    'a/numbers': '7\n'.repeat(LIMITS.dumpLines + 1),
  });
  assert.deepEqual(problemsOf(evidence), [
    'a/commands: has more than the limit of 100,000 commands or dumps for one file',
    'a/numbers: has more than the limit of 12,000,000 lines for a dump',
    'a/rules: has more than the limit of 2,000,000 lines of rules or routes in one dump',
  ]);
  assert.ok(evidence.cluster.nodes.get('a').allAddressesKnown);
});
