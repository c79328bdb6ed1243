import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {test} from 'node:test';
import {cite, explained, points, root} from './hopline.js';

const TOUR = 'samples/service-tour';
const {connections, clocks} = explained(TOUR, '.');
const from = (client, list = connections) => list.find(connection => connection.client === client);
const captures = readdirSync(root + TOUR, {recursive: true}).filter(file => file.endsWith('.pcap'));
const steps = ({translations}) => translations.map(({kind, node, to, rule}) => [kind, node, to, cite(rule)]);

test('a NodePort on another node is translated twice, each time by its own line', () => {
  const connection = from('192.168.0.200:35934');
  assert.deepEqual(steps(connection), [
    ['DNAT', 'master', '172.30.78.3:8080', 'master/ipvsadm.txt:16'],
    ['MASQUERADE', 'master', '172.30.22.0:41488', 'master/iptables-nat.txt:50'],
  ]);
  assert.ok(connection.translations[1].path.map(cite).includes('master/iptables-nat.txt:46'));
  assert.deepEqual(points(connection.request), [
    'master/wlo1 in',
    'master/flannel.1 out',
    'master/wlo1 out',
    'slave/wlo1 in',
    'slave/flannel.1 in',
    'slave/docker0 out',
    'slave/veth2de2bcb6 out',
  ]);
});

test('only the three broken Services have a fault', () => {
  const faults = connections
    .filter(({findings}) => findings.length > 0)
    .map(({target, outcome, findings: [first]}) => [target, outcome, first.code, first.node]);
  assert.deepEqual(faults, [
    ['192.168.0.107:30087', 'refused', 'no-endpoints', 'master'],
    ['10.254.1.235:80', 'refused', 'no-endpoints', 'master'],
    ['10.254.2.16:80', 'refused', 'port-closed', 'slave'],
  ]);
});

test('the bounds of the clock hold the 18.34 ms that it was shifted by', () => {
  const {minMs, maxMs} = clocks.find(clock => clock.node === 'slave');
  assert.ok(minMs <= 18.34 && maxMs >= 18.34 && maxMs - minMs < 0.2, `${minMs} to ${maxMs}`);
});

test('without dumps the translations are still shown, but cite no rule', () => {
  assert.deepEqual(steps(from('172.30.22.3:58712', explained(TOUR, ...captures).connections)), [
    ['DNAT', 'master', '172.30.78.3:8080', null],
  ]);
});

test('where no capture shows the endpoint, one of several is left open and a sole one is inferred', () => {
  const dumps = readdirSync(`${root + TOUR}/master`)
    .filter(file => file.endsWith('.txt'))
    .map(file => `master/${file}`);
  const seen = explained(TOUR, 'master/vethed7375f3.pcap', ...dumps).connections;
  const balanced = from('172.30.22.3:55126', seen);
  assert.deepEqual(balanced.translations, []);
  assert.match(balanced.open[0], /one of 3 endpoints.*ipvsadm -Lnc/);
  assert.deepEqual(
    from('172.30.22.3:58712', seen).translations.map(({to, certainty}) => [to, certainty]),
    [['172.30.78.3:8080', 'inferred']],
  );
});

test('no single capture, with or without dumps, raises an alarm on a healthy connection', () => {
  const dumps = readdirSync(root + TOUR, {recursive: true}).filter(file => /\.(txt|json)$/.test(file));
  for (const [index, capture] of captures.entries()) {
    for (const {target, server, findings} of explained(TOUR, capture, ...(index % 2 ? dumps : [])).connections) {
      if (/:(30087|8181)$|^10\.254\.(1\.235|2\.16):/.test(target) || server.endsWith(':8181')) continue;
      assert.deepEqual(
        findings.filter(({severity}) => severity === 'fault'),
        [],
        `${capture}: ${target}`,
      );
    }
  }
});

for (const [filter, count] of [
  ['service web', 4],
  ['service web and pod near', 1],
  ['172.30.22.0', 3],
  ['port 8472 and udp', 1],
  ['203.0.113.0/24', 3],
  ['fault and not (node slave or outcome lost)', 2],
  ['finding port-closed', 1],
  ['172.30.78.3:8181', 1],
]) {
  test(`the filter "${filter}" selects ${count}`, () =>
    assert.equal(explained(TOUR, '.', '--filter', filter).connections.length, count));
}
