import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {startApiServer} from '../support/api-server.js';
import {lacking, until} from '../support/namespaces.js';

export const lackingProxy = () =>
  lacking('etcd', 'kube-apiserver', 'kubectl', 'kube-proxy', 'iptables-save', 'ip6tables-save', 'nft');

const DESK = '192.168.88.1';
const SECOND_LINK = '--nodeport-addresses=172.31.0.0/24,fd00:31::/64';

/** The last two have a range of pods that holds the client which `check` sends. */
export const NODES = {
  ash: {zone: 'east', flags: ['--proxy-mode=iptables', '--cluster-cidr=10.200.0.0/16,fd00:200::/64']},
  birch: {zone: 'west', flags: ['--proxy-mode=nftables', '--masquerade-all']},
  cedar: {
    flags: [
      '--proxy-mode=iptables',
      SECOND_LINK,
      '--cluster-cidr=198.18.0.0/15',
      '--iptables-localhost-nodeports=false',
    ],
  },
  elm: {zone: 'east', flags: ['--proxy-mode=nftables', SECOND_LINK, '--cluster-cidr=198.18.0.0/15']},
};

/** Without these, kube-proxy would change settings of the whole machine. */
const HARMLESS = ['--conntrack-max-per-core=0', '--oom-score-adj=0'];

const DUMPS = {
  'ip-addr.txt': 'ip -d addr',
  'ip-route.txt': 'ip route show table all',
  'iptables-save.txt': 'iptables-save',
  'ip6tables-save.txt': 'ip6tables-save',
  'nft.txt': 'nft list ruleset',
};

function addNode(lab, name, number) {
  lab.add(name);
  lab.connect('desk', name, name, 'eth0');
  lab.connect('desk', `${name}2`, name, 'eth1');
  lab.sh('desk', `ip link set ${name} master wire`);
  const addresses = [`192.168.88.${number}`, `fd00:88::${number}`];
  lab.sh(
    name,
    `ip addr add ${addresses[0]}/24 dev eth0; ip addr add ${addresses[1]}/64 dev eth0 nodad
    ip addr add 172.31.0.${number}/24 dev eth1; ip addr add fd00:31::${number}/64 dev eth1 nodad
    ip route add default via ${DESK}; ip route add default via fd00:88::1`,
  );
  const labels = {'kubernetes.io/os': 'linux', 'topology.kubernetes.io/zone': NODES[name].zone};
  const status = {addresses: addresses.map(address => ({type: 'InternalIP', address}))};
  return {apiVersion: 'v1', kind: 'Node', metadata: {name, labels}, status};
}

/** Has the real kube-proxy program each of NODES for the Services. Resolves to their dumps, and a kubectl function. */
export async function programNodes(lab, services) {
  lab.add('desk');
  lab.sh('desk', `ip link add wire up type bridge; ip addr add ${DESK}/24 dev wire`);
  const nodes = Object.keys(NODES).map((name, at) => addNode(lab, name, 11 + at));
  const tried = await startApiServer(lab, DESK, '10.96.0.0/16,fd00:96::/112');
  const kubectl = async (...args) => {
    const {status, out, err} = await tried(...args);
    assert.equal(status, 0, err);
    return out;
  };
  const send = (items, ...args) => {
    writeFileSync(join(lab.folder, 'sent.json'), JSON.stringify({apiVersion: 'v1', kind: 'List', items}));
    return kubectl(...args, '--filename=sent.json');
  };
  const dualStack = {ipFamilyPolicy: 'RequireDualStack', ports: [{port: 1}]};
  const last = {apiVersion: 'v1', kind: 'Service', metadata: {name: 'last'}, spec: dualStack};
  await send([...nodes, ...services.flatMap(({service, slices}) => [service, ...slices]), last], 'create');
  const statuses = services.flatMap(
    ({
      service: {
        apiVersion,
        kind,
        metadata: {name, namespace},
      },
      ingress,
    }) => (ingress ? {apiVersion, kind, metadata: {name, namespace}, status: {loadBalancer: {ingress}}} : []),
  );
  await send(statuses, 'apply', '--server-side', '--subresource=status');

  const files = {};
  for (const [name, {flags}] of Object.entries(NODES)) {
    const proxy = lab.start(name, ['kube-proxy', '--kubeconfig=kubeconfig', ...HARMLESS, ...flags]);
    // It writes nothing before it has all objects, and then all rules of a family at once.
    const refusals = () =>
      lab.sh(name, 'iptables-save; ip6tables-save; nft list ruleset').match(/"default\/last( has no endpoints)?"/g);
    const natIsWritten = () =>
      lab.sh(name, 'iptables-save -t nat; ip6tables-save -t nat').match(/^-A KUBE-MARK-MASQ/gm)?.length === 2;
    const isDone = () => refusals()?.length >= 2 && (flags.includes('--proxy-mode=nftables') || natIsWritten());
    await until(`the rules of ${name}`, isDone).catch(() => assert.fail(proxy.err.slice(-3000)));
    proxy.child.kill('SIGKILL');
    for (const [file, command] of Object.entries(DUMPS)) files[`${name}/${file}`] = lab.sh(name, command);
  }
  return {files, kubectl};
}
