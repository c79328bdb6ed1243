// `explain` on one connection through a router, in captures that the test writes.
import {GATE} from '../../advice/texts.js';
import {ACK, MS, Network, PSH, RST, SECOND, SYN, way} from '../../correlate/network.js';
import {saved} from '../../kernel/router.js';
import {captured, varied} from '../twins.js';

const ENDS = {client: '10.7.1.2:40000', target: '10.7.2.2:80'};
const ONLY_IN = {reach: 1};

/** `act` gets the flow from lan0 to lan1, and its network. */
function throughGate(act, {ends, dumps} = {}) {
  const network = new Network();
  const taps = way({...ENDS, ...ends, nodes: ['gate']}).map((tap, index) => ({...tap, at: `gate/lan${index}`}));
  act(network.flow(taps), network);
  return captured({...GATE, 'gate/rules.txt': saved({}), ...dumps, ...network.files()});
}

const converse = flow => flow.open().talk().close();

function thrice(network, send) {
  for (const attempt of [1, 2, 3]) {
    send(attempt);
    network.now += attempt * SECOND;
  }
}

const SYN_TEXT = (id, ttl) =>
  `IP (tos 0x0, ttl ${ttl}, id ${id}, offset 0, flags [DF], proto TCP (6), length 40)\n    10.7.1.2.40000 > 10.9.0.2.80: Flags [S], seq 700, win 64240, length 0`;
const EXPIRED_TEXT = `IP (tos 0xc0, ttl 63, id 900, offset 0, flags [none], proto ICMP (1), length 68)\n    10.7.2.9 > 10.7.1.2: ICMP time exceeded in-transit, length 48\n\t${SYN_TEXT(51, 1)}`;
const ACCEPTED_TEXT =
  'IP (tos 0x0, ttl 61, id 0, offset 0, flags [DF], proto TCP (6), length 40)\n    10.9.0.2.80 > 10.7.1.2.40000: Flags [S.], seq 300, ack 701, win 64240, length 0';

export const ROWS = {
  'masquerade-moved': varied('shown fault on gate', [true, false], isRerouted =>
    throughGate(
      (flow, network) => {
        if (!isRerouted) return converse(flow);
        flow.segment('client', SYN);
        flow.segment('server', SYN | ACK);
        flow.segment('client', ACK, 0, ONLY_IN);
        thrice(network, () => flow.segment('client', PSH | ACK, 20, ONLY_IN));
      },
      {
        ends: {seenAs: '10.7.2.1:40000'},
        dumps: {
          'gate/rules.txt': saved({
            mangle: isRerouted ? ['PREROUTING -i lan0 -m conntrack --ctstate ESTABLISHED -j MARK --set-mark 1'] : [],
            nat: ['POSTROUTING -s 10.7.1.0/24 -j MASQUERADE'],
          }),
          'gate/ip-rule.txt': [
            '0:\tfrom all lookup local',
            '9:\tfrom all fwmark 0x1 lookup 7',
            '32766:\tfrom all lookup main',
          ],
          'gate/table-7.txt': ['$ ip route show table 7', 'default via 10.7.1.9 dev lan0'],
        },
      },
    ),
  ),

  'port-moved': varied('likely note on gate', [1024, 40000], port =>
    throughGate(converse, {
      ends: {seenAs: `10.7.1.2:${port}`},
      dumps: {'gate/rules.txt': saved({filter: ['FORWARD -i lan0 -j ACCEPT']})},
    }),
  ),

  'routing-loop': varied('likely fault', [EXPIRED_TEXT, ACCEPTED_TEXT], answer =>
    captured({'gate/lan0.txt': [`09:00:00.000100 ${SYN_TEXT(51, 64)}`, `09:00:00.004100 ${answer}`]}),
  ),

  'rules-disagree': varied('shown note on gate', [80, 81], port =>
    throughGate(converse, {
      dumps: {'gate/rules.txt': saved({filter: [`FORWARD -p tcp --dport ${port} -j DROP`]})},
    }),
  ),

  slow: varied('shown note', [900 * MS, 9 * MS], wait =>
    throughGate((flow, network) => {
      flow.segment('client', SYN);
      network.now += wait;
      flow.segment('server', SYN | ACK);
      flow.segment('client', ACK);
    }),
  ),

  'time-wait-clash': varied('likely note', [true, false], isRemembered =>
    throughGate((flow, network) => {
      if (isRemembered) {
        const [earlier, {seq}] = [{seq: 5000, ack: 9000}, flow.client];
        flow.segment('client', SYN, 0, {seq});
        flow.segment('server', ACK, 0, earlier);
        flow.segment('client', RST, 0, {seq: earlier.ack});
        network.now += SECOND;
      }
      converse(flow);
    }),
  ),

  'too-big': varied('shown fault on gate', [1280, 1500], mtu =>
    throughGate(
      (flow, network) =>
        thrice(network, seq => {
          const echo = {protocol: 'echo', identifier: 7, seq, payload: 'x'.repeat(1400)};
          const fits = echo.payload.length < mtu;
          flow.send('client', {...echo, answer: 0}, fits ? {} : ONLY_IN);
          if (fits) flow.send('server', {...echo, answer: 1});
        }),
      {
        ends: {client: '10.7.1.2', target: '10.7.2.2'},
        dumps: {
          'gate/ip-addr.txt': GATE['gate/ip-addr.txt'].map(line => line.replace(/(lan1: .* mtu) 1500/, `$1 ${mtu}`)),
        },
      },
    ),
  ),

  unanswered: varied('shown fault', [true, false], isSilent =>
    throughGate((flow, network) =>
      isSilent ? thrice(network, () => flow.segment('client', SYN, 0, {seq: 700})) : converse(flow),
    ),
  ),
};
