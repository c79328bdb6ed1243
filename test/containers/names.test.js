import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {explain, trace} from '../../src/index.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {folderOf} from '../advice/texts.js';
import {runHopline} from '../support/hopline.js';
import {dockerHost, hostsFolder, NO_ENGINE, sampleText} from './host.js';

const ID = 'f5e72d4bb4dfe148a48274aad477a3ba4945661e8309fdb9e59e1983eb7017a8';
const SECRET = 'hunter2';
const inspected = Name => ({
  Id: ID,
  Args: [`--token=${SECRET}`],
  State: {Status: 'running', Pid: 77},
  Name,
  Config: {Env: [`PASSWORD=${SECRET}`], Labels: {auth: SECRET}},
  NetworkSettings: {
    Ports: {'80/tcp': [{HostIp: '0.0.0.0', HostPort: '8080'}], '443/tcp': null},
    Networks: {bridge: {IPAddress: '172.17.0.2', GlobalIPv6Address: '', MacAddress: '02:42:ac:11:00:02'}},
  },
});
const TABLE = [
  'CONTAINER ID   IMAGE   COMMAND                       CREATED       STATUS                   PORTS                  NAMES',
  `${ID}   app     "run  Exited -p ${SECRET} \\"x\\""   2 hours ago   Up 2 hours (healthy)     0.0.0.0:8080->80/tcp   web,tool/alias`,
  `0123456789ab   app     "old ${SECRET}"                 2 days ago    Exited (0) 2 days ago                           gone`,
].join('\n');
const row = (ID, Names, Ports) =>
  JSON.stringify({Command: `"${SECRET}"`, ID, Labels: `a=${SECRET}`, Names, Ports, State: 'running'});

const FORMS = {
  'docker inspect': [JSON.stringify([inspected('/web')], null, 4), 'docker'],
  'podman inspect': [JSON.stringify([inspected('web')], null, 5), 'podman'],
  'docker ps -a --no-trunc': [TABLE, 'docker'],
  'docker ps --format table': ['NAMES     PORTS\nweb       0.0.0.0:8080->80/tcp, [::]:8080->80/tcp', 'docker'],
  'docker ps --format json': [
    `${row(ID, 'web', '0.0.0.0:8080->80/tcp')}\n${row('0123456789ab', 'idle', '')}`,
    'docker',
  ],
  'podman ps --format json': [
    JSON.stringify(
      [
        {
          Command: [SECRET],
          Id: ID,
          Names: ['web'],
          Pod: '',
          State: 'running',
          Ports: [{host_ip: '', container_port: 80, host_port: 8080, range: 1, protocol: 'tcp'}],
        },
      ],
      null,
      2,
    ),
    'podman',
  ],
};

for (const [command, [text, engine]] of Object.entries(FORMS)) {
  const pasted = `root@dock1:~# ${command}\n${text}\nroot@dock1:~# ss -lntup\n${sampleText('ss.txt')}root@dock1:~# ${command}\n${text}\n`;
  for (const [how, content] of Object.entries({file: `${text}\n`, paste: pasted})) {
    test(`${command} in a ${how} names the container, and no line around a citation has a secret`, async () => {
      const folder = hostsFolder({dock1: {...NO_ENGINE, 'ss.txt': null, 'given.txt': content}});
      const {cluster, problems, linesAround} = await gatherEvidence([folder]);
      assert.deepEqual(problems, []);
      const {containers} = cluster.nodes.get('dock1').containers;
      assert.ok(!containers.some(({name}) => name === 'gone'));
      const [web] = containers;
      assert.deepEqual([web.name, web.engine, web.attachments[0].addresses], ['web', engine, ['172.17.0.2']]);
      assert.deepEqual([web.published[0].port, web.published[0].target], [8080, 80]);
      const cited = [web.place, ...(cluster.nodes.get('dock1').sockets ?? []).map(({place}) => place)];
      const shown = JSON.stringify([
        containers.map(({place, ...rest}) => rest.name),
        cited.map(place => linesAround(place, 99, 99)),
      ]);
      assert.match(shown, how === 'paste' ? /docker-proxy/ : /8080/);
      assert.doesNotMatch(shown, new RegExp(SECRET));
    });
  }
}

test('fragments of inspect and typed commands beside a cited dump are not shown', async () => {
  const rules = sampleText('iptables-save.txt').trimEnd();
  const paste = `$ docker run -e PASSWORD=${SECRET} app\n$ docker inspect -f '{{range .Config.Env}}{{println .}}{{end}}' web\nPASSWORD=${SECRET}\n$ iptables-save\n${rules}\n   "PASSWORD=${SECRET}",\n`;
  const folder = hostsFolder({dock1: {'iptables-save.txt': paste}});
  const {linesAround} = await gatherEvidence([folder]);
  const shown = JSON.stringify(linesAround({file: join(folder, 'dock1/iptables-save.txt'), line: 7}, 999, 999));
  assert.match(shown, /ufw-user-input/);
  assert.doesNotMatch(shown, new RegExp(SECRET));
});

test('a row that was cut names nothing, and is reported', async () => {
  const {cluster, problems} = await dockerHost({'docker-ps.txt': text => text.slice(0, text.lastIndexOf('minutes'))});
  assert.equal(cluster.nodes.get('dock1').containers.containers.find(({id}) => ID.startsWith(id)).name, 'web');
  assert.match(problems[0].message, /not understood as a row/);
});

test('damaged inspect output is reported without its text', async () => {
  const damaged = FORMS['docker inspect'][0].replace(`"PASSWORD=${SECRET}"`, SECRET);
  const {problems} = await dockerHost({'docker-inspect.txt': damaged});
  assert.match(problems[0].message, /cut or damaged/);
  assert.doesNotMatch(problems[0].message, /hunter/);
});

test('the page and the JSON have names, and no secret', t => {
  const folder = hostsFolder({dock1: {'docker-inspect.txt': FORMS['docker inspect'][0], 'docker-ps.txt': TABLE}});
  const page = join(folderOf(t, {}), 'page.html');
  runHopline(['explain', folder, '--html', page]);
  for (const output of [readFileSync(page, 'utf8'), runHopline(['explain', folder, '--json']).stdout]) {
    assert.match(output, /container web/);
    assert.doesNotMatch(output, new RegExp(SECRET));
  }
});

test('network ls names the networks of bridges, and service ls the ports of Swarm', async () => {
  const folder = hostsFolder({
    dock1: {
      ...NO_ENGINE,
      'lists.txt': [
        '$ docker network ls',
        'NETWORK ID     NAME      DRIVER    SCOPE',
        '7b6cfe5ff7ca   back      bridge    local',
        '688d30005ecb   front     bridge    local',
        '$ docker service ls',
        'ID             NAME   MODE         REPLICAS   IMAGE   PORTS',
        'lii6ivfhrijk   shop   replicated   1/1        app     *:9000-9002->80-82/tcp',
      ].join('\n'),
    },
  });
  const {branches} = await trace([folder], {from: '172.18.0.3', to: '172.19.0.2:80'});
  assert.match(branches[0].findings[0].message, /172.18.0.3 is on "front", and 172.19.0.2 on "back"/);
  const {targetName} = await trace([folder], {from: '192.168.40.200', to: '192.168.40.21:9002'});
  assert.equal(targetName, 'Swarm service shop (published on dock1)');
});

test('one address is another container on each host', async () => {
  const moved = text => text.replaceAll('192.168.40.21', '192.168.40.22');
  const renamed = text => text.replace(/\btool\b/, 'cron');
  const noCaptures = Object.fromEntries(
    ['eth0', 'docker0', 'br-688d30005ecb', 'vethc1f1f7d', 'veth4b91172', 'veth530542d'].map(name => [
      `${name}.pcap`,
      null,
    ]),
  );
  const other = {
    'ip-addr.txt': moved,
    'ip-route.txt': moved,
    'conntrack.txt': null,
    'docker-ps.txt': renamed,
    'docker-network-inspect.txt': renamed,
  };
  const folder = hostsFolder({dock0: {...other, ...noCaptures}, dock1: {}});
  const clients = async filter => (await explain([folder], {filter})).connections.map(({names}) => names.client);
  assert.deepEqual(await clients('src tool'), ['container tool', 'container tool']);
  assert.deepEqual(await clients('container cron'), []);
  assert.equal((await clients('dst container dock1/web')).length, 1);
  assert.equal((await trace([folder], {from: 'cron', to: '203.0.113.80:80'})).node, 'dock0');
  await assert.rejects(trace([folder], {from: 'tool', to: 'web:80'}), /say which: dock0\/web, dock1\/web/);
  await assert.rejects(trace([folder], {from: 'tool', to: 'dock0/web:80'}), /on dock1, 172.17.0.2 is container web/);
});
