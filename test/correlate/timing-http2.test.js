import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';
import {explain} from '../../src/index.ts';
import {Lab, lacking, until} from '../support/namespaces.js';

const TALKS = fileURLToPath(new URL('http2-talks.js', import.meta.url));
const skip = lacking('tcpdump', 'openssl');

test('under real TLS and HTTP/2 a late answer is time in the server, and events, a ping and a goodbye are not', {
  skip,
}, async t => {
  const lab = new Lab();
  t.after(() => lab.destroy());
  lab.add('host');
  const certificate = 'req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout server.pem -out server.pem';
  await lab.run('host', ['openssl', ...certificate.split(' ')]);
  await lab.start('host', 'tcpdump -i lo -U --immediate-mode -s 200 -Z root -w lo.pcap'.split(' ')).says(/listening/);
  assert.deepEqual(await lab.run('host', [process.execPath, TALKS]), {status: 0, out: '', err: ''});

  const connections = await until('the whole capture', async () => {
    const {connections: all} = await explain([join(lab.folder, 'lo.pcap')]);
    return (
      all.length === 4 && all.every(({time}) => time.totalMs > 800) && all.some(({time}) => time.totalMs > 2400) && all
    );
  });
  const waitedFor = connections.filter(({exchanges}) => exchanges.slowestMs > 750);
  assert.deepEqual(
    waitedFor.map(({server}) => server),
    ['127.0.0.1:7001'],
  );
  assert.ok(waitedFor[0].findings.some(({code}) => code === 'slow-server'));
});
