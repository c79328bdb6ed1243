// Each generator yields the packets of one connection.
import {TCP, UDP} from './packet.js';

const [FIN, SYN, PSH, ACK] = [1, 2, 8, 16];
const SEGMENT = 1378;

/** A request and an answer of `bytes`, between a handshake and a close. */
export function* download(random, bytes) {
  const next = [random(2 ** 32), random(2 ** 32)];
  function segment(byClient, flags, size = 0) {
    const [own, other] = byClient ? [0, 1] : [1, 0];
    const seq = next[own];
    next[own] += size + (flags & (SYN | FIN) ? 1 : 0);
    return {protocol: TCP, byClient, flags, size, seq, ack: flags & ACK ? next[other] : 0, tag: seq};
  }
  yield segment(true, SYN);
  yield segment(false, SYN | ACK);
  yield segment(true, ACK);
  yield segment(true, PSH | ACK, 80);
  for (let sent = 0, count = 1; sent < bytes; sent += SEGMENT, count++) {
    yield segment(false, PSH | ACK, Math.max(4, Math.min(SEGMENT, bytes - sent)));
    if (count % 2 === 0) yield segment(true, ACK);
  }
  yield segment(false, FIN | ACK);
  yield segment(true, FIN | ACK);
  yield segment(false, ACK);
}

/** Mostly short answers, and a few long ones. */
export function web(random) {
  const draw = random(50);
  return download(random, draw < 40 ? 200 : draw < 49 ? 4000 : 60_000);
}

export function* lookups(random) {
  for (let count = 0; count < 2; count++) {
    const tag = random(2 ** 32);
    yield {protocol: UDP, byClient: true, size: 48, tag};
    yield {protocol: UDP, byClient: false, size: 120, tag};
  }
}

export function* loneDatagram(random) {
  yield {protocol: UDP, byClient: true, size: 48, tag: random(2 ** 32)};
}

/** Nothing but time tells these apart. */
export function* sameDatagram() {
  for (;;) yield {protocol: UDP, byClient: true, size: 48, tag: 1, id: 0};
}
