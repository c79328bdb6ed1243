import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {basename} from 'node:path';
import {test} from 'node:test';
import {explain, trace} from '../../src/index.ts';
import {ACLS, caseWith, FLOWS, findingFor, GROUPS, LOGICAL} from './case.js';

const OVN_DUMPS = /^ovn-[ns]bctl/;
const lineAt = ({file, line}) => readFileSync(file, 'utf8').split('\n')[line - 1];
const denied = folder => findingFor(folder, 'client', 'far:80');
const withoutUuids = text => text.replace(/uuid=\w+, /g, '');
/** Gives the default deny other `external_ids`. */
const ownedBy = ids => ({[ACLS]: text => text.replace(/\{direction=Ingress, [^\n]*type=defaultDeny}/, ids)});
const firstFinding = async (folder, client) =>
  (await explain([folder])).connections.find(each => each.client.startsWith(client)).findings[0];

test('a drop leads from the flow that set the verdict to the logical flow, the ACL and the policy', async () => {
  const {code, node, certainty, message, evidence, fix} = await firstFinding(caseWith(), '10.244.1.4:');
  assert.deepEqual([code, node, certainty], ['rule-drop', 'ovn-worker2', 'shown']);
  assert.match(message, /^The policy default\/allow-near isolates pod default\/far .* ACL NP:default:Ingress\.$/);
  assert.match(lineAt(evidence[0]), /priority=2000,.*reg15=0x4.*->xreg4,resubmit/);
  assert.match(lineAt(evidence[1]), /uuid=0x68967f7b/);
  assert.match(lineAt(evidence[2]), /^_uuid +: 215c3a72/);
  assert.equal(basename(evidence[3].file), 'kubectl.json');
  assert.match(
    fix,
    /"from":\[\{.*"podSelector":\{"matchLabels":\{"self":"member"}}}],"ports":\[\{"protocol":"TCP","port":8080}/,
  );
});

test("a client behind the router's address is not advised to admit that address", async () => {
  const {message, fix} = await firstFinding(caseWith(), '172.18.0.200:');
  assert.match(message, /100\.64\.0\.2 is not the client/);
  assert.match(fix, /externalTrafficPolicy to Local/);
});

test('with only acl-list, the port group tells whose the ACL is', async () => {
  const {message} = await denied(caseWith({}, /list-acl/));
  assert.match(
    message,
    /^The policy default\/allow-near isolates.* the to-lport ACL of priority 1000 \(outport == @a71/,
  );
});

test('without cookies an ACL is named only as likely, and not at all if another could have made the flow', async () => {
  const alone = await firstFinding(caseWith({[LOGICAL]: withoutUuids}), '10.244.1.4:');
  assert.equal(alone.certainty, 'likely');
  assert.match(alone.message, /taken to be made from ACL NP:default:Ingress/);
  const rival = text =>
    `${text}\n${text
      .split('\n\n')[3]
      .replace(/\{direction.*/, '{}')
      .replace('NP:default:Ingress', 'x')
      .replace('@a7', '@b7')}\n`;
  const {message, fix} = await denied(caseWith({[LOGICAL]: withoutUuids, [ACLS]: rival}));
  assert.doesNotMatch(message, /ACL/);
  assert.match(fix, /`ovn-sbctl --uuid lflow-list`/);
});

test('a cookie that a logical flow of another priority has leads nowhere', async () => {
  const {message} = await denied(caseWith({[LOGICAL]: text => text.replace(/(68967f7b.*priority=)2000/g, '$12005')}));
  assert.doesNotMatch(message, /ACL NP/);
});

test("without OVN's dumps, the policies that forbid it are still named", async () => {
  const {message, fix} = await denied(caseWith({}, OVN_DUMPS));
  assert.match(message, /^A flow in br-int table 51 .* That fits the objects\. The policy default\/allow-near/);
  assert.match(fix, /^OVN writes this flow/);
});

for (const [ids, told, fix] of [
  [
    '{"k8s.ovn.org/owner-type"=AdminNetworkPolicy, "k8s.ovn.org/name"=tenants, gress-index="2"}',
    /^It is denied by rule 3 of AdminNetworkPolicy tenants\./,
    /`kubectl edit adminnetworkpolicy tenants`/,
  ],
  [
    '{"k8s.ovn.org/owner-type"=EgressFirewall, "k8s.ovn.org/name"=shop, rule-index="0"}',
    /^It is denied by rule 1 of the EgressFirewall of namespace shop\./,
    /`kubectl edit egressfirewall default -n shop`/,
  ],
])
  test(`an ACL is told as its owner's: ${ids.slice(26, 44)}`, async () => {
    const finding = await denied(caseWith(ownedBy(ids)));
    assert.match(finding.message, told);
    assert.match(finding.fix, fix);
  });

test('an ACL that no program owns gets a narrower one above it, in its tier and group', async () => {
  const {fix} = await denied(
    caseWith({...ownedBy('{}'), 'ovn-nbctl-list-port_group.txt': text => text.replace(/\{.*}/g, '{}')}),
  );
  const match = 'ip4.src == 10.244.1.4 && ip4.dst == 10.244.2.6 && tcp.dst == 8080';
  assert.ok(
    fix.includes(`\`ovn-nbctl --tier=2 acl-add a7142533792977303281 to-lport 1001 '${match}' allow-related\``),
    fix,
  );
});

test('where the policy admits a client that the flows drop, the address set that lacks it is named', async () => {
  const relabel = text => text.replace(/"self": "member"(?=.{0,200}"nodeName")/s, '"allow-near": "peer"');
  const {message} = await denied(caseWith({'kubectl.json': relabel}));
  assert.match(message, /allow-near admits this ingress.* address set for it lacks 10\.244\.1\.4\./);
});

test("a foreign source is port security's doing, and a router's address serves nothing", async () => {
  const query = {from: '10.244.1.77', to: '10.244.1.5:80', node: 'ovn-worker', interface: '6844d0909128ccb'};
  const [{findings}] = (await trace([caseWith()], query)).branches;
  assert.match(
    findings[0].message,
    /^Port security .* It sets the verdict for the logical flow .* of ls_in_apply_port_sec\./,
  );
  assert.match(
    (await findingFor(caseWith(), 'client', '10.244.1.1:80')).message,
    /^That address is a logical router's own/,
  );
});

test('a forged refusal is a Service without endpoints, with or without the objects and the databases', async () => {
  for (const [without, message] of [
    [/^$/, /^Service default\/empty .* has no ready endpoint, so ovn-worker refuses/],
    [/kubectl/, /^Service default\/empty /],
    [/kubectl|^ovn-[ns]bctl/, /^The load balancer at 10\.96\.0\.174:80 has no live backend/],
  ]) {
    const finding = await findingFor(caseWith({}, without), '10.244.1.4', '10.96.0.174:80');
    assert.equal(finding.code, 'no-endpoints');
    assert.match(finding.message, message);
  }
});

test('a Service that the flows lack is not blamed on the flow that drops what is left', async () => {
  const lacking = text => text.replace(/^.*nw_dst=10\.96\.0\.51.*\n/gm, '');
  const {message} = await denied(caseWith({[FLOWS('ovn-worker')]: lacking}));
  assert.match(message, /^No flow translates tcp 10\.96\.0\.51:80 \(ClusterIP of Service default\/far\)/);
});

test('without the flows, the advice is to save them, and speaks of no route, iptables or kube-proxy', async () => {
  const {connections} = await explain([caseWith({}, /ovs-|ovn-(?:[ns]bctl|ct)/)]);
  const fixes = connections.flatMap(({findings}) => findings.map(({fix}) => fix));
  assert.equal(fixes.length, 4);
  for (const fix of fixes) {
    assert.match(fix, /`ovs-ofctl -O OpenFlow15 dump-flows br-int`/);
    assert.doesNotMatch(fix, /route|iptables|kube-proxy/);
  }
});

test('a trace shows only the lookups that translate or decide, and all of them when asked', async () => {
  const folder = caseWith();
  const ofSwitch = async misses =>
    (await trace([folder], {from: 'near', to: 'far:80', misses})).branches[0].request.filter(
      ({stage}) => stage === 'br-int',
    );
  const [nat, allow, ...others] = await ofSwitch(false);
  assert.deepEqual(others, []);
  assert.deepEqual(nat.because, ['in br-int table 21, group 3', 'load balancer Service_default/far_TCP_cluster']);
  assert.ok(nat.place.file.endsWith(GROUPS('ovn-worker')));
  assert.match(allow.because[0], /rule 1 of NetworkPolicy default\/allow-near$/);
  assert.ok((await ofSwitch(true)).length > 100);
});
