// One connection through the router `gate`, and the ways in which it can end.
import {GATE} from '../advice/texts.js';
import {saved} from '../kernel/router.js';
import {ACK, back, MS, Network, PSH, RST, SECOND, way} from './network.js';

export const ENDS = {client: '10.7.1.2:40000', target: '10.7.2.2:80'};
export const ONLY_IN = {reach: 1};

export const tapsOf = ends =>
  way({...ENDS, ...ends, nodes: ['gate']}).map((tap, index) => ({...tap, at: `gate/lan${index}`}));

/** The files that are left when `act` has had the flow and its network. `only` is the one point that captures. */
export function throughGate(act, {ends, rules = {}, sysctl, only} = {}) {
  const network = new Network({sees: at => !only || at === `gate/${only}`});
  act(network.flow(tapsOf(ends)), network);
  const dumps = {...GATE, 'gate/rules.txt': saved(rules), ...(sysctl && {'gate/sysctl.txt': [sysctl]})};
  const texts = Object.entries(dumps).map(([name, text]) => [
    name,
    Array.isArray(text) ? `${text.join('\n')}\n` : text,
  ]);
  return {...Object.fromEntries(texts), ...network.files()};
}

/** Sends a segment and repeats it, with waits that double. `after` runs after each. */
export function inVain(flow, from, size, options, after = () => {}) {
  const {seq} = flow[from];
  flow[from].seq += size;
  for (const wait of [200, 400, 800, 1600]) {
    flow.segment(from, PSH | ACK, size, {...options, seq});
    after();
    flow.network.now += wait * MS;
  }
}

/** The gate answers the client's request with a reset in the server's name. */
export function rejected(flow) {
  flow
    .open()
    .talk()
    .segment('client', PSH | ACK, 40, ONLY_IN);
  flow.segment('server', RST, 0, {id: 0, taps: [{...back(flow.client.taps).at(-1), routers: 0}]});
}

export const idle = (flow, seconds) => {
  flow.open().talk(1, seconds * SECOND);
  return flow;
};

export const RESETTING = {
  filter: ['FORWARD -p tcp -m string --string "drop table" --algo bm -j REJECT --reject-with tcp-reset'],
};
export const STATEFUL = {filter: ['FORWARD -m conntrack --ctstate INVALID -j DROP']};
export const timeout = (seconds, of = 'tcp_timeout_established') => `net.netfilter.nf_conntrack_${of} = ${seconds}`;
