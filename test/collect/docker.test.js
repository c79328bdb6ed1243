import assert from 'node:assert/strict';
import {readdirSync, readFileSync, statSync} from 'node:fs';
import {after, before, describe, test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {lackingContainers, removeCgroups, roomForContainers} from '../support/kubernetes.js';
import {HOST, machine} from '../support/machine.js';
import {CLI, pathOf} from '../support/namespaces.js';

const SECRET = 'hunter2';
const TOOLS = ['dockerd', 'docker', 'docker-proxy', 'containerd', 'runc', 'busybox', 'tcpdump', 'iptables', 'curl'];

describe('collect on a Docker machine', {skip: lackingContainers(...TOOLS)}, () => {
  let host;
  before(async () => {
    const ownEtc =
      'mkdir /run/etc /run/work; mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work none /etc';
    host = await machine(
      'dock',
      `${roomForContainers()}; ${ownEtc}; echo nameserver 127.0.0.1 >/run/resolv.conf; mount --bind /run/resolv.conf /etc/resolv.conf`,
    );
    await host.sh('mkdir -p /etc/docker; echo {} >/etc/docker/daemon.json');
    await host
      .start([
        'dockerd',
        '--storage-driver=vfs',
        '--exec-opt=native.cgroupdriver=cgroupfs',
        '--cgroup-parent=/hopline-docker',
      ])
      .says(/API listen on/);
    await host.sh(`mkdir -p image/bin; cp ${pathOf('busybox')} image/bin; echo hello >image/index.html
      tar -cC image . | docker import - tools
      docker network create --label token=${SECRET} shop
      run() { docker run -d --network shop -e PASSWORD=${SECRET} --label token=${SECRET} "$@"; }
      run --name web -p 8080:80 tools busybox httpd -f -r ${SECRET} -h /
      run --name client tools busybox sleep 1000`);
  });
  after(async () => {
    host?.lab.destroy();
    await removeCgroups('hopline-docker');
  });

  test('saves the containers by name, with their own DNS and without their secrets', async () => {
    const run = host.start(
      [
        process.execPath,
        CLI,
        'collect',
        '--local',
        '--container',
        'client',
        '-o',
        'saved',
        '--run',
        'until [ -e done ]; do sleep 0.1; done',
      ],
      {
        env: {DOCKER_HOST: 'tcp://127.0.0.1:1'},
      },
    );
    await run.says(/capturing on/);
    assert.equal(host.lab.sh('outside', `curl -s --noproxy '*' -m 5 ${HOST}:8080`), 'hello\n');
    await host.sh('docker exec client busybox nslookup -type=a web.; touch done');
    assert.equal(await run.ended, 0, run.err);

    const {cluster, captures, problems} = await gatherEvidence([host.at('saved')]);
    assert.deepEqual(problems, []);
    assert.deepEqual([...cluster.nodes.values()].map(node => `${node.host} ${node.name}`).sort(), [
      'dock client',
      'dock dock',
      'dock web',
    ]);
    assert.deepEqual(captures.map(({node}) => node).sort(), ['client', 'dock']);
    const {containers, networks} = cluster.nodes.get('dock').containers;
    assert.deepEqual(containers.map(({name}) => name).sort(), ['client', 'web']);
    assert.ok(networks.some(({name}) => name === 'shop'));

    const files = readdirSync(host.at('saved'), {recursive: true}).map(file => host.at(`saved/${file}`));
    assert.deepEqual(
      files.filter(file => statSync(file).isFile() && readFileSync(file).includes(SECRET)),
      [],
    );

    const {connections} = JSON.parse((await host.hopline(['explain', '--json', 'saved'])).out);
    const to = target => connections.find(each => each.target === target);
    assert.deepEqual([to(`${HOST}:8080`).outcome, to(`${HOST}:8080`).translations[0].kind], ['answered', 'DNAT']);
    const question = connections.find(({target}) => target.startsWith('127.0.0.11:'));
    assert.deepEqual(
      question.request.hops.map(hop => `${hop.node} ${hop.interface}`),
      ['client lo'],
    );
  });

  test('live names the containers too, and takes one by the start of its ID', async () => {
    const id = (await host.sh('docker ps -qf name=web')).trim();
    const words = [process.execPath, CLI, 'live', '--plain', '--container', id];
    const run = host.start(['sh', '-c', 'echo $$ >live.pid; exec "$@"', 'sh', ...words]);
    await run.says(/capturing/);
    host.lab.sh('outside', `curl -s --noproxy '*' -m 5 ${HOST}:8080`);
    await run.says(/to container web.*DNAT.* web +eth0 +in/s);
    await host.sh('kill $(cat live.pid)');
    assert.equal(await run.ended, 0, run.err);
    assert.doesNotMatch(run.err, /unknown|\.txt/);
  });
});
