import {execFileSync, spawnSync} from 'node:child_process';
import {hash} from 'node:crypto';
import {cpSync, existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {startApiServer} from './api-server.js';
import {lacking, pathOf, until} from './namespaces.js';
import {DESK, NODES} from './two-nodes.js';

export const IMAGE = 'localhost/hopline-tools:test';
/** Like the default image, it has no tool for iptables-legacy. */
const IMAGE_TOOLS = ['busybox', 'tcpdump', 'ip', 'bridge', 'ss', 'conntrack', 'nft', 'ipset', 'iptables-nft-save'];
/** Like kube-proxy's image, it has no shell. */
export const PROXY_IMAGE = 'localhost/hopline-proxy:test';
const PROXY_TOOLS = ['sleep', 'iptables-legacy-save'];
const TOOLS = [
  ...['etcd', 'kube-apiserver', 'kubectl', 'kubelet', 'containerd', 'ctr', 'runc'],
  ...IMAGE_TOOLS,
  ...PROXY_TOOLS,
];

/** Kernel-wide settings that a kubelet would change. It is shown these instead. */
const KUBELET_WANTS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1000000,
  'kernel/keys/root_maxbytes': 25000000,
};

/** This process's version 1 cgroups. The nodes see them as roots, so their containers stay within the test's own limits. */
const cgroups = () =>
  [...readFileSync('/proc/self/cgroup', 'utf8').matchAll(/^\d+:([a-z_,]+):(.*)$/gm)].map(([, options, path]) => ({
    folder: `/sys/fs/cgroup/${options}`,
    options,
    path,
  }));

export const lackingContainers = (...tools) =>
  lacking(...tools) || (cgroups().length === 0 && 'needs version 1 cgroups, to nest containers in');

export const lackingKubernetes = () => lackingContainers(...TOOLS);

/** A shell script for new mount and cgroup namespaces, after which a container runtime changes nothing outside them. */
export const roomForContainers = () => `
  for folder in /run /var/lib /var/log /opt; do mount -t tmpfs none $folder; done
  ${Object.entries(KUBELET_WANTS)
    .map(([name, value], i) => `echo ${value} >/run/${i}; mount --bind /run/${i} /proc/sys/${name}`)
    .join('\n')}
  mount -t tmpfs none /sys/fs/cgroup
  ${cgroups()
    .map(({folder, options}) => `mkdir ${folder}; mount -t cgroup -o ${options} none ${folder}`)
    .join('\n')}
  mount --make-rshared /`;

/** For after `lab.destroy`, which kills containerd before it can remove these. */
export async function removeCgroups(name = 'k8s.io') {
  const folders = cgroups().map(({folder, path}) => join(folder, path, name));
  await until('the containers to end', () => {
    spawnSync('find', [...folders, '-depth', '-type', 'd', '-exec', 'rmdir', '{}', ';']);
    return !folders.some(existsSync);
  });
}

/** Starts etcd and kube-apiserver on the desk, and containerd and a kubelet on each node. Resolves to a kubectl function. */
export async function startKubernetes(lab) {
  const write = (name, value) =>
    writeFileSync(join(lab.folder, name), typeof value === 'string' ? value : JSON.stringify(value));
  buildImage(join(lab.folder, 'tools'), IMAGE, IMAGE_TOOLS);
  buildImage(join(lab.folder, 'proxy'), PROXY_IMAGE, PROXY_TOOLS);
  const cni = writeCni(join(lab.folder, 'cni'));
  const kubectl = await startApiServer(lab, DESK);

  const kubelets = Object.entries(NODES).map(([node, address]) => {
    write(
      `${node}.toml`,
      `version = 2\nroot = "/run/containerd-root"\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "${IMAGE}"
      restrict_oom_score_adj = true\ndisable_apparmor = true
      [plugins."io.containerd.grpc.v1.cri".cni]\nbin_dir = "${cni}"\nconf_dir = "${cni}"\n`,
    );
    write(`${node}.json`, {
      apiVersion: 'kubelet.config.k8s.io/v1beta1',
      kind: 'KubeletConfiguration',
      authentication: {anonymous: {enabled: true}, webhook: {enabled: false}},
      authorization: {mode: 'AlwaysAllow'},
      containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
      volumePluginDir: '/run/volume-plugins',
      cgroupsPerQOS: false,
      enforceNodeAllocatable: [],
      evictionHard: {'memory.available': '1Mi'},
      imageGCHighThresholdPercent: 100,
      failSwapOn: false,
      makeIPTablesUtilChains: false,
    });
    const boot = `
      ${roomForContainers()}
      containerd --config ${node}.toml &
      for image in tools proxy; do ctr --timeout 5m -n k8s.io images import $image/image.tar; done
      kubelet --config ${node}.json --kubeconfig kubeconfig --node-ip ${address}`;
    return lab.start(node, ['unshare', '--mount', '--cgroup', '--pid', '--fork', '--mount-proc', 'sh', '-ec', boot]);
  });
  for (const kubelet of kubelets) await kubelet.says(/Successfully registered node/);
  return kubectl;
}

/** The address of the one pod that may have a network of its own, on node1. */
export const POD = '10.244.1.50';

function writeCni(folder) {
  const plugin = add => `#!/bin/sh -e\ncat >/dev/null\n[ "$CNI_COMMAND" = ADD ] || exit 0\n${add}\n`;
  const result = fields => `echo '${JSON.stringify({cniVersion: '0.3.1', ...fields})}'`;
  const files = {
    'pods.conf': JSON.stringify({cniVersion: '0.3.1', name: 'pods', type: 'on-bridge'}),
    loopback: plugin(`nsenter -n"$CNI_NETNS" ip link set lo up; ${result({})}`),
    'on-bridge': plugin(`ip link add veth-pod up master cni0 type veth peer name eth0 netns "$CNI_NETNS"
      nsenter -n"$CNI_NETNS" sh -ec 'ip link set eth0 up; ip addr add ${POD}/24 dev eth0; ip route add default via 10.244.1.1'
      ${result({interfaces: [{name: 'eth0', sandbox: 'pod'}], ips: [{version: '4', address: `${POD}/24`, interface: 0}]})}`),
  };
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, {mode: 0o755});
  return folder;
}

/** Some of this machine's programs, as `docker save` would write them. */
function buildImage(folder, name, tools) {
  const root = join(folder, 'image-root');
  const copy = (from, to = from) => cpSync(realpathSync(from), join(root, to), {recursive: true, dereference: true});
  const output = (...command) => execFileSync('sh', ['-c', ...command], {encoding: 'utf8'});
  const programs = tools.map(pathOf);
  for (const program of programs) copy(program, `bin/${program.split('/').at(-1)}`);
  const libraries = new Set(output('ldd "$@" 2>/dev/null; true', 'ldd', ...programs).match(/\/\S+(?= \(0x)/g));
  for (const library of libraries) copy(library);
  const extensions = join(dirname(realpathSync([...libraries].find(path => path.includes('libxtables')))), 'xtables');
  copy(extensions);
  for (const library of output('ldd "$0"/*.so', extensions).match(/\/\S+(?= \(0x)/g)) libraries.add(library);
  for (const library of libraries) copy(library);
  for (const file of ['/etc/protocols', '/etc/services']) copy(file);
  mkdirSync(join(root, 'tmp'));
  writeFileSync(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\ntcpdump:x:72:72::/:/bin/false\n');
  if (tools.includes('busybox'))
    output('cd "$0/bin"; for name in $(./busybox --list); do [ -e $name ] || ln -s busybox $name; done', root);
  output('tar -cf "$0/layer.tar" -C "$1" .', folder, root);
  const layer = `sha256:${hash('sha256', readFileSync(join(folder, 'layer.tar')))}`;
  const files = {
    'config.json': {
      architecture: {x64: 'amd64'}[process.arch] ?? process.arch,
      os: 'linux',
      config: {Env: ['PATH=/bin'], Entrypoint: ['sleep', '3600']},
      rootfs: {type: 'layers', diff_ids: [layer]},
    },
    'manifest.json': [{Config: 'config.json', RepoTags: [name], Layers: ['layer.tar']}],
  };
  for (const [file, value] of Object.entries(files)) writeFileSync(join(folder, file), JSON.stringify(value));
  output('cd "$0"; tar -cf image.tar manifest.json config.json layer.tar', folder);
}
