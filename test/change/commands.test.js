import assert from 'node:assert/strict';
import {test} from 'node:test';
import {UserError} from '../../src/base/problem.ts';
import {Proposal} from '../../src/input/change/proposal.ts';
import {traceOf} from '../../src/view/trace.ts';
import {diceOf} from '../differential/dice.js';
import {readNode} from '../dumps/model.js';
import {ADDRESSES, ROUTES} from '../kernel/router.js';
import {pairsOf} from '../rules/read.js';
import {TOOLS} from './random-commands.js';

const DUMPS = {
  addr: ADDRESSES,
  route: `$ ip route show table all\n${ROUTES}`,
  rule: '$ ip rule\n0:\tfrom all lookup local\n32766:\tfrom all lookup main\n32767:\tfrom all lookup default\n',
  sysctl: 'net.ipv4.ip_forward = 1\n',
  nft: `$ nft -a list ruleset
table inet fw { # handle 1
	set banned { # handle 2
		type ipv4_addr
		elements = { 10.0.0.6, 10.0.0.7 }
	}
	chain pass { # handle 1
		type filter hook forward priority filter; policy accept;
		ip saddr @banned drop # handle 3
		tcp dport 80 accept # handle 4
	}
}
`,
};

function changed(...changes) {
  const {cluster} = readNode(DUMPS);
  new Proposal(changes).applyTo(cluster.nodes);
  return cluster;
}

function verdictAfter(change) {
  const [{outcome, findings}] = traceOf(changed(change), {from: '10.0.0.5', to: '10.1.0.5:80'}).branches;
  const cited = findings[0]?.evidence[0];
  return cited ? `${findings[0].code} ${cited.file}:${cited.line}` : outcome;
}

const PASSES = verdictAfter('ip route flush cache');

for (const [change, verdict] of pairsOf(String.raw`
  sudo nft insert rule inet fw pass tcp dport 80 drop => rule-drop --change:1
  nft add rule inet fw pass tcp dport 80 drop => passes
  nft add rule inet fw pass index 0 drop => rule-drop --change:1
  nft replace rule inet fw pass handle 4 drop => rule-drop --change:1
  nft replace rule inet fw pass handle 4 drop && nft delete rule inet fw pass handle 4 => passes
  nft add element inet fw banned { 10.0.0.5 } => rule-drop nft:9
  nft add element inet fw banned { 10.0.0.5 }; nft flush set inet fw banned => passes
  nft 'flush chain inet fw pass; chain inet fw pass { policy drop; }' => rule-drop --change:1
  nft add table t && nft add chain t c { type filter hook forward priority -5 \; policy drop \; } => rule-drop --change:1
  nft insert rule inet fw pass drop; nft flush ruleset => passes
  n: ipset create bad hash:net; ipset add bad 10.0.0.0/24; iptables -I FORWARD -m set --match-set bad src -j DROP => rule-drop --change:1
  iptables -C FORWARD -j DROP 2>/dev/null || iptables -A FORWARD -j DROP => rule-drop --change:1
  root@n:~# ip r a blackhole 10.1.0.5 => missing-route --change:1
  ip route add prohibit default table 7 && ip rule add from 10.0.0.5 lookup 7 => missing-route --change:1
  ssh n 'sysctl -w net.ipv4.ip_forward=0' => forwarding-off --change:1`)) {
  test(`${change}: ${verdict}`, () => assert.equal(verdictAfter(change), verdict === 'passes' ? PASSES : verdict));
}

for (const [change, why] of pairsOf(`
  nft delete rule inet fw pass handle 9 => it would fail: pass has no rule with handle 9
  nft delete rule inet fw pass tcp dport 80 accept => it would fail: delete takes the rule's handle
  nft add rule fw pass drop => it would fail: there is no table ip fw; there is inet fw
  nft add rule inet fw pas drop => has no chain pas; did you mean pass?
  nft add rule inet fw pass tcp dprot 80 drop => "tcp dprot 80" is not modelled
  nft add rule inet fw pass accept counter => nothing but a comment may follow
  nft add chain inet fw c { type filter hook input priority 0 ; } => a brace has no partner
  nft add element inet fw banned { 10.0.0.0/8 } => needs \`flags interval\`
  nft -f rules.nft => nft -f is not modelled
  ip route add 10.7.0.0/16 via 10.0.0.9 encap mpls 5 => "encap" is mistyped, or not modelled
  ip route add 10.7.0.1/16 dev eth0 => the prefix is 10.7.0.0/16
  ip -6 route add default dev eth0 => no dump shows the IPv6 routes
  ip rule add lookup vpn => no dump shows a table named vpn
  ip link del eth0 => ip link del is not modelled
  ip neigh flush all => no dump shows the neighbours
  ip netns exec blue ip link set eth0 up => there is no node blue
  ip route add $NET dev eth0 => $NET has no value here
  conntrack -F => conntrack is not modelled`)) {
  test(`${change} is an error`, () => {
    const isTold = error =>
      error instanceof UserError && error.message.startsWith('--change:2: ') && error.message.includes(why);
    assert.throws(() => changed('ip route flush cache', change), isTold);
  });
}

test('a damaged command is applied or explained, and never crashes', () => {
  const dice = diceOf(1);
  const outcomes = new Set();
  for (let round = 0; round < Number(process.env.ROUNDS ?? 1500); round++) {
    const command = dice.pick(Object.values(TOOLS)).command(dice);
    const words = command
      .replace(/\be([01])/g, 'eth$1')
      .replace(/inet t (in|a)\b/, 'inet fw pass')
      .replace('inet t hosts', 'inet fw banned')
      .split(/ +/);
    words.splice(
      1 + dice.below(words.length),
      dice.below(3),
      ...dice.times(0, 1, () => dice.pick([...words, '""', '::', '{'])),
    );
    try {
      changed('ipset create hosts hash:ip', words.join(' '));
      outcomes.add('applied');
    } catch (error) {
      assert.ok(error instanceof UserError, `${words.join(' ')}\n${error.stack}`);
      outcomes.add('explained');
    }
  }
  assert.equal(outcomes.size, 2);
});
