import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join, resolve} from 'node:path';
import {test} from 'node:test';
import {diff} from '../../src/index.ts';
import {GATE, saved} from '../advice/texts.js';
import {captured} from '../findings/twins.js';
import {runHopline} from '../support/hopline.js';
import {findingsAt, office} from './office.js';

const CLIENT_ONLY = ['edge/any.pcap', 'app/any.pcap'];
const told = ({certainty, severity, code, node}) => `${certainty} ${severity} ${code} on ${node}`;

/** The recording, its first finding, that one's words, and its first cited line. */
const FAULTS = [
  [
    'netmask',
    'shown fault no-neighbour on app',
    /its answer, because 172.19.40.23 .* wider 172.19.0.0\/16/,
    /^172.19.0.0\/16 dev ens5/,
  ],
  [
    'server-gateway',
    'shown fault no-neighbour on app',
    /its answer, because 10.77.3.62 .* gateway/,
    /^default via 10.77.3.62/,
  ],
  [
    'client-gateway',
    'shown fault no-neighbour on desk',
    /tcp to 10.77.3.10:8088, because 172.19.40.254/,
    /^default via 172.19.40.254/,
  ],
  [
    'arp-ignored',
    'shown fault no-neighbour on edge',
    /app has that address, as 10.77.3.10\/32 on lo.*arp_ignore/,
    /inet 10.77.3.10\/32/,
  ],
  [
    'discovery-dropped',
    'shown fault no-neighbour on edge',
    /On app: `nft insert rule inet h i icmpv6 type 135 accept && .* 136 accept`/,
    /chain i|policy drop/,
  ],
  ['static-neighbour', 'shown fault wrong-mac on app', /On edge: `ip neigh del 10.77.3.10 dev dmz0`/, /PERMANENT/],
  ['no-way-back', 'shown fault missing-route on app', /answer cannot leave.* no route to 172.19.40.23/],
  ['server-output', 'shown fault rule-drop on app', /answer cannot leave.*-I OUTPUT .* --sport 8088/, /^:OUTPUT DROP/],
  ['reset-by-server', 'shown fault rule-drop on app', /with tcp-reset/, /-j REJECT/],
  ['reset-by-router', 'shown fault rule-drop on edge', /with tcp-reset/, /reject with tcp reset/],
  ['connlimit', 'likely fault rule-drop on app', /--connlimit-above 1/, /-j REJECT/],
  ['mtu', 'shown fault mtu-black-hole on edge', /MTU of 1200, but the firewall of app drops/, /icmp drop/],
  [
    'hairpin',
    'shown fault reply-not-translated on edge',
    /from 172.19.40.24:7000.* one bridge/,
    /nf-call-iptables = 0/,
  ],
  [
    'other-uplink',
    'likely fault asymmetric-route on edge',
    /by wan1, but the reply leaves by wan0/,
    /^default via 198.51.100.1/,
  ],
  ['no-masquerade', 'likely fault no-masquerade on edge', /the client's own address/],
  ['loop', 'shown fault routing-loop on app', /circle, through app, edge/, /^10.77.9.0\/24 via/],
  ['rules-changed', 'likely fault lost-in-node on edge', /a rule that was changed before the dumps were saved/],
  ['empty-reply', 'shown note http-error on null', /closed the connection without an answer/],
];

for (const [scene, finding, words, cited] of FAULTS) {
  test(`on plain hosts, ${scene} is told as a ${finding}`, async () => {
    const folder = office(scene);
    const [first] = await findingsAt(folder);
    assert.equal(told(first), finding);
    assert.match(`${first.message} ${first.fix}`, words);
    assert.doesNotMatch(`${first.message} ${first.fix}`, /\bpods?\b|cluster|kubectl/);
    if (!cited) return;
    const [{file, line}] = first.evidence;
    assert.match(readFileSync(resolve(folder, file), 'utf8').split('\n')[line - 1], cited);
  });
}

for (const [scene, finding] of [
  ['reset-by-router', 'likely fault rule-drop on edge'],
  ['reset-by-server', 'likely fault rule-drop on app'],
  ['no-way-back', 'likely fault missing-route on app'],
  ['backlog', 'likely fault backlog-full on app'],
  ['hairpin', 'shown fault reply-not-translated on edge'],
]) {
  test(`with only the client's capture, ${scene} is a ${finding}`, async () => {
    assert.equal(told((await findingsAt(office(scene, CLIENT_ONLY)))[0]), finding);
  });
}

test("a reply from another address is told from the client's capture alone", async () => {
  const [{code, message}] = await findingsAt(join(office('hairpin'), 'desk/any.pcap'));
  assert.equal(code, 'reply-not-translated');
  assert.match(message, /from 172.19.40.24:7000, but the client called 198.51.100.2:8443/);
});

test("a port that is forwarded to the client's own link is a likely cause, and one to another link is not", async () => {
  const codesFor = async (server, exit) => {
    const syn = (second, way, target) =>
      `12:00:0${second}.00${way.endsWith('In') ? 1 : 2}000 ${way} IP 10.7.1.2.40000 > ${target}: Flags [S], seq 700, win 64240, length 0`;
    const findings = await captured({
      ...GATE,
      'gate/rules.txt': saved('nat', [
        `PREROUTING -d 10.7.2.1/32 -p tcp -m tcp --dport 80 -j DNAT --to-destination ${server}:80`,
      ]),
      'gate/any.txt': [0, 1, 3].flatMap(at => [
        syn(at, 'lan0  In', '10.7.2.1.80'),
        syn(at, `${exit}  Out`, `${server}.80`),
      ]),
    });
    return findings.map(told);
  };
  assert.deepEqual(await codesFor('10.7.1.3', 'lan0'), ['likely fault reply-not-translated on gate']);
  assert.match((await codesFor('10.7.2.3', 'lan1')).join(), /unanswered/);
});

test('healthy traffic has no finding, and a traceroute only notes', async () => {
  assert.deepEqual(await findingsAt(office('healthy')), []);
  assert.deepEqual((await findingsAt(office('traceroute'))).map(told).sort(), [
    'shown note port-closed on app',
    'shown note ttl-exceeded on edge',
  ]);
});

test('a SYN-ACK that the server sends twice at once is not called a duplicate', () => {
  const {stdout} = runHopline(['explain', office('other-uplink')]);
  assert.match(stdout, /^packets +3 from the server: 2 lost$/m);
});

test('captures without a connection point to the client', () => {
  const {stdout} = runHopline(['explain', office('client-output')]);
  assert.match(stdout, /^empty +no connection was captured\. What fails inside the client/m);
});

test('diff of two collections sees the last listener go, and misses no dump that was empty', async () => {
  const [before, after] = [office('healthy'), office('healthy', ['app/ip-neigh.txt'])];
  const sockets = join(after, 'app/ss.txt');
  writeFileSync(sockets, readFileSync(sockets, 'utf8').replace(/.*LISTEN.*\n/g, ''));
  const answer = await diff([before], {after: [after]});
  assert.match(JSON.stringify(answer.differences), /8088/);
  assert.doesNotMatch(JSON.stringify(answer), /side has that dump/);
});
