// The programs on both sides of a proxy. Each request has a token in a header, which hopline does not read; they log it as JSON.
import {connect, createServer} from 'node:net';
import {setTimeout as sleep} from 'node:timers/promises';

const [role, settings] = [process.argv[2], JSON.parse(process.argv[3])];
const log = entry => console.log(JSON.stringify(entry));
const ANSWER = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';

/** Answers each request after up to 4 ms. */
function serve({port}) {
  createServer(socket => {
    const from = `${socket.remoteAddress}:${socket.remotePort}`;
    socket.on('error', () => {});
    socket.on('data', async data => {
      const text = data.toString('latin1');
      if (!text.includes(' HTTP/1.')) return;
      log({from, token: /x-token: (\S+)/i.exec(text)?.[1] ?? 'none'});
      await sleep(Math.random() * 4);
      socket[/HTTP\/1\.0|connection: close/i.test(text) ? 'end' : 'write'](ANSWER);
    });
  }).listen(port, '0.0.0.0', () => console.error('listening'));
}

/** The token is an address, so that a proxy can bind to it and mark even a connection that is refused. */
async function call({host, port, range, areDistinct}, number, requests) {
  const socket = connect(port, host);
  const closed = new Promise(resolve => socket.on('close', resolve).on('error', () => {}));
  for (let request = 0; request < requests && !socket.destroyed; request++) {
    const token = `10.${range + request}.${100 + Math.floor(number / 100)}.${100 + (number % 100)}`;
    const path = areDistinct ? `/${token}` : '/page';
    socket.write(`GET ${path} HTTP/1.1\r\nHost: web\r\nX-Token: ${token}\r\n\r\n`);
    await Promise.race([new Promise(resolve => socket.once('data', resolve)), closed]);
    log({from: `${socket.localAddress}:${socket.localPort}`, token, request});
    await sleep(Math.random() * 4);
  }
  socket.end();
  await closed;
}

/** Every `keptAlive`th connection has three requests. */
async function load({connections, atOnce, keptAlive, ...target}) {
  let next = 0;
  const client = async () => {
    for (let number = next++; number < connections; number = next++)
      await call(target, number, number % keptAlive === 0 ? 3 : 1);
  };
  await Promise.all(Array.from({length: atOnce}, client));
}

await {serve, load}[role](settings);
