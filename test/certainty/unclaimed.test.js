// No dump tells what a program or a switch does with a packet, so nothing that comes after one is proved.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {explain, trace} from '../../src/index.ts';
import {faultsOf} from '../agreement/cases.js';
import {enter, filesOf} from '../input/folder.js';
import {swap} from '../kernel/saved-state.js';

const OVS_SYSTEM = `90: ovs-system: <BROADCAST,MULTICAST> mtu 1500 qdisc noop state DOWN group default qlen 1000
    link/ether 02:00:00:00:09:00 brd ff:ff:ff:ff:ff:ff
    openvswitch
`;

/** Each gives the files of a node that put it on the way in of a device. `addresses` is the node's `ip addr`. */
const UNCLAIMED = {
  'an eBPF program': device => ({
    'bpftool.txt': `$ bpftool net\nxdp:\n\ntc:\n${device}(4) tcx/ingress steer prog_id 31 link_id 2\n`,
  }),
  'an XDP program': (device, addresses) => ({
    'ip-addr.txt': swap(new RegExp(`(: ${device}[@:].* mtu \\d+)`), '$1 xdpgeneric/id:31')(addresses),
  }),
  'a tc action': device => ({
    'tc.txt': `$ tc filter show dev ${device} ingress
filter protocol all pref 1 matchall chain 0
filter protocol all pref 1 matchall chain 0 handle 0x1
\taction order 1: mirred (Egress Redirect to device ifb0) stolen
`,
  }),
  'Open vSwitch': (device, addresses) => ({
    'ip-addr.txt':
      swap(new RegExp(`(: ${device}[@:].*?)(?: master \\S+)? state`), '$1 master ovs-system state')(addresses) +
      OVS_SYSTEM,
  }),
};

/** Recordings with a proved fault: the node that has it, the device that the packet comes in by, and one that it never meets. */
const PROVED = [
  ['forward-policy', 'rule-drop', 'node2', 'flannel.1', 'veth3bd44418'],
  ['forwarding-off', 'forwarding-off', 'node2', 'flannel.1', 'veth3bd44418'],
  ['stale-vtep', 'wrong-mac', 'node2', 'flannel.1', 'veth3bd44418'],
  ['reverse-path', 'rp-filter', 'worker2', 'tunl0', 'lo'],
  ['missing-route', 'missing-route', 'node1', 'veth457aacc0', 'vethc0feb847'],
  ['pod-range-overlap', 'pod-range-overlap', 'node1', 'veth-client', 'lo'],
];

function enterWith(name, node, attach, device) {
  const files = filesOf(`test/fixtures/faults/${name}`);
  const added = Object.entries(attach(device, String(files[`${node}/ip-addr.txt`])));
  enter({...files, ...Object.fromEntries(added.map(([file, text]) => [`${node}/${file}`, text]))});
}

const shownIn = faults => faults.filter(({certainty}) => certainty === 'shown').map(({code}) => code);

async function explainedFaults() {
  const {connections, warnings} = await explain(['.']);
  assert.deepEqual(warnings, []);
  return connections.flatMap(faultsOf);
}

for (const [what, attach] of Object.entries(UNCLAIMED)) {
  for (const [name, code, node, onTheWay, aside] of PROVED) {
    test(`${code} is proved with ${what} on another device, and not with it on the way`, async () => {
      enterWith(name, node, attach, aside);
      assert.deepEqual(shownIn(await explainedFaults()), [code]);
      enterWith(name, node, attach, onTheWay);
      const faults = await explainedFaults();
      assert.ok(faults.length > 0, 'the connection fails all the same');
      // That it went unanswered is seen, whatever the cause.
      assert.deepEqual(
        shownIn(faults).filter(one => one !== 'unanswered'),
        [],
      );
    });
  }

  test(`trace proves no rule-drop after ${what}`, async () => {
    const shownWith = async device => {
      enterWith('forward-policy', 'node2', attach, device);
      const {branches} = await trace(['.'], {
        from: '10.244.22.3',
        to: '10.244.78.3:8080',
        node: 'node2',
        interface: 'flannel.1',
      });
      return shownIn(branches.flatMap(faultsOf));
    };
    assert.deepEqual([await shownWith('veth3bd44418'), await shownWith('flannel.1')], [['rule-drop'], []]);
  });
}
