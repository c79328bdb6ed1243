// Simulated connections whose time goes to known places.
import {ACK, MS, Network, PSH, WEB, way} from './network.js';

const WINDOW_AT = 14 + 20 + 14;

/** `act` gets an open connection, and the means to write its script. `sees` picks the captures. */
export function timed(act, {ends = WEB, opens = true, ...options} = {}) {
  const network = new Network(options);
  const flow = network.flow(way(ends));
  const wait = time => {
    network.now += time;
  };
  const says = (from, peer) => size => {
    flow.segment(from, PSH | ACK, size);
    flow.segment(peer, ACK);
  };
  /** An acknowledgement that advertises a window of 0. */
  const shut = from => {
    flow.segment(from, ACK);
    for (const {bytes} of flow.packets.at(-1)) bytes.fill(0, WINDOW_AT, WINDOW_AT + 2);
  };
  /** Data from the client that waits before the tap with that index. */
  const queued = (time, tap) => {
    flow.segment('client', PSH | ACK, 500);
    for (const frame of flow.packets.at(-1).slice(tap)) frame.time += time;
    wait(time + MS);
    flow.segment('server', ACK);
  };
  if (opens) flow.open();
  act({flow, network, wait, shut, queued, client: says('client', 'server'), server: says('server', 'client')});
  return network.files();
}
