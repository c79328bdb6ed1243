import assert from 'node:assert/strict';
import {mkdirSync, readFileSync, realpathSync, writeFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {CLI, Lab, PATIENCE_MS, pathOf} from './namespaces.js';

export const NODES = {node1: '192.168.77.11', node2: '192.168.77.12'};
export const DESK = '192.168.77.1';
export const CLIENT = '10.244.1.2';
export const SERVER = '10.244.2.2';
/** Leads to the server's port 8080, masqueraded. */
export const WEB = '10.96.0.10';
/** Leads to the server's port 9090, which node2 drops. */
export const BLOCKED = '10.96.0.11';

/**
 * Two nodes joined by VXLAN as flannel would, with the pod `client` on node1 and `server` on node2, and the operator's
 * `desk` on the wire between them.
 */
export async function twoNodes() {
  const lab = new Lab();
  lab.add('desk');
  lab.sh('desk', `ip link add wire up type bridge; ip addr add ${DESK}/24 dev wire`);
  for (const [own, other] of [
    [1, 2],
    [2, 1],
  ]) {
    const node = `node${own}`;
    lab.add(node);
    lab.connect('desk', node, node, 'eth0');
    lab.sh('desk', `ip link set ${node} master wire`);
    lab.sh(
      node,
      `sysctl -qw net.ipv4.ip_forward=1
      ip addr add ${NODES[node]}/24 dev eth0
      ip route add default via ${DESK}
      ip link add cni0 address 02:00:00:00:01:0${own} up type bridge
      ip addr add 10.244.${own}.1/24 dev cni0
      ip link add flannel.1 address 02:00:00:00:00:0${own} up type vxlan id 1 local ${NODES[node]} dev eth0 dstport 8472 nolearning
      ip addr add 10.244.${own}.0/32 dev flannel.1
      ip route add 10.244.${other}.0/24 via 10.244.${other}.0 dev flannel.1 onlink
      ip neigh add 10.244.${other}.0 lladdr 02:00:00:00:00:0${other} dev flannel.1
      bridge fdb add 02:00:00:00:00:0${other} dev flannel.1 dst ${NODES[`node${other}`]}
      iptables -t nat -A PREROUTING -d ${WEB} -p tcp --dport 80 -j DNAT --to-destination ${SERVER}:8080
      iptables -t nat -A PREROUTING -d ${BLOCKED} -p tcp --dport 80 -j DNAT --to-destination ${SERVER}:9090
      iptables -t nat -A POSTROUTING -o flannel.1 -p tcp --dport 8080 -j MASQUERADE`,
    );
  }
  lab.sh('node2', 'iptables -A FORWARD -p tcp --dport 9090 -j DROP');
  addPod(lab, 'client', 'node1', CLIENT);
  addPod(lab, 'server', 'node2', SERVER);
  const serve = `require('http').createServer((_, reply) => reply.end('hello')).listen(8080, () => console.log('up'))`;
  await lab.start('server', [process.execPath, '-e', serve]).says(/up/);
  return lab;
}

export function addPod(lab, pod, node, address) {
  lab.add(pod);
  lab.connect(node, `veth-${pod}`, pod, 'eth0');
  lab.sh(node, `ip link set veth-${pod} master cni0`);
  lab.sh(pod, `ip addr add ${address}/24 dev eth0; ip route add default via ${address.replace(/\d+$/, '1')}`);
}

/** A shell command that asks for a page from a pod. */
export const request = (lab, pod, address) =>
  `ip netns exec ${lab.fullName(pod)} curl -s --noproxy '*' -m ${PATIENCE_MS / 1000} http://${address}/`;

/** One that asks where no answer comes, and gives up once the SYN has been sent again. */
export const vainRequest = (lab, pod, address) =>
  `{ ${request(lab, pod, address)} & while kill -0 $! && ! ss -N ${lab.fullName(pod)} -Htni state syn-sent | grep -q retrans:; do sleep 0.1; done; kill $!; wait; }`;

/** Asserts the explanation of a collection that holds one request to WEB and one to BLOCKED. */
export async function assertBothStories(lab, folder) {
  const {out, err} = await lab.run('desk', [process.execPath, CLI, 'explain', '--json', folder]);
  const {connections} = JSON.parse(out || assert.fail(err));
  const lineAt = ({file, line}) => readFileSync(join(lab.folder, file), 'utf8').split('\n')[line - 1];

  const web = connections.find(({target}) => target === `${WEB}:80`);
  assert.deepEqual([web.outcome, web.server], ['answered', `${SERVER}:8080`]);
  assert.deepEqual(
    web.request.hops.map(hop => `${hop.node} ${hop.interface}`),
    [
      ...['veth-client', 'cni0', 'flannel.1', 'eth0'].map(name => `node1 ${name}`),
      ...['eth0', 'flannel.1', 'cni0', 'veth-server'].map(name => `node2 ${name}`),
    ],
  );
  assert.deepEqual(
    web.translations.map(({kind, node, rule}) => [kind, node, /-j \w+/.exec(lineAt(rule))[0]]),
    [
      ['DNAT', 'node1', '-j DNAT'],
      ['MASQUERADE', 'node1', '-j MASQUERADE'],
    ],
  );
  assert.deepEqual(
    web.findings.filter(({severity}) => severity === 'fault'),
    [],
  );

  const blocked = connections.find(({target}) => target === `${BLOCKED}:80`);
  const [cause] = blocked.findings;
  assert.deepEqual([blocked.outcome, cause.code, cause.node], ['lost', 'rule-drop', 'node2']);
  assert.match(lineAt(cause.evidence[0]), /--dport 9090 -j DROP/);
}

/**
 * A shell script that gives its mount namespace two users and sudo: `trusted` needs no password for it, and `doubted` does.
 * sudo need only be unpacked, with its `usr/bin` in the PATH.
 */
function addUsers(lab) {
  const usr = dirname(dirname(realpathSync(pathOf('sudo'))));
  return `mount -t tmpfs none /run; mkdir /run/sshd /run/etc /run/work
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work none /etc
    [ ${usr} = /usr ] || mount -t overlay -o lowerdir=${usr}:/usr none /usr
    printf '%s:x:%s:65534::/:/bin/sh\\n' trusted 61001 doubted 61002 >>/etc/passwd
    printf '%s:*:19000::::::\\n' trusted doubted >>/etc/shadow
    echo "127.0.0.1 $(hostname)" >>/etc/hosts
    printf '%s required pam_permit.so\\n' auth account session >/etc/pam.d/sudo
    printf '%s\\n' 'Defaults env_reset, use_pty, env_keep += TMPDIR' 'trusted ALL = NOPASSWD: ALL' 'doubted ALL = ALL' >/etc/sudoers
    chmod 440 /etc/sudoers
    cp ${lab.folder}/user-key.pub /run/authorized; chmod 644 /run/authorized`;
}

/** Starts sshd on both nodes, with TMPDIR in NODE-tmp. Resolves to an environment in which `ssh node1` works from the desk. */
export async function startSshd(lab) {
  const hasSudo = Boolean(pathOf('sudo'));
  const at = name => join(lab.folder, name);
  lab.sh('desk', `cd ${lab.folder}; for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key-key; done`);
  mkdirSync('/run/sshd', {recursive: true});
  for (const node of Object.keys(NODES)) {
    mkdirSync(at(`${node}-tmp`));
    const options = [
      `HostKey=${at('host-key')}`,
      `AuthorizedKeysFile=${at('user-key.pub')} /run/authorized`,
      `SetEnv=TMPDIR=${at(`${node}-tmp`)}`,
      ...['StrictModes=no', 'PidFile=none', 'UsePAM=yes'],
    ];
    const command = [pathOf('sshd'), '-De', '-f', '/dev/null', ...options.flatMap(option => ['-o', option])];
    const users = hasSudo ? ['unshare', '--mount', 'sh', '-ec', `${addUsers(lab)}; exec "$@"`, 'sh'] : [];
    await lab.start(node, [...users, ...command]).says(/listening/);
  }
  const hosts = Object.entries(NODES).map(([node, address]) => `Host ${node}\nHostName ${address}\n`);
  writeFileSync(at('known-hosts'), `* ${readFileSync(at('host-key.pub'))}`);
  writeFileSync(
    at('ssh-config'),
    `IdentityFile ${at('user-key')}\nIdentityAgent none\nUserKnownHostsFile ${at('known-hosts')}\nBatchMode yes\n${hosts.join('')}`,
  );
  // ssh finds its configuration by the password file, not by $HOME.
  mkdirSync(at('bin'));
  writeFileSync(at('bin/ssh'), `#!/bin/sh\nexec ${pathOf('ssh')} -F ${at('ssh-config')} "$@"\n`, {mode: 0o755});
  return {PATH: `${at('bin')}:${process.env.PATH}`};
}
