import assert from 'node:assert/strict';
import {test} from 'node:test';
import {brief, outline} from '../rules/read.js';
import {readNode, verdictsOf} from './model.js';

const inProse = text => `Look at this.\n\n\`\`\`\n${text}\n\`\`\`\n`;
const DEFAULT = 'default via 198.18.4.1 dev ens3';
const DIRECT = '198.18.4.0/24 dev ens3 proto kernel scope link src 198.18.4.7';
const OTHER = '10.9.0.0/16 via 198.18.4.9 dev ens3';
const ROW = '0.0.0.0 198.18.4.1 0.0.0.0 UG 0 0 0 ens3';
const ADDRESSES = '$ ip -br addr\nlo UNKNOWN 127.0.0.1/8\nens3 UP 198.18.4.7/24\n';
const withSecond = (flags, address) =>
  `$ ip addr\n2: ens4: <${flags}> mtu 1500\n    inet${address} ens4\n\n$ cat saved\n${DEFAULT}\n${DIRECT}`;
const POLICIES = '-P INPUT DROP\n-P FORWARD ACCEPT\n-P OUTPUT ACCEPT';
const RULES = '0:\tfrom all lookup local\n9:\tfrom all fwmark 0x1 lookup 9\n32766:\tfrom all lookup main';
const SERVICE = 'TCP  10.96.0.9:80 rr\n  -> 10.9.0.2:80 Masq 1 0 0';
const NEIGHBOUR = '198.18.4.1 dev ens3 lladdr 02:00:00:00:00:01 REACHABLE';
const ENTRY = '02:00:00:00:00:01 dev vx0 dst 198.18.4.9 self permanent';
const SET = 'create s hash:ip family inet hashsize 1024 maxelem 65536';

const SUBJECTS = {
  routes: {
    isWhole: node => node.routesKnown !== 'some',
    whole: [
      `$ ip route\n${OTHER}`,
      `**ip route**\n\n    ${OTHER}\n\nWhy?`,
      `${DEFAULT}\n${DIRECT}`,
      inProse(`${DEFAULT}\n${DIRECT}\n${OTHER}`),
      `${ADDRESSES}\nMy routes:\n\n${DEFAULT}\n${DIRECT}`,
      inProse(`Kernel IP routing table\n${ROW}`),
      `${DEFAULT} onlink`,
      `${DEFAULT}\nlocal 127.0.0.0/8 dev lo table local proto kernel scope host src 127.0.0.1`,
      `${ADDRESSES}$ ip route\n${DEFAULT}`,
      withSecond('UP', ' 198.18.5.7/24 scope global noprefixroute'),
      withSecond('UP', ' 198.18.5.7/32 scope global'),
      withSecond('UP', '6 2001:db8::7/64 scope global'),
      withSecond('BROADCAST', ' 198.18.5.7/24 scope global'),
    ],
    quoted: [
      OTHER,
      DEFAULT,
      `${DEFAULT}\n${OTHER}`,
      withSecond('UP', ' 198.18.5.7/24 scope global'),
      inProse(`${DIRECT}\n${OTHER}`),
      inProse(`${DEFAULT}\n${DIRECT}`),
      `The pods go by\n${OTHER}\nand the rest by\n${DEFAULT}`,
      `$ ip route | grep ens3\n${DEFAULT}\n${DIRECT}`,
      `$ ssh gw 'sudo ip route' | grep ens3\n${DEFAULT}\n${DIRECT}`,
      `$ sudo sh -c 'ip route' | head\n${DEFAULT}\n${DIRECT}`,
      `$ curl 10.9.0.2\ntimed out\n\nThe route looks right.\n\n${DIRECT}`,
      `## ip neigh\n\n## routes\n\n${DIRECT}`,
      `$ grep ens3 routes.txt\n${DEFAULT}\n${DIRECT}`,
      `3:${DEFAULT}\n7:${DIRECT}`,
      `The relevant routes:\n\n${DEFAULT}\n${DIRECT}\n${OTHER}`,
      `${ADDRESSES}\nOne of them is odd:\n\n${DIRECT}`,
      `${DEFAULT}\n${DIRECT}\n<their net> via <their gateway> dev ens3`,
      `${DEFAULT}\n${DIRECT}\n***.***.7.0/24 dev ens3 scope link`,
      ROW,
    ],
  },
  'routing rules': {
    isWhole: node => node.routingRules !== undefined,
    whole: [RULES, inProse(RULES), `$ ip rule\n${RULES}\n\nrt_tables:\n\n9 uplink\n\nIt should go to 10.9.0.1.`],
    quoted: ['9:\tfrom all fwmark 0x1 lookup 9', inProse(RULES.replace(/\n32766.*/, ''))],
  },
  addresses: {
    isWhole: node => node.allAddressesKnown,
    whole: [ADDRESSES, inProse(ADDRESSES.replace(/.*\n/, ''))],
    quoted: ['ens3 UP 198.18.4.7/24', `${ADDRESSES}(others omitted)`, `${ADDRESSES}wg0 UNKNOWN <redacted>/24`],
  },
  neighbours: {
    isWhole: node => node.neighboursKnown,
    whole: [NEIGHBOUR, `$ ip neigh\n${NEIGHBOUR}\n\nWhy?`],
    quoted: [inProse(NEIGHBOUR), `${NEIGHBOUR}\nX.X.X.X dev ens3 lladdr 02:00:00:00:00:02 STALE`],
  },
  'forwarding entries': {
    isWhole: node => node.fdbKnown,
    whole: [`$ bridge fdb\n${ENTRY}`, inProse(`33:33:00:00:00:01 dev ens3 self permanent\n${ENTRY}`)],
    quoted: [ENTRY],
  },
  'IPVS services': {
    isWhole: node => !node.ipvsPartial,
    whole: [`$ ipvsadm -Ln\n${SERVICE}`, inProse(`IP Virtual Server version 1.2.1 (size=4096)\n${SERVICE}`)],
    quoted: [SERVICE, `$ cat notes\n${SERVICE}`, inProse('-A -t 10.96.0.9:80 -s rr')],
  },
  ipsets: {
    isWhole: node => !node.rules.ipsets.get('s').partial,
    whole: [SET, inProse(`${SET}\nadd s 10.0.0.1`), `${SET}\nadd s 10.0.0.1\nadd more if you like`],
    quoted: [inProse(SET), 'add s 10.0.0.1', `sets.txt:${SET}`],
  },
  chains: {
    isWhole: node => !node.rules.tables[0].chains.get('INPUT').partial,
    whole: [
      POLICIES,
      '-P INPUT DROP\n-A INPUT -j LOG',
      inProse(`${POLICIES}\n-A INPUT -j LOG`),
      inProse('Chain INPUT (policy DROP)\ntarget prot opt source destination'),
      '     1\t*filter\n     2\t:INPUT DROP [0:0]\n     3\tCOMMIT',
    ],
    quoted: [
      inProse(POLICIES),
      inProse('-P INPUT DROP\n-A INPUT -j LOG'),
      '-P INPUT DROP\n-P FORWARD DROP',
      '-P INPUT DROP\n-A DOCKER -j DROP',
      '$ grep -v LOG rules.v4\n*filter\n:INPUT DROP [0:0]\nCOMMIT',
      '1:*filter\n4::INPUT DROP [0:0]\n9:COMMIT',
      'Chain INPUT (policy DROP)\nLOG all -- 0.0.0.0/0 0.0.0.0/0',
      'Chain INPUT (policy DROP)\nnum target prot opt source destination\n4 LOG all -- 0.0.0.0/0 0.0.0.0/0',
      '*filter\n:MINE - [0:0]\n-A INPUT -j MINE\nCOMMIT',
    ],
  },
};

for (const [name, {isWhole, whole, quoted}] of Object.entries(SUBJECTS)) {
  test(`${name} are whole only where something shows it`, () => {
    const holds = text => isWhole(readNode(text).node);
    assert.deepEqual([whole.filter(text => !holds(text)), quoted.filter(holds)], [[], []]);
  });
}

test("grep's and an editor's prefixes come off rules of every dialect", () => {
  const lines = [
    '-A PORTS -d 10.96.0.9/32 -j DNAT --to-destination 10.9.0.2',
    'Chain PORTS (1 references)\n 5 300 DNAT all -- * * 0.0.0.0/0 10.96.0.9 to:10.9.0.2',
  ];
  for (const prefix of ['rules.txt:', './n1/rules.txt:41:', 'rules.txt-41-', '41:', '--> ', '- ']) {
    const [saved] = readNode(prefix + lines[0]).node.rules.tables;
    assert.deepEqual(
      [saved.name, saved.whole, saved.chains.get('PORTS').rules.map(brief)],
      ['nat', false, ['daddr=10.96.0.9 DNAT(10.9.0.2|)']],
      prefix,
    );
    const listed = readNode(lines[1].replace(/^/gm, prefix)).node.rules.tables.find(({name}) => name === 'nat');
    assert.match(
      [...listed.chains.values()].flatMap(chain => chain.rules.map(brief)).join(),
      /^daddr=10.96.0.9 .*DNAT/,
      prefix,
    );
  }
});

test('the chains of `iptables-restore --noflush` are no whole table', () => {
  const {rules} = readNode('*filter\n:MINE - [0:0]\nCOMMIT\n*nat\n:MINE - [0:0]\nCOMMIT').node;
  assert.deepEqual([outline(rules), rules.completeFamilies], [['filter/4… MINE', 'nat/4… MINE'], []]);
});

test('a table without its banner, a command or another dialect makes no second back end', () => {
  const nat = '*nat\n:POSTROUTING ACCEPT [0:0]\nCOMMIT\n';
  const filter = '*filter\n:INPUT DROP [0:0]\nCOMMIT\n';
  for (const version of ['v1.6.1', 'v1.8.4', 'v1.8.9', 'v1.8.9 (nf_tables)']) {
    const saved = `${nat}# Generated by iptables-save ${version}\n${filter}`;
    const {tables} = readNode({
      'legacy-app.txt': saved,
      b: `${POLICIES}\n-A INPUT -j LOG`,
      c: 'iptables -t raw -A OUTPUT -j TRACE',
    }).node.rules;
    assert.deepEqual([tables.length, new Set(tables.map(table => table.backend)).size], [3, 1], version);
  }
});

test('rules that iptables warns of are unread, and its family is not complete', () => {
  const warning = '# Warning: ip6tables-legacy tables present, use ip6tables-legacy-save to see them';
  const {rules} = readNode(`# ip6tables-nft-save -c\n${warning}`).node;
  assert.deepEqual([rules.unread, rules.completeFamilies], [[{backend: 'iptables-legacy', family: 6}], []]);
});

test('ebtables is not taken for iptables', () => {
  const {node, problems} = readNode('# Generated by ebtables-save v1.8.9\n*filter\n:INPUT DROP\n-A INPUT -j ACCEPT');
  assert.deepEqual(node.rules.tables, []);
  assert.match(problems().join(), /^f:4: .*ebtables/);
});

const LISTING = `${ADDRESSES}$ iptables -nL INPUT
Chain INPUT (policy ACCEPT)
target prot opt source destination
ACCEPT all -- 0.0.0.0/0 0.0.0.0/0
ACCEPT tcp -- 0.0.0.0/0 0.0.0.0/0 tcp dpt:22
DROP all -- 0.0.0.0/0 0.0.0.0/0`;

test('in a listing without -v, a bare ACCEPT with rules behind it is taken to be for lo', () => {
  assert.deepEqual(verdictsOf(LISTING, '198.18.4.50', '198.18.4.7:25'), [
    'dropped likely 9',
    '?delivered 198.18.4.7:25',
  ]);
  assert.deepEqual(verdictsOf(LISTING, '198.18.4.50', '198.18.4.7:22'), ['delivered 198.18.4.7:22']);
  assert.deepEqual(verdictsOf(LISTING, '127.0.0.1', '127.0.0.1:25'), ['delivered 127.0.0.1:25']);
});
