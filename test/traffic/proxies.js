// Real proxies between a client and a server, each in a namespace, and a count of the links that hopline gets right and wrong.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {cpSync, mkdirSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';
import {groupBy} from '../../src/base/maps.ts';
import {diceOf} from '../differential/dice.js';
import {CLI, Lab, lacking, until} from '../support/namespaces.js';
import {newFolder, rewritten, snapped} from '../support/rewritten.js';
import {GAPS, startTcpdump, stopTcpdump} from './recorder.js';

export const skip = lacking('tcpdump', 'ss', 'nginx', 'haproxy');

const PEERS = fileURLToPath(new URL('proxy-peers.js', import.meta.url));
const [EDGE, SERVER] = ['10.1.0.1', '10.2.0.2'];

export const PROXIES = {
  nginx: 8000,
  'nginx with a pool': 8001,
  'nginx, backend down': 8002,
  'nginx, then haproxy': 8003,
  'haproxy, TCP': 8004,
  'haproxy with a pool and checks': 8005,
  'haproxy, PROXY v1': 8006,
  'haproxy, PROXY v2': 8007,
  'a server that also calls out': 8008,
};
const CHECKED = 'haproxy with a pool and checks';
const BYSTANDER = 'a server that also calls out';

const nginxServer = (name, body) => `server { listen ${PROXIES[name]}; location / { ${body} } }`;
const NGINX = `daemon off; master_process off; user root; pid nginx.pid; error_log stderr crit; events {}
  http {
    access_log off;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(kind => `${kind}_temp_path ${kind};`).join(' ')}
    upstream pool { server ${SERVER}:80; keepalive 4; keepalive_timeout 100ms; }
    ${nginxServer('nginx', `proxy_pass http://${SERVER}:80;`)}
    ${nginxServer('nginx with a pool', 'proxy_pass http://pool; proxy_http_version 1.1; proxy_set_header Connection "";')}
    ${nginxServer('nginx, backend down', `proxy_pass http://${SERVER}:81; proxy_bind $http_x_token;`)}
    ${nginxServer('nginx, then haproxy', `proxy_pass http://127.0.0.1:${PROXIES['haproxy, TCP']}; proxy_bind $http_x_token;`)}
  }`;

const haproxyListen = (name, options, ...lines) =>
  [`listen p${PROXIES[name]}`, `bind :${PROXIES[name]}`, ...lines, `server web ${SERVER}:80 ${options}\n`].join('\n  ');
const HAPROXY = 'defaults\n  timeout connect 1m\n  timeout client 1m\n  timeout server 1m\n';
const IN_TCP_MODE = [
  haproxyListen('haproxy, TCP', ''),
  haproxyListen('haproxy, PROXY v1', 'send-proxy'),
  haproxyListen('haproxy, PROXY v2', 'send-proxy-v2'),
].join('');
/** The checks ask for the same page as the clients. */
const IN_HTTP_MODE = haproxyListen(
  CHECKED,
  'check inter 20ms',
  'mode http',
  'http-reuse always',
  'option httpchk GET /page',
  'timeout check 1m',
);

const peer = (lab, name, role, settings) => lab.start(name, [process.execPath, PEERS, role, JSON.stringify(settings)]);
const entriesOf = text =>
  text
    .split('\n')
    .slice(0, -1)
    .map(line => JSON.parse(line));
const listening = (lab, port) => until(`port ${port}`, () => lab.sh('edge', `ss -Htln sport = ${port}`));

async function startHaproxy(lab, sections, port) {
  writeFileSync(join(lab.folder, `${port}.cfg`), HAPROXY + sections);
  const run = lab.start('edge', ['haproxy', '-db', '-f', `${port}.cfg`]);
  await listening(lab, port);
  return run;
}

/** The caller destroys it. */
export async function proxyLab() {
  const lab = new Lab();
  for (const name of ['client', 'edge', 'server']) lab.add(name);
  lab.connect('client', 'eth0', 'edge', 'eth0');
  lab.connect('edge', 'eth1', 'server', 'eth0');
  lab.sh('client', 'ip addr add 10.1.0.2/24 dev eth0');
  lab.sh(
    'edge',
    `ip addr add ${EDGE}/24 dev eth0; ip addr add 10.2.0.1/24 dev eth1; ip route add local 10.96.0.0/12 dev lo`,
  );
  lab.sh('server', `ip addr add ${SERVER}/24 dev eth0; ip route add default via 10.2.0.1`);
  writeFileSync(join(lab.folder, 'nginx.conf'), NGINX);
  lab.start('edge', ['nginx', '-e', 'stderr', '-p', lab.folder, '-c', 'nginx.conf']);
  lab.server = peer(lab, 'server', 'serve', {port: 80});
  peer(lab, 'edge', 'serve', {port: PROXIES[BYSTANDER]});
  await startHaproxy(lab, IN_TCP_MODE, PROXIES['haproxy, TCP']);
  await Promise.all([lab.server.says(/listening/), listening(lab, PROXIES.nginx), listening(lab, PROXIES[BYSTANDER])]);
  return lab;
}

/** Sends the load through that proxy. Resolves to what the clients and the server logged. */
export async function sendLoad(lab, proxy, load) {
  const port = PROXIES[proxy];
  const logged = lab.server.out.length;
  const checking = proxy === CHECKED && (await startHaproxy(lab, IN_HTTP_MODE, port));
  const clients = peer(lab, 'client', 'load', {...load, host: EDGE, port, range: 100});
  const own = proxy === BYSTANDER && peer(lab, 'edge', 'load', {...load, host: SERVER, port: 80, range: 104});
  for (const run of [clients, own].filter(Boolean)) assert.equal(await run.ended, 0, run.err);
  if (checking) checking.child.kill('SIGTERM');
  await until('all connections to close', () => lab.sh('edge', 'ss -Htn state connected exclude time-wait') === '');
  return {sent: entriesOf(clients.out), received: entriesOf(lab.server.out.slice(logged))};
}

let recordings = 0;

/** The same, with a capture on the proxy's node. */
export async function recordLoad(lab, proxy, load) {
  const folder = join(lab.folder, `recording-${recordings++}`);
  const edge = join(folder, 'edge');
  mkdirSync(edge, {recursive: true});
  const capture = name => startTcpdump(lab, 'edge', ['-i', name, '-w', join(edge, `${name}.pcap`)]);
  const runs = await Promise.all(['eth0', 'eth1', 'lo'].map(capture));
  const truth = await sendLoad(lab, proxy, load);
  lab.sh('edge', `ss -tulnp >${edge}/ss.txt; ip -d addr >${edge}/ip-addr.txt`);
  await Promise.all(runs.map(stopTcpdump));
  return {folder, ...truth};
}

/**
 * A link is right if its back leg carried this client's first request and no other client's, or is bound to that request's token.
 * A client counts as right if all its links are, up to the server. `possible` counts the clients that have such a last leg.
 */
export function score(connections, {sent, received}) {
  const tokensBy = entries =>
    new Map([...groupBy(entries, ({from}) => from)].map(([from, own]) => [from, own.map(({token}) => token)]));
  const carried = tokensBy(received);
  const backOf = new Map(received.map(({token, from}) => [token, from]));
  const relays = groupBy(
    connections.filter(({relay}) => relay),
    ({client}) => client,
  );
  const refused = new Set(
    connections.flatMap(({client, outcome}) => (outcome === 'refused' ? client.split(':')[0] : [])),
  );
  const counts = {possible: 0, right: 0, wrong: 0};
  for (const [client, tokens] of tokensBy(sent)) {
    const isOwn = back =>
      back.startsWith(`${tokens[0]}:`) ||
      (back === backOf.get(tokens[0]) && carried.get(back).every(token => tokens.includes(token)));
    const legsAfter = from => (relays.get(from) ?? []).flatMap(({relay}) => [relay, ...legsAfter(relay.client)]);
    const legs = legsAfter(client);
    if (refused.has(tokens[0]) || (backOf.has(tokens[0]) && isOwn(backOf.get(tokens[0])))) counts.possible++;
    if (!legs.every(leg => isOwn(leg.client))) counts.wrong++;
    else if (legs.some(({target}) => target.startsWith(SERVER))) counts.right++;
  }
  return counts;
}

function without(folder, pattern) {
  const copy = newFolder();
  cpSync(folder, copy, {recursive: true, filter: path => !pattern.test(path)});
  return copy;
}

function asText(folder) {
  const copy = without(folder, /\.pcap$/);
  for (const name of ['eth0', 'eth1', 'lo'])
    execFileSync('sh', [
      '-c',
      'tcpdump -nn -r - <"$0" >"$1" 2>/dev/null',
      join(folder, 'edge', `${name}.pcap`),
      join(copy, 'edge', `${name}.txt`),
    ]);
  return copy;
}

/** The same recording with less to go on. */
export const POORER = {
  'without ss': folder => without(folder, /ss\.txt$/),
  'headers only': folder => snapped(folder, 74),
  'as text': asText,
  'with 2% of the frames missing': folder => rewritten(folder, GAPS.singly(diceOf(1))),
};

/** Runs `hopline live` on the proxy's node during the load. Resolves to all that it told, and the truth. */
export async function watchLoad(lab, proxy, load) {
  const run = lab.start('edge', [process.execPath, CLI, 'live', '--json']);
  await run.says(/capturing/);
  const truth = await sendLoad(lab, proxy, load);
  await until('live to tell of every client', () => truth.sent.every(({from}) => run.out.includes(`"${from}"`)));
  run.child.kill('SIGINT');
  assert.equal(await run.ended, 0, run.err);
  return {connections: entriesOf(run.out), ...truth};
}
