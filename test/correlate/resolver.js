// Resolvers and HTTP clients in the simulated cluster.
import {query, response, sized} from '../packet/messages.js';
import {ACK, DNS, Network, PSH, way} from './network.js';

export class Resolving extends Network {
  #port = 42000;

  /** A new socket of the client in `ends`, which has no port. */
  socket({client = '10.244.1.5', ...ends} = {}, taps = way) {
    return this.flow(taps({...DNS, ...ends, client: `${client}:${this.#port++}`}));
  }

  /** Sends a query, and returns a function that answers it. */
  query(flow, name, type = 'A') {
    const id = this.draw() >>> 16;
    flow.send('client', {protocol: 'udp', payload: query(id, name, type)});
    return said => flow.send('server', {protocol: 'udp', payload: response(id, name, type, said)});
  }

  /** Asks for each type at once, from one socket. The answers come in the opposite order. */
  resolve(name, saidByType, flow = this.socket()) {
    const answers = Object.entries(saidByType).map(([type, said]) => [this.query(flow, name, type), said]);
    for (const [answer, said] of answers.reverse()) answer(said);
  }

  resolveOverTcp(name, said) {
    const flow = this.socket().open();
    say(flow, 'client', sized(query(7, name, 'A')));
    say(flow, 'server', sized(response(7, name, 'A', said)));
    flow.close();
  }
}

export const say = (flow, from, payload, options) =>
  flow.segment(from, PSH | ACK, payload.length, {payload, ...options});

export function get(flow, target, status) {
  say(flow, 'client', `GET ${target} HTTP/1.1\r\nHost: shop\r\n\r\n`);
  say(flow, 'server', `HTTP/1.1 ${status} Any\r\nContent-Length: 0\r\n\r\n`);
  flow.segment('client', ACK);
}
