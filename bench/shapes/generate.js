import {wayBetween, writeCluster} from './cluster.js';
import {Recorder} from './recorder.js';

const HOPS_ON_THE_SENDER = 4;
const CLIENT_PORTS = 64_000;

/** Whole numbers below a limit, the same in every run. */
function seeded() {
  let state = 0x9e3779b9;
  return limit => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return Math.floor(((state >>> 0) / 2 ** 32) * limit);
  };
}

/**
 * Writes a cluster's state and about `frames` frames of pods calling Services on other nodes. `lossPercent` of the
 * transmissions vanish between the nodes and are sent again. Returns how many frames and connections there are.
 */
export function generate(folder, frames, {traffic, openAtOnce = 50, lossPercent = 0, ...options}) {
  const random = seeded();
  const {pods} = writeCluster(folder, options);
  const recorder = new Recorder(folder, options);
  const ways = new Map();
  const portsUsed = new Map();
  let connections = 0;

  function open() {
    const [client, server] = [pods[random(pods.length)], pods[random(pods.length)]];
    if (client.node === server.node) return open();
    const pair = `${client.name} ${server.name}`;
    if (!ways.has(pair)) ways.set(pair, [wayBetween(recorder, client, server), wayBetween(recorder, server, client)]);
    portsUsed.set(client, (portsUsed.get(client) ?? 0) + 1);
    connections++;
    return {
      ways: ways.get(pair),
      client: {address: client.bytes, port: 1024 + (portsUsed.get(client) % CLIENT_PORTS)},
      service: {address: server.service.bytes, port: 80},
      server: {address: server.bytes, port: 8080},
      ids: [random(2 ** 16), random(2 ** 16)],
      flowHash: random(2 ** 15),
      packets: traffic(random),
    };
  }

  /** Returns whether it arrived. The Service's address is seen only on the client's side of its node's NAT. */
  function transmit({ways, client, service, server, ids, flowHash}, packet, id) {
    const side = packet.byClient ? 0 : 1;
    Object.assign(packet, {id: id ?? ids[side]++, flowHash, timestamp: recorder.time / 1000});
    const arrives = random(100) >= lossPercent;
    for (let hop = 0; hop < (arrives ? ways[side].length : HOPS_ON_THE_SENDER); hop++) {
      const [tap, ttl] = ways[side][hop];
      if (packet.byClient) recorder.record(tap, packet, client, hop === 0 ? service : server, ttl);
      else recorder.record(tap, packet, hop >= 6 ? service : server, client, ttl);
    }
    return arrives;
  }

  const active = Array.from({length: openAtOnce}, open);
  while (active.length > 0) {
    const at = random(active.length);
    const {value: packet} = active[at].packets.next();
    const isFull = recorder.frames >= frames;
    if (packet) for (const {id} = packet; !transmit(active[at], packet, id); );
    // A lone connection is as long as the recording; the others run to their ends.
    if (isFull && (!packet || openAtOnce === 1)) active.splice(at, 1);
    else if (!packet) active[at] = open();
  }
  recorder.close();
  return {frames: recorder.frames, connections};
}
