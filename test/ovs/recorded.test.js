// Recordings of real Open vSwitch, held against what happened, whole and with dumps or captures left out.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {relative} from 'node:path';
import {test} from 'node:test';
import {Connection} from '../../src/analysis/explain/connection.ts';
import {Scene} from '../../src/analysis/explain/scene.ts';
import {explain, trace} from '../../src/index.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {entryByArrival} from '../../src/model/entries.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {saved} from '../diff/states.js';
import {filesOf, ROOT} from '../input/folder.js';
import {caseWith} from '../ovn/case.js';

const PLAIN = filesOf('test/fixtures/ovs/plain');
const TRUTH = JSON.parse(readFileSync(`${ROOT}test/fixtures/ovs/plain-truth.json`, 'utf8'));

const plainWithout = (pattern = /^$/) =>
  saved(Object.fromEntries(Object.entries(PLAIN).filter(([name]) => !pattern.test(name))));
const faultOf = ({findings}) => findings.find(({severity}) => severity === 'fault');
const citing = folder => place => place && `${relative(folder, place.file)}:${place.line}`;

test('explain tells what happened on a switch with hand-written flows', async () => {
  const folder = plainWithout();
  const {connections, warnings} = await explain([folder]);
  assert.deepEqual(warnings, []);
  const told = connections.map((each, index) => {
    const {protocol, client, target, seenAs, server, outcome, translations} = each;
    const [fault, {name, evidence}] = [faultOf(each), TRUTH[index]];
    const rules = translations.map(({rule}) => citing(folder)(rule));
    const cited = evidence && citing(folder)(fault.evidence[0]);
    return {
      name,
      protocol,
      client,
      target,
      seenAs,
      server,
      outcome,
      rules,
      fault: fault?.code ?? null,
      evidence: cited,
    };
  });
  assert.deepEqual(told, TRUTH);
});

test('trace has a branch for what happened, and shares a group by its weights', async () => {
  const folder = plainWithout();
  for (const {name, client, target, protocol, server, rules, fault} of TRUTH) {
    const {branches} = await trace([folder], {from: client, to: target, protocol});
    const branch = branches.find(each => each.server === server);
    assert.deepEqual(
      branch.translations.map(({rule}) => citing(folder)(rule)),
      rules,
      name,
    );
    assert.equal(faultOf(branch)?.code, fault === 'rule-drop' ? fault : undefined, name);
    assert.equal(branch.probability, target === '10.60.0.10:80' ? 0.5 : 1, name);
  }
});

const LEFT_OUT = {
  'the flows of the pods': /flows-br0/,
  'the flows of the uplink': /flows-br-phys/,
  'the groups': /dump-groups/,
  'every list of ports': /vsctl|ofctl-show|dpctl-show/,
  "the host's own state": /\/ip/,
  'one node': /^host1.*txt/,
};
for (const [what, pattern] of Object.entries(LEFT_OUT))
  test(`without ${what}, no fault is made up and no other line is cited`, async () => {
    const folder = plainWithout(pattern);
    const {connections} = await explain([folder]);
    assert.equal(connections.length, TRUTH.length);
    for (const [index, {name, client, target, protocol, server, rules, fault}] of TRUTH.entries()) {
      const told = connections[index];
      assert.equal(told.server, server, name);
      assert.ok([fault ?? undefined, fault && 'unanswered'].includes(faultOf(told)?.code), name);
      for (const {rule} of told.translations) assert.ok(!rule || rules.includes(citing(folder)(rule)), name);
      const {branches} = await trace([folder], {from: client, to: target, protocol});
      for (const branch of branches.filter(({probability}) => probability > 0))
        assert.ok([undefined, fault].includes(faultOf(branch)?.code), name);
    }
  });

test('the switch behind a tunnel is asked even if the uplink has no flows, or no capture is on the way', async () => {
  for (const pattern of [/flows-br-phys/, /(?:eth0|4789|gw0)\.pcap/]) {
    const {connections} = await explain([plainWithout(pattern)]);
    const {code, certainty, evidence} = faultOf(connections.at(-1));
    assert.deepEqual([code, certainty, evidence[0].line], ['rule-drop', 'likely', 18]);
  }
});

test("conntrack's entries are chained across zones to tell the backend and the source", async () => {
  const folder = caseWith({}, /(?<!ovn-worker\/6844d0909128ccb)\.pcap$/);
  const {connections} = await explain([folder]);
  const {server, translations} = connections.find(({target}) => target === '10.96.0.51:80');
  assert.deepEqual([server, translations.length], ['10.244.2.6:8080', 1]);
  const {cluster} = await gatherEvidence([folder]);
  const asked = {src: '172.18.0.200', sport: 37812, dst: '172.18.0.21', dport: 30086};
  assert.deepEqual(entryByArrival(cluster.nodes.get('ovn-worker'), 6, asked).after, {
    src: '100.64.0.2',
    sport: 37812,
    dst: '10.244.2.6',
    dport: 8080,
  });
});

test("Geneve's option comes from the capture where the sender has no dumps", async () => {
  const {connections} = await explain([caseWith({}, /^ovn-worker\//)]);
  const fault = faultOf(connections.find(({server}) => server === '10.244.2.6:8181'));
  assert.deepEqual([fault.code, fault.certainty], ['rule-drop', 'shown']);
});

test('a hairpin that the switch is slow to turn round is one packet, even in text without IDs', async () => {
  const syn = (time, ends) =>
    `1798888791.${time} IP ${ends}: Flags [S], seq 2151161244, win 65280, options [mss 1360,sackOK,TS val 1086762972 ecr 0], length 0\n`;
  const text = syn(757342, '10.244.1.4.58150 > 10.96.0.92.80') + syn(787660, '169.254.169.5.58150 > 10.244.1.4.8080');
  const {connections} = await explain([saved({'ovn-worker/veth1.txt': text})]);
  assert.deepEqual(
    connections.map(({request}) => request.hops.length),
    [2],
  );
});

for (const [name, folder] of [
  ['hand-written flows', plainWithout()],
  ['OVN', caseWith()],
])
  test(`every later packet goes through ${name} as its captures show`, async () => {
    const report = await explainEvidence(await gatherEvidence([folder]));
    const scene = new Scene(report.traffic);
    const packetsOf = await report.packets(report.ids);
    let followed = 0;
    for (const id of report.ids) {
      const connection = new Connection(scene, report.traffic.summaries[id]);
      if (connection.outcome !== 'answered') continue;
      for (const {hops, byClient} of packetsOf(id).slice(1)) {
        const {replay, fate} = connection.follow('data', byClient, hops);
        const where = `${hops[0].file} #${hops[0].frame}`;
        assert.ok(['arrived', 'left'].includes(fate.kind), `${where}: ${fate.kind}`);
        for (const {walk, hops: seen, misrouted} of replay.visits) {
          const last = seen.findLast(({direction}) => direction === 'out');
          assert.ok(!misrouted && !walk.assumptions.some(({open}) => open), where);
          if (last)
            assert.deepEqual(
              [walk.header.src, walk.header.dst, walk.header.ttl ?? last.ttl],
              [last.src, last.dst, last.ttl],
              where,
            );
        }
        followed++;
      }
    }
    assert.ok(followed > 20);
  });
