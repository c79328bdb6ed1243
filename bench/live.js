// The frame rate that `hopline live` holds without drops, beside that of `tcpdump -nn` printing the same frames.
// Needs root. Everything runs in network namespaces of its own.
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';
import {CLI, lacking} from '../test/support/namespaces.js';
import {SERVER, twoNodes, WEB} from '../test/support/two-nodes.js';

const RATES = [12_500, 25_000, 50_000, 100_000, 150_000, 200_000, 300_000, 400_000];
/** Each datagram crosses the pod's veth, the bridge, the VXLAN device and the wire. */
const FRAMES_A_DATAGRAM = 4;
const DATAGRAMS_A_FLOW = 100;

const live = capture => ({
  command: [process.execPath, CLI, 'live', '--json', '--capture', capture],
  ready: /capturing/,
  counts: /(\d+) frames.*?(\d+) dropped/,
});

const CONTENDERS = {
  'live with tcpdump': live('tcpdump'),
  'live with cap': live('cap'),
  'tcpdump -nn': {
    command: ['tcpdump', '-nn', '-i', 'any', '-s', '320', '-B', '65536', '--immediate-mode'],
    ready: /listening on/,
    counts: /(\d+) packets captured.*?(\d+) packets dropped/s,
  },
};

/** Runs in the client's namespace, and prints how many datagrams it sent. */
async function send(address, perSecond, seconds, perFlow) {
  const {createSocket} = require('node:dgram');
  const start = performance.now();
  let sent = 0;
  for (let elapsed = 0; elapsed < seconds; elapsed = (performance.now() - start) / 1000) {
    if (sent > elapsed * perSecond) await new Promise(resolve => setTimeout(resolve, 1));
    else {
      const socket = createSocket('udp4');
      await new Promise(resolve => socket.connect(53000, address, resolve));
      for (let count = 0; count < perFlow; count++) socket.send(`${sent++}`.padEnd(100));
      socket.close();
    }
  }
  console.log(sent);
}

/** It holds a rate if it drops nothing and, a second after the load, has no frames left in its buffer. */
async function trial(lab, {command, ready, counts}, rate, seconds) {
  const run = lab.start('node1', command, {stdio: ['ignore', 'ignore', 'pipe']});
  await run.says(ready);
  const settings = JSON.stringify([WEB, rate / FRAMES_A_DATAGRAM, seconds, DATAGRAMS_A_FLOW]);
  const offered =
    FRAMES_A_DATAGRAM * Number((await lab.run('client', [process.execPath, '-e', `(${send})(...${settings})`])).out);
  await sleep(1000);
  run.child.kill('SIGINT');
  await run.ended;
  const [, frames, dropped] = counts.exec(run.err.trim().split('\n').slice(-3).join('\n')).map(Number);
  return {rate: Math.round(offered / seconds), held: dropped === 0 && frames >= offered};
}

/**
 * Resolves to `{skipped}`, or to `{rates}`: for each contender its best `framesPerSecond`, and `limit`, which says what
 * ended the climb.
 */
export async function measureLive({seconds = 5} = {}) {
  const skipped = lacking('tcpdump', 'iptables');
  if (skipped) return {skipped};
  const lab = await twoNodes();
  try {
    lab.sh('node1', `iptables -t nat -A PREROUTING -d ${WEB} -p udp -j DNAT --to-destination ${SERVER}`);
    // The far node only has to take the frames off the wire, at the least cost.
    lab.sh('node2', 'iptables -t raw -A PREROUTING -p udp -j DROP');
    const rates = [];
    for (const [name, contender] of Object.entries(CONTENDERS))
      rates.push({name, ...(await climb(lab, contender, seconds))});
    return {rates};
  } finally {
    lab.destroy();
  }
}

async function climb(lab, contender, seconds) {
  let framesPerSecond = 0;
  for (const wanted of RATES) {
    const {rate, held, error} = await trial(lab, contender, wanted, seconds).catch(error => ({error}));
    if (error) return {framesPerSecond, limit: error.message.trim().split('\n').at(-1)};
    if (!held) return {framesPerSecond, limit: `fell behind at ${rate}`};
    framesPerSecond = Math.max(framesPerSecond, rate);
    if (rate < 0.9 * wanted) break;
  }
  return {framesPerSecond, limit: 'no more was offered'};
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const {skipped, rates} = await measureLive();
  if (skipped) console.log(`skipped: ${skipped}`);
  else console.table(rates);
}
