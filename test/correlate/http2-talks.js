// A program that holds one HTTP/2 conversation over TLS on each port, all at once, and ends when they have.
import {once} from 'node:events';
import {readFileSync} from 'node:fs';
import {connect, createSecureServer} from 'node:http2';
import {setTimeout as sleep} from 'node:timers/promises';

const PAUSE = 800;
const BODY = 'x'.repeat(300);

/** By port, what the server does with a request. */
const TALKS = {
  async 7001(stream) {
    await sleep(PAUSE);
    stream.end(BODY);
  },
  async 7002(stream) {
    for (let event = 0; event < 3; event++) {
      stream.write(BODY);
      await sleep(PAUSE);
    }
    stream.end();
  },
  async 7003(stream, session) {
    stream.end(BODY);
    await sleep(PAUSE);
    await new Promise(resolve => session.ping(resolve));
  },
  async 7004(stream) {
    stream.end(BODY);
    await sleep(PAUSE);
  },
};

const pem = readFileSync('server.pem');
for (const [port, talk] of Object.entries(TALKS)) {
  const server = createSecureServer({key: pem, cert: pem}).listen(port, '127.0.0.1');
  server.on('stream', async stream => {
    const {session} = stream;
    await talk(stream, session);
    session.close();
    server.close();
  });
  await once(server, 'listening');
  connect(`https://127.0.0.1:${port}`, {rejectUnauthorized: false}).request().resume();
}
