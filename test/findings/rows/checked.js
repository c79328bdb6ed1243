// `check` on the saved state of a healthy cluster, with one thing changed.
import {admitsAll, dockerHost} from '../../containers/host.js';
import {saved} from '../../kernel/router.js';
import {recorded, swap, without} from '../../kernel/saved-state.js';
import {checked, varied} from '../twins.js';

const edited = (told, edits) => varied(told, [edits, {}], chosen => checked(recorded('iptables', chosen)));

export const ROWS = {
  'bridge-netfilter-off': edited('shown fault on node1', {
    'node1/sysctl.txt': swap('call-iptables = 1', 'call-iptables = 0'),
  }),

  'conntrack-full': varied('shown fault on node2', [8100, 810], count =>
    checked(
      recorded('iptables', {
        'node2/sysctl.txt': text =>
          `${without('nf_conntrack_(max|count)')(text)}net.netfilter.nf_conntrack_max = 8192\nnet.netfilter.nf_conntrack_count = ${count}\n`,
      }),
    ),
  ),

  drift: edited('shown fault on node1', {'node1/iptables-save.txt': without('-A KUBE-SERVICES -d 10.96.0.47/')}),

  'firewall-bypassed': varied('shown note on dock1', [{}, {'iptables-save.txt': admitsAll}], edits =>
    checked(dockerHost(edits)),
  ),

  'mtu-too-large': edited('shown fault on node1', {'node1/ip-addr.txt': swap(/mtu 1440/g, 'mtu 1500')}),

  'two-backends': varied('likely fault on node2', [['FORWARD -p udp --dport 69 -j DROP'], []], filter =>
    checked(recorded('iptables', {'node2/iptables-legacy-save.txt': saved({filter}, '')})),
  ),

  'unenforced-source-ranges': edited('shown fault on node1', {
    'node1/iptables-save.txt': swap(/(-A KUBE-FW-\S+) -s \S+/, '$1'),
  }),
};
