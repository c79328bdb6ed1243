// A simulated cluster that writes the captures its nodes would, and remembers which frames are one packet.
import assert from 'node:assert/strict';
import {clockAnswers, connectionAnswer} from '../../src/output/answers.ts';
import {explainEvidence} from '../../src/view/explain.ts';
import {gather} from '../input/folder.js';
import {join, pcap, sum, u16, u32} from '../packet/build.js';
import {assertMarksAgree} from '../support/marks.js';

export const [FIN, SYN, RST, PSH, ACK] = [1, 2, 4, 8, 16];
export const [MS, SECOND, HOUR] = [1e3, 1e6, 3600e6];
const EPOCH = 1_700_000_000 * SECOND;

/** `10.0.0.1:80`, `[fd00::1]:80` or a bare address, as bytes and a port. IPv6 is `fd00::N`. */
function endpoint(text) {
  const [, address, port = 0] = /^\[(.*)\]:(\d+)$/.exec(text) ?? /^([\d.]+):(\d+)$/.exec(text) ?? [text, text];
  const bytes = address.includes(':')
    ? [0xfd, ...Array(13).fill(0), ...u16(Number.parseInt(address.split('::')[1], 16))]
    : address.split('.').map(Number);
  return {bytes, port: Number(port)};
}

const TRANSPORTS = {
  tcp: ({seq, ack, flags, ticks, sack, payload}, ports) => {
    const option = (kind, words) => (words ? [1, 1, kind, 10, ...words.flatMap(u32)] : []);
    const options = [...option(8, ticks), ...option(5, sack)];
    return [6, join(ports, u32(seq), u32(ack), [80 + 4 * options.length, flags], u16(502), u32(0), options, payload)];
  },
  udp: ({payload}, ports) => [17, join(ports, u16(8 + payload.length), u16(0), payload)],
  sctp: ({tag, chunk, payload}, ports) => [
    132,
    join(ports, u32(tag), u32(0), [chunk, 0], u16(4 + payload.length), payload),
  ],
  echo: ({answer, identifier, seq, payload}, _, six) => [
    six ? 58 : 1,
    join([six ? 128 + answer : answer ? 0 : 8, 0, 0, 0], u16(identifier), u16(seq), payload),
  ],
  unreachable: ({quote}, _, six, {src, dst}) => [
    six ? 58 : 1,
    join(six ? [1, 4] : [3, 3], u16(0), u32(0), datagram(quote, {src: dst, dst: src}, 60)),
  ],
};

/** `fragment` is the range of the transport bytes that this packet carries. */
function datagram(packet, ends, ttl) {
  const [src, dst] = [endpoint(ends.src), endpoint(ends.dst)];
  const six = src.bytes.length === 16;
  const ports = [...u16(src.port), ...u16(dst.port)];
  const [protocol, whole] = TRANSPORTS[packet.protocol]({payload: '', ...packet}, ports, six, ends);
  const [from, to = whole.length] = packet.fragment ?? [0];
  const [body, more] = [whole.subarray(from, to), to < whole.length];
  if (six) {
    const extension = packet.fragment ? [protocol, 0, ...u16(from | more), ...u32(packet.id)] : [];
    const next = packet.fragment ? 44 : protocol;
    return join(
      u32(0x60000000),
      u16(extension.length + body.length),
      [next, ttl],
      src.bytes,
      dst.bytes,
      extension,
      body,
    );
  }
  const offset = packet.fragment ? (more << 13) | (from / 8) : 0x4000;
  const start = join([0x45, 0], u16(20 + body.length), u16(packet.id), u16(offset), [ttl, protocol]);
  return join(start, u16(~sum(join(start, src.bytes, dst.bytes))), src.bytes, dst.bytes, body);
}

const mac = name => [2, 0, ...u32([...name].reduce((hash, letter) => Math.imul(hash, 31) + letter.charCodeAt(0), 7))];
const framed = (ip, [from, to], vlan) =>
  join(mac(to), mac(from), vlan ? u32(0x81000000 + vlan) : [], u16(ip[0] >> 4 === 6 ? 0x86dd : 0x800), ip);

function frameOf(packet, tap) {
  const frame = ethernetOf(packet, tap);
  if (!tap.cooked) return frame;
  return join(u16(tap.cooked === 'in' ? 0 : 4), u16(1), u16(6), frame.subarray(6, 12), u16(0), frame.subarray(12));
}

function ethernetOf(packet, tap) {
  const frame = framed(datagram(packet, tap, 64 - tap.routers), tap.link, tap.vlan);
  if (!tap.tunnel) return frame;
  const outer = {protocol: 'udp', id: packet.id + 999, payload: join(u32(0x08000000), u32(1 << 8), frame)};
  const [from, to] = tap.tunnel;
  return framed(datagram(outer, {src: `${from}:50000`, dst: `${to}:8472`}, 64), tap.tunnel);
}

/**
 * The taps on the way from a pod of the first node to a pod of the last. The first node rewrites `client` to `seenAs`
 * and `target` to `server`; each node routes.
 */
export function way({client, target, seenAs = client, server = target, nodes = ['a', 'b'], tunnel = false, pod = 1}) {
  const after = {src: seenAs, dst: server};
  const taps = [
    {at: `${nodes[0]}/veth${pod}`, src: client, dst: target, routers: 0, link: [`${nodes[0]}${pod}`, nodes[0]]},
  ];
  for (const [index, to] of nodes.slice(1).entries()) {
    const link = [nodes[index], to];
    const tap = {...after, routers: index + 1, link};
    const wire = {...tap, tunnel: tunnel ? link.map(node => `192.0.2.${node.charCodeAt(0)}`) : undefined};
    if (tunnel) taps.push({...tap, at: `${link[0]}/flannel.1`});
    taps.push({...wire, at: `${link[0]}/eth${Math.sign(index)}`}, {...wire, at: `${to}/eth0`});
    if (tunnel) taps.push({...tap, at: `${to}/flannel.1`});
  }
  return [
    ...taps,
    {...after, at: `${nodes.at(-1)}/veth9`, routers: nodes.length, link: [nodes.at(-1), `${nodes.at(-1)}9`]},
  ];
}

/** The same way in captures of `-i any` that name no interfaces. A pod's veth and its bridge both show a packet. */
export const cooked = taps =>
  taps.flatMap((tap, index) => {
    const arrives = taps.some(
      (later, at) => at > index && nodeOf(later.at) === nodeOf(tap.at) && later.routers > tap.routers,
    );
    const seen = {...tap, at: `${nodeOf(tap.at)}/any`, cooked: arrives ? 'in' : 'out'};
    return tap.at.includes('veth') ? [seen, seen] : [seen];
  });

export const back = taps =>
  taps.toReversed().map(({at, src, dst, routers, link, tunnel, cooked}) => ({
    at,
    cooked: cooked && (cooked === 'in' ? 'out' : 'in'),
    src: dst,
    dst: src,
    routers: taps.at(-1).routers - routers,
    link: link.toReversed(),
    tunnel: tunnel?.toReversed(),
  }));

const nodeOf = at => at.split('/')[0];

export class Network {
  /** True time, in microseconds. */
  now = 0;
  flows = [];
  #frames = [];
  #serial = 1;

  /**
   * `clocks` gives, for a node, how far it is ahead or a function of true time that says so.
   * `sees(at, time)` says whether that capture was running.
   */
  constructor({clocks = {}, sees = () => true, wire = 200} = {}) {
    Object.assign(this, {clocks, sees, wire});
  }

  /** Numbers that look random, and are the same in every run. */
  draw() {
    const mixed = Math.imul(this.#serial++, 0x9e3779b1);
    return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 0;
  }

  flow(taps, options) {
    this.flows.push(new Flow(this, taps, options));
    return this.flows.at(-1);
  }

  /** Returns the frames that it leaves, in the order of travel. */
  carry(packet, taps) {
    const frames = [];
    for (const [index, tap] of taps.entries()) {
      this.now += index > 0 && nodeOf(taps[index - 1].at) !== nodeOf(tap.at) ? this.wire : 5;
      if (this.sees(tap.at, this.now)) frames.push({at: tap.at, time: this.now, bytes: frameOf(packet, tap)});
    }
    this.#frames.push(...frames);
    return frames;
  }

  files() {
    const records = {};
    for (const frame of this.#frames.sort((a, b) => a.time - b.time)) {
      const clock = this.clocks[nodeOf(frame.at)] ?? 0;
      const time = Math.round(EPOCH + frame.time + (typeof clock === 'function' ? clock(frame.time) : clock));
      const fields = [Math.floor(time / SECOND), time % SECOND, frame.bytes.length, frame.bytes.length];
      records[frame.at] ??= [];
      frame.number = records[frame.at].push(join(...fields.map(field => u32(field).reverse()), frame.bytes));
    }
    return Object.fromEntries(
      Object.entries(records).map(([at, parts]) => [
        `${at}.pcap`,
        Buffer.concat([pcap([], at.endsWith('/any') ? {linkType: 113} : {}), ...parts]),
      ]),
    );
  }

  /** Explains the captures, and asserts that each flow is one connection with exactly its packets. */
  async recovered(files = this.files()) {
    const answer = await explain(files);
    const sorted = flows => flows.map(packets => packets.sort()).sort();
    const sent = this.flows.map(flow =>
      flow.packets.map(frames => frames.map(({at, number}) => `${at}#${number}`).join(' ')).filter(Boolean),
    );
    assert.deepEqual(
      sorted(answer.connections.map(({packets}) => packets.map(framesOf))),
      sorted(sent.filter(packets => packets.length > 0)),
    );
    return answer;
  }
}

class Flow {
  packets = [];

  /** `ids: false` sends IP ID 0; `ticks: false` leaves out TCP timestamps. */
  constructor(network, taps, {ids = true, ticks = true, seq = [network.draw(), network.draw()]} = {}) {
    const end = (own, index) => ({
      taps: own,
      id: network.draw() >>> 16,
      seq: seq[index],
      boot: network.draw(),
      tick: 0,
    });
    Object.assign(this, {network, ids, ticks, client: end(taps, 0), server: end(back(taps), 1)});
  }

  /** `reach` is how many taps it passes before it is lost. */
  send(from, packet, {reach, taps = this[from].taps.slice(0, reach)} = {}) {
    const sent = {id: this.ids ? this[from].id++ : 0, ...packet};
    this.packets.push(this.network.carry(sent, taps));
    return sent;
  }

  /** A segment that is lost leaves the sequence number, so the next one is its retransmission. */
  segment(from, flags, size = 0, {reach, taps, ...fields} = {}) {
    const [own, peer] = [this[from], this[from === 'client' ? 'server' : 'client']];
    own.tick = own.boot + Math.floor(this.network.now / MS);
    const numbers = {seq: own.seq, ack: flags & ACK ? peer.seq : 0, ticks: this.ticks && [own.tick, peer.tick]};
    if (reach === undefined && fields.seq === undefined) own.seq += size + (flags & (SYN | FIN) ? 1 : 0);
    return this.send(from, {protocol: 'tcp', flags, payload: 'x'.repeat(size), ...numbers, ...fields}, {reach, taps});
  }

  open() {
    this.segment('client', SYN);
    this.segment('server', SYN | ACK, 0, {id: 0});
    this.segment('client', ACK);
    return this;
  }

  talk(rounds = 1, pause = 0) {
    for (let round = 0; round < rounds; round++) {
      this.segment('client', PSH | ACK, 20);
      this.segment('server', PSH | ACK, 100);
      this.segment('client', ACK);
      this.network.now += pause;
    }
    return this;
  }

  close() {
    this.segment('client', FIN | ACK);
    this.segment('server', FIN | ACK);
    this.segment('client', ACK);
    return this;
  }

  ask(payload = join(u32(this.network.draw()), 'question')) {
    this.send('client', {protocol: 'udp', payload});
    this.send('server', {protocol: 'udp', payload: join(payload, 'answer')});
    return this;
  }

  ping(identifier, seq) {
    const echo = {protocol: 'echo', identifier, seq, payload: join(u32(this.network.draw()), 'time')};
    this.send('client', {...echo, answer: 0});
    this.send('server', {...echo, answer: 1});
    return this;
  }
}

export const framesOf = ({hops}) => hops.map(hop => `${hop.node}/${hop.interface}#${hop.frame}`).join(' ');

export async function explain(files, paths) {
  const report = await explainEvidence(await gather(files, paths));
  const packets = await report.packets(report.ids);
  const connections = report.ids.map(id => connectionAnswer(report, report.connection(id), packets(id)));
  connections.forEach(assertMarksAgree);
  return {clocks: clockAnswers(report.traffic.clocks), connections};
}

/** Each connection in a line: its ends before and after NAT, its outcome and its faults. */
export const verdicts = ({connections}) =>
  connections.map(({client, target, seenAs, server, outcome, findings}) => {
    const faults = findings.filter(({severity}) => severity === 'fault').map(({code}) => code);
    return [client, target, seenAs, server, outcome, ...faults].join(' ');
  });

export const healthy = ({client, target, seenAs = client, server = target}, outcome = 'answered') =>
  [client, target, seenAs, server, outcome].join(' ');

export const WEB = {
  client: '10.244.1.5:40000',
  target: '10.96.0.10:80',
  seenAs: '10.244.1.0:1234',
  server: '10.244.2.7:8080',
};
export const WEB6 = {
  client: '[fd00::15]:40000',
  target: '[fd00::96]:80',
  seenAs: '[fd00::10]:1234',
  server: '[fd00::27]:8080',
};
export const DNS = {client: '10.244.1.5:40000', target: '10.96.0.10:53', server: '10.244.2.7:53'};
export const DNS6 = {client: '[fd00::15]:40000', target: '[fd00::96]:53', server: '[fd00::27]:53'};
