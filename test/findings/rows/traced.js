// `trace` through a small router or bridge, or through the saved state of a healthy cluster.
import {ADDRESSES, bridged, ROUTES, router} from '../../kernel/router.js';
import {recorded, without} from '../../kernel/saved-state.js';
import {traced, varied} from '../twins.js';

const ACROSS = {from: '10.0.0.5', to: '10.1.0.5:80'};

const edited = (told, edits) =>
  varied(told, [edits, {}], chosen => traced(recorded('iptables', chosen), {from: 'client', to: 'far'}));

export const ROWS = {
  'bridge-port': varied('shown fault on gate', ['on', 'off'], isolated =>
    traced(
      bridged({
        p2: 'state forwarding hairpin off isolated on',
        p3: `state forwarding hairpin off isolated ${isolated}`,
      }),
      {from: '10.5.0.2', to: '10.5.0.3:80'},
    ),
  ),

  'chain-loop': varied('shown fault on gate', ['OUTER', 'RETURN'], target =>
    traced(router({filter: ['FORWARD -j OUTER', 'OUTER -j INNER', `INNER -j ${target}`]}), ACROSS),
  ),

  'link-down': varied(
    'likely fault on gate',
    ['NO-CARRIER,BROADCAST,MULTICAST,UP', 'BROADCAST,MULTICAST,UP,LOWER_UP'],
    flags => traced(router({}, {addr: ADDRESSES.replace(/eth1: <.*>/, `eth1: <${flags}>`)}), ACROSS),
  ),

  martian: varied('shown fault on gate', [0, 1], value =>
    traced(
      router(
        {nat: ['PREROUTING -p tcp --dport 80 -j DNAT --to-destination 127.0.0.1:8080']},
        {sysctl: `net.ipv4.conf.all.route_localnet = 0\nnet.ipv4.conf.eth0.route_localnet = ${value}\n`},
      ),
      {from: '10.0.0.5', to: '10.0.0.1:80'},
    ),
  ),

  'no-endpoints': varied('shown fault on node1', ['empty', 'far'], to =>
    traced(recorded('iptables'), {from: 'client', to}),
  ),

  'no-tunnel-peer': edited('shown fault on node1', {'node1/bridge-fdb.txt': without('dst 192.168.56.114')}),

  'not-translated': edited('likely fault on node1', {
    'node1/iptables-save.txt': without('-A KUBE-SERVICES -d 10.96.0.47/'),
  }),

  'switched-off': varied('shown fault on gate', [1, 0], value =>
    traced(router({}, {sysctl: `net.ipv4.icmp_echo_ignore_all = ${value}\n`}), {
      from: '10.0.0.5',
      to: '10.0.0.1',
      protocol: 'icmp',
    }),
  ),

  'tproxy-forwarded': varied('shown fault on gate', ['0x2', '0x1'], mark =>
    traced(
      router(
        {mangle: [`PREROUTING -p tcp -j TPROXY --on-port 3129 --tproxy-mark ${mark}/0xff`]},
        {
          rule: '0:\tfrom all lookup local\n9:\tfrom all fwmark 0x1 lookup 7\n32766:\tfrom all lookup main\n',
          route: `$ ip route show table all\n${ROUTES}local default dev lo table 7 scope host\n`,
        },
      ),
      ACROSS,
    ),
  ),

  'ttl-exceeded': varied('shown fault on gate', [1, 2], ttl =>
    traced(router({mangle: [`PREROUTING -i eth0 -j TTL --ttl-set ${ttl}`]}), ACROSS),
  ),
};
