// Real servers in the server's pod, and real clients that reach them through the Service.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {lacking, until} from '../support/namespaces.js';

export const skip = lacking(
  ...['tcpdump', 'iptables', 'nft', 'conntrack', 'ethtool', 'tc', 'ss', 'nstat', 'openssl', 'curl', 'ping', 'dig'],
  ...['nginx', 'haproxy', 'iperf3', 'redis-server', 'redis-cli', 'dnsmasq', 'python3'],
);

export const PORTS = {http: 80, tls: 443, brief: 81, checked: 82, dns: 53, redis: 6379, iperf: 5201};
export const KEEP_ALIVE_MS = 2000;
export const SLOW_MS = 1500;

const listen = (port, options = '') => `listen [::]:${port} ipv6only=off ${options};`;

const NGINX = `daemon off; master_process off; user root; pid nginx.pid; error_log stderr notice; events {}
  http {
    access_log off; root .; sendfile on; client_max_body_size 0;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(kind => `${kind}_temp_path ${kind};`).join(' ')}
    server {
      ${listen(PORTS.http)} ${listen(PORTS.checked)} ${listen(PORTS.tls, 'ssl http2')}
      ssl_certificate tls.pem; ssl_certificate_key tls.key; ssl_protocols TLSv1.2 TLSv1.3;
      location /uploads/ { dav_methods PUT; create_full_put_path on; }
      location /slow { proxy_pass http://127.0.0.1:3000; }
    }
    server { ${listen(PORTS.brief)} keepalive_timeout ${KEEP_ALIVE_MS}ms; }
  }`;

// A few checks in quick succession, and then none for an hour: stopping haproxy never cuts one short.
const haproxyConfig = lab => `global
    max-spread-checks 1ms
  defaults
    mode http
    timeout connect 1m
    timeout client 1m
    timeout server 1m
    timeout check 1m
    default-server check inter 1h fastinter 100ms fall 6
  listen by-tcp
    bind 127.0.0.1:8001
    stats uri /stats
    server web ${lab.authority}:${PORTS.checked}
  listen by-http
    bind 127.0.0.1:8002
    option httpchk GET /page
    server web ${lab.authority}:${PORTS.checked}
  listen by-tls
    bind 127.0.0.1:8003
    server web ${lab.authority}:${PORTS.tls} ssl verify none
`;

const put = (lab, name, content) => writeFileSync(join(lab.folder, name), content);

async function serve(lab, port, command) {
  const run = lab.start('server', command);
  const isListening = () => lab.sh('server', `ss -Htln sport = ${port}`);
  await until(`${command[0]} to listen`, isListening).catch(() => assert.fail(run.out + run.err));
}

export const SERVERS = {
  async nginx(lab) {
    put(lab, 'nginx.conf', NGINX);
    put(lab, 'page', 'x'.repeat(700));
    // Without offloads the same bytes make forty times the frames.
    put(lab, 'large', Buffer.alloc(lab.offloads === 'on' ? 3_000_000 : 300_000));
    lab.sh(
      'server',
      `cd ${lab.folder}
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=web -keyout tls.key -out tls.pem`,
    );
    await serve(lab, PORTS.brief, ['nginx', '-e', 'stderr', '-p', lab.folder, '-c', 'nginx.conf']);
  },
  slowApplication(lab) {
    const script = `require('http').createServer((_, reply) => setTimeout(() => reply.end('late'), ${SLOW_MS})).listen(3000)`;
    return serve(lab, 3000, [process.execPath, '-e', script]);
  },
  redis: lab => serve(lab, PORTS.redis, ['redis-server', '--save', '', '--protected-mode', 'no']),
  dnsmasq: lab =>
    serve(lab, PORTS.dns, [
      ...['dnsmasq', '--no-daemon', '--conf-file=/dev/null', '--no-resolv', '--no-hosts', '--local=/test/'],
      ...['--address=/shop.test/192.0.2.7', '--address=/shop.test/2001:db8::7'],
      `--txt-record=long.test,${Array(4).fill('t'.repeat(200))}`,
    ]),
};

/** Runs a command in the client's pod, to a good end. */
export async function client(lab, ...command) {
  const {status, out, err} = await lab.run('client', command);
  assert.equal(status, 0, `${command.join(' ')}: ${err}${out.slice(-500)}`);
  return out;
}

export const curl = (lab, ...words) => client(lab, 'curl', '-fsSk', '--noproxy', '*', ...words);
export const redis = (lab, ...words) => client(lab, 'redis-cli', '-h', lab.service, ...words);
export const dig = (lab, ...words) => client(lab, 'dig', '-r', `@${lab.service}`, '+time=30', ...words);

/** A dozen lookups at once by the C library, which asks for A and AAAA on one socket and repeats after a second. */
export function lookUp(lab) {
  put(lab, 'resolv.conf', `nameserver ${lab.service}\noptions timeout:1 attempts:5\n`);
  const script = `import socket, threading
for host in range(12):
  name = f'host-{host}.of-a-name-that-makes-the-query-longer-than-any-short-ping.shop.test.'
  threading.Thread(target=socket.getaddrinfo, args=(name, 80)).start()`;
  const withResolver = 'mount --bind resolv.conf /etc/resolv.conf; exec python3 -c "$0"';
  return client(lab, 'unshare', '--mount', 'sh', '-ec', withResolver, script);
}

let iperfRuns = 0;

/** Each run has a server and a port of its own, since a server takes one client at a time. */
export async function iperf(lab, ...words) {
  const port = String(PORTS.iperf + iperfRuns++);
  await serve(lab, port, ['iperf3', '--server', '--one-off', '--port', port]);
  await client(lab, 'iperf3', '--client', lab.service, '--port', port, ...words);
}

/** Asks for a page, and leaves the connection open until nginx tires of it. */
export const idleKeepAlive = lab =>
  client(
    lab,
    ...['bash', '-ec'],
    `exec 3<>/dev/tcp/${lab.service}/${PORTS.brief}; env printf 'GET /page HTTP/1.1\\r\\nHost: web\\r\\n\\r\\n' >&3; cat <&3`,
  );

/** Runs haproxy in the client's pod until its TCP, HTTP and TLS checks have passed, and asks for pages through it. */
export async function haproxy(lab) {
  put(lab, 'haproxy.cfg', haproxyConfig(lab));
  const run = lab.start('client', ['haproxy', '-db', '-f', 'haproxy.cfg']);
  await until('the health checks to pass', async () => {
    const statistics = await curl(lab, 'http://127.0.0.1:8001/stats;csv').catch(() => '');
    return statistics.match(/,web,.*,UP,/g)?.length === 3;
  });
  await curl(lab, 'http://127.0.0.1:800[1-3]/page?[1-3]');
  run.child.kill('SIGTERM');
  await run.ended;
}

/** Downloads a file, but reads nothing until the kernel has had to shut the window and the server has probed it. */
export async function stopReading(lab) {
  const script = `const socket = require('net').connect(${PORTS.http}, '${lab.service}').pause();
    socket.write('GET /large HTTP/1.0\\r\\n\\r\\n');
    process.stdin.on('end', () => socket.resume()).resume()`;
  lab.sh('client', 'sysctl -qw net.ipv4.tcp_rmem="4096 65536 65536"');
  const run = lab.start('client', [process.execPath, '-e', script]);
  await until('three probes of the window', () => /backoff:[3-9]/.test(lab.sh('server', 'ss -Htni')));
  run.child.stdin.end();
  assert.equal(await run.ended, 0, run.err);
}

/** All that a healthy cluster does, at once. */
export async function everydayTraffic(lab) {
  await Promise.all([SERVERS.nginx(lab), SERVERS.redis(lab), SERVERS.dnsmasq(lab)]);
  const [plain, secure] = [`http://${lab.authority}`, `https://${lab.authority}`];
  const paced = ['--bitrate', '4M', '--bytes', '200K', '--length', '16K'];
  await Promise.all([
    curl(lab, `${plain}/page?[1-20]`),
    curl(lab, '--header', 'Connection: close', `${plain}/page?[1-10]`),
    curl(lab, '--http1.1', '--tls-max', '1.2', `${secure}/page?[1-10]`),
    curl(lab, '--http2', '--parallel', `${secure}/page?[1-20]`),
    curl(lab, `${plain}/large`),
    curl(lab, '--http2', `${secure}/large`),
    curl(lab, '--upload-file', 'large', `${plain}/uploads/plain`),
    curl(lab, '--http2', '--upload-file', 'large', `${secure}/uploads/secure`),
    idleKeepAlive(lab),
    haproxy(lab),
    iperf(lab, ...paced),
    iperf(lab, ...paced, '--reverse'),
    iperf(lab, '--udp', '--bitrate', '1M', '--blockcount', '60', '--length', '1000'),
    redis(lab, '-r', '50', 'incr', 'visits'),
    redis(lab, '-r', '5', '-i', '0.3', 'set', 'basket', 'b'.repeat(5000)),
    client(lab, 'ping', '-nq', '-c10', '-i0.05', '-w30', lab.service),
    client(lab, 'ping', '-nq', '-c3', '-i0.05', '-w30', '-s3000', lab.service),
    lookUp(lab),
    dig(lab, 'shop.test', 'A', 'shop.test', 'AAAA'),
    dig(lab, '+noedns', 'long.test', 'TXT'), // is truncated, and asked again over TCP
  ]);
}
