// hopline's own advice is taken as a change, as it is printed, and cures what it is given for.
import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain} from '../../src/index.ts';
import {Proposal} from '../../src/input/change/proposal.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {auditOf} from '../../src/view/audit.ts';
import {traceOf} from '../../src/view/trace.ts';
import {checked, traced} from '../findings/twins.js';
import {ROOT} from '../input/folder.js';
import {router} from '../kernel/router.js';
import {recorded, swap, without} from '../kernel/saved-state.js';

const FAULTS = 'test/fixtures/faults';
const FOLDERS = [
  'samples/policy-drop',
  ...readdirSync(join(ROOT, FAULTS))
    .filter(name => !name.includes('.'))
    .map(name => `${FAULTS}/${name}`),
];

/** conntrack and ethtool change nothing that a walk reads. */
const changeIn = ({fix}) => /On \S+: `(?!conntrack|ethtool)[^`]+`\./.exec(fix ?? '')?.[0];

const clusterOf = async (folder, ...changes) => (await gatherEvidence([folder], {captures: false, changes})).cluster;

/** Advice on a drop admits one flow, so `check`, whose probes are other flows, may go on finding that. */
function codesOf(cluster, {client, target, server, protocol}) {
  const from = client.replace(/:\d+$/, '');
  const branches = [target, server ?? target].flatMap(to => traceOf(cluster, {from, to, protocol}).branches);
  const checked = auditOf(cluster).findings.filter(({code}) => code !== 'rule-drop');
  // Without `ip neigh`, a trace cannot name a pod's port, and takes hairpin mode to be off there.
  const isSeen = finding => finding.code !== 'hairpin-off' || changeIn(finding);
  return [...branches.flatMap(branch => branch.findings).filter(isSeen), ...checked].map(
    ({code, node}) => `${code} on ${node}`,
  );
}

test('the advice on each recorded fault is accepted, and cures what the state alone shows', async () => {
  const [accepted, cured] = [new Set(), new Set()];
  for (const folder of FOLDERS.map(each => join(ROOT, each))) {
    const {connections} = await explain([folder]);
    const advised = connections.flatMap(connection =>
      connection.findings.filter(changeIn).map(finding => [changeIn(finding), {connection, finding}]),
    );
    for (const [change, {connection, finding}] of new Map(advised)) {
      const fault = `${finding.code} on ${finding.node}`;
      const [before, after] = [await clusterOf(folder), await clusterOf(folder, change)].map(cluster =>
        codesOf(cluster, connection),
      );
      accepted.add(finding.code);
      assert.ok(!after.includes(fault), `${folder}: ${change} leaves ${fault}`);
      if (before.includes(fault)) cured.add(finding.code);
    }
  }
  assert.deepEqual([...cured].sort(), [
    'conntrack-full',
    'forwarding-off',
    'reply-not-translated',
    'rp-filter',
    'rule-drop',
  ]);
  // It takes captures to show these.
  assert.deepEqual([...accepted].filter(code => !cured.has(code)).sort(), [
    'hairpin-off',
    'invalid-reset',
    'ipvs-port-reuse',
  ]);
});

const ACROSS = {from: '10.0.0.5', to: '10.1.0.5:80'};
const TABLE = 'table inet fw {\n\tchain pass {\n\t\ttype filter hook forward priority 0; policy drop;\n\t}\n}\n';

for (const [code, load, query] of [
  ['rule-drop', () => router({filter: ['FORWARD -j DROP']}), ACROSS],
  ['rule-drop', () => router({}, {nft: `$ nft list ruleset\n${TABLE}`}), ACROSS],
  [
    'martian',
    () =>
      router(
        {nat: ['PREROUTING -p tcp --dport 80 -j DNAT --to-destination 127.0.0.1:8080']},
        {sysctl: 'net.ipv4.conf.all.route_localnet = 0\nnet.ipv4.conf.eth0.route_localnet = 0\n'},
      ),
    {...ACROSS, to: '10.0.0.1:80'},
  ],
  [
    'bridge-netfilter-off',
    () => recorded('iptables', {'node1/sysctl.txt': swap('call-iptables = 1', 'call-iptables = 0')}),
  ],
  [
    'conntrack-full',
    () =>
      recorded('iptables', {
        'node2/sysctl.txt': text =>
          `${without('nf_conntrack_(max|count)')(text)}net.netfilter.nf_conntrack_max = 8192\nnet.netfilter.nf_conntrack_count = 8100\n`,
      }),
  ],
]) {
  test(`the advice of ${query ? 'trace' : 'check'} on ${code} leaves no finding`, async () => {
    const findingsOf = loading => (query ? traced(loading, query) : checked(loading));
    const [finding] = await findingsOf(load());
    assert.equal(finding.code, code);
    const fresh = await load();
    new Proposal([changeIn(finding)]).applyTo(fresh.cluster.nodes);
    assert.deepEqual(await findingsOf(fresh), []);
  });
}
