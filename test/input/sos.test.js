import assert from 'node:assert/strict';
import {cpSync, mkdtempSync, readdirSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {after, test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {extract} from 'tar';
import {gatherEvidence} from '../../src/input/gather.ts';
import {sosFile} from '../../src/input/sos.ts';
import {runHopline} from '../support/hopline.js';

// Part of what sos 4.0 wrote on a Docker host with one named namespace. Its docker plugin does not run on Debian, so
// sos_commands/docker holds the output of that plugin's commands, run afterwards.
const ARCHIVE = fileURLToPath(new URL('../fixtures/sos-report.tar.gz', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'hopline-test-'));
after(() => rmSync(folder, {recursive: true}));
await extract({file: ARCHIVE, cwd: folder});
const TOP = join(folder, readdirSync(folder)[0]);

const hostsOf = ({cluster}) => Object.fromEntries([...cluster.nodes.values()].map(node => [node.name, node.host]));

for (const [form, path] of Object.entries({packed: ARCHIVE, unpacked: TOP})) {
  test(`an sos report is one host with its namespaces: ${form}`, async () => {
    const evidence = await gatherEvidence([path]);
    assert.deepEqual([hostsOf(evidence), evidence.problems], [{birch: 'birch', blue_gate: 'birch'}, []]);
    const [host, gate] = ['birch', 'blue_gate'].map(name => evidence.cluster.nodes.get(name));
    assert.deepEqual([[...gate.interfaces.keys()], host.interfaces.has('up0')], [['lo', 'up0'], false]);
    assert.deepEqual(
      host.containers.containers.map(({name}) => name),
      ['web'],
    );
    assert.equal(host.conntrack.length, 1);
    assert.equal(host.sockets.find(({local}) => local.port === 8080).process, 'docker-proxy');
  });
}

test("a trace goes from the host into its namespace, and cites that one's rule", () => {
  const {stdout} = runHopline(['trace', ARCHIVE, '--from', 'birch', '--to', '10.1.0.2:81']);
  assert.match(stdout, /rule-drop on blue_gate.*see +\S*ip_netns_exec_blue_gate_iptables-save:6/s);
});

test("two hosts' namespaces of one name stay apart, and an argument names a host", async () => {
  const other = join(folder, 'other');
  cpSync(TOP, other, {recursive: true, verbatimSymlinks: true});
  assert.deepEqual(hostsOf(await gatherEvidence([TOP, `ash=${other}`])), {
    ...{birch: 'birch', 'birch:blue_gate': 'birch'},
    ...{ash: 'ash', 'ash:blue_gate': 'ash'},
  });
});

test("a file's name tells its namespace and whether it is read", () => {
  for (const [file, namespace, isUsed] of [
    ['networking/namespaces/qrouter-1f/ip_netns_exec_qrouter-1f_ip_-d_address_show', 'qrouter-1f', true],
    ['networking/namespaces/my_ip/ip_netns_exec_my_ip_sysctl_-a', 'my_ip', true],
    ['conntrack/ip_netns_exec_my_bridge_conntrack_-L_-o_extended', 'my_bridge', true],
    ['networking/namespaces/blue/ip_netns_exec_blue_ip_vrf_show', 'blue', false],
    ['networking/namespaces/blue/ip_netns_exec_blue_ethtool_-i_eth0', undefined, false],
    ['networking/ip_-d_route_show_cache', undefined, false],
    ['firewalld/firewall-cmd_--list-all-zones', undefined, true],
    ['firewalld/firewall-cmd_--permanent_--list-all-zones', undefined, false],
    ['podman/containers/podman_inspect_4f2a', undefined, true],
    ['podman/images/podman_inspect_nginx_latest', undefined, false],
    ['docker/docker_ps_-a', undefined, false],
    ['libreswan/ip_xfrm_policy', undefined, true],
  ]) {
    const found = sosFile(`report/sos_commands/${file}`);
    assert.deepEqual([found.namespace, found.isUsed], [namespace, isUsed], file);
  }
});
