// `explain` on recordings of real kernels: the port of the faulty connection, then that of the healthy one.
import {beside} from '../twins.js';

const fault = name => `test/fixtures/faults/${name}`;

export const ROWS = {
  'asymmetric-route': beside('shown fault on node1', fault('asymmetric-route'), 40001, 40002),
  'bad-checksum': beside('likely fault on node2', fault('bad-checksum'), 49020, 41030),
  'dns-twin-lost': beside('likely fault on node1', fault('dns-twin-lost'), 40001, 40002),
  'forwarding-off': beside('shown fault on node2', fault('forwarding-off'), 48162, 53096),
  'fragmentation-needed': beside('shown note', fault('fragmentation-needed'), 40001, 40002),
  'hairpin-off': beside('likely fault on node1', fault('hairpin-off'), 52248, 58348),
  'invalid-reset': beside('likely fault on node1', fault('invalid-reset-dnat'), 40001, 40002),
  'ipvs-idle-timeout': beside('shown fault on node1', fault('ipvs-idle-timeout'), 40001, 40002),
  'ipvs-port-reuse': beside('shown fault on node1', fault('ipvs-port-reuse'), 40001, 40002),
  'lost-between-nodes': beside('shown fault', fault('reply-blocked'), 47176, 48348),
  'lost-in-node': beside('likely fault on node2', fault('lost-in-node'), 40001, 40002),
  'missing-route': beside('shown fault on node1', fault('missing-route'), 55968, 58226),
  'mtu-black-hole': beside('shown fault', fault('mtu'), 47198, 47182),
  'no-masquerade': beside('likely fault on node1', fault('no-masquerade'), 40952, 50474),
  'no-neighbour': beside('shown fault on node1', fault('dead-target'), 48732, 40694),
  'pod-range-overlap': beside('shown fault on node1', fault('pod-range-overlap'), 40001, 40002),
  'port-closed': beside('shown fault on slave', 'samples/service-tour', 47914, 58712),
  'reply-not-translated': beside('shown fault on node1', fault('bridge-netfilter-off'), 51002, 42730),
  'rp-filter': beside('shown fault on worker2', fault('reverse-path'), 50278, 35622),
  'rule-drop': beside('shown fault on node2', 'samples/policy-drop', 54308, 56212),
  'shadowed-dnat': beside('likely note on node1', fault('shadowed-dnat'), 40001, 40002),
  'snat-port-refused': beside('likely fault on node1', fault('snat-port-refused'), 40002, 40001),
  'stale-conntrack': beside('shown fault on node1', fault('stale-conntrack'), 35353, 35620),
  'syn-lost': beside('likely fault on node1', fault('syn-lost'), 40001, 40002),
  'tunnel-masqueraded': beside('likely note on node1', fault('tunnel-masqueraded'), 40001, 40002),
  'unwanted-masquerade': beside('shown note on node1', fault('masqueraded-then-dropped'), 40001, 40002),
  'wrong-mac': beside('shown fault on node2', fault('stale-vtep'), 43050, 52978),
  'wrong-node-name': beside('likely fault on node1', fault('wrong-node-name'), 40001, 40002),
  'wrong-source': beside('likely fault on node1', fault('wrong-source'), 40001, 40002),
  'wrong-tunnel-endpoint': beside('shown fault on node1', fault('tunnel-endpoint-shared'), 40001, 40002),
};
