import assert from 'node:assert/strict';
import {test} from 'node:test';
import {diff, trace} from '../../src/index.ts';
import {compared, edited, GATEWAY, outline, saved} from './states.js';

const without = word => [new RegExp(`^.*${word}.*\\n`, 'gm'), ''];
const first = rule => ['[5:300]', `[0:0] ${rule}\n[5:300]`];

for (const [name, swap, expected] of [
  ['a port that is shut', without('--dport 22'), /^broken - -A INPUT .* 22 -j ACCEPT$/],
  ['a server that has stopped', without('0.0.0.0:22'), /^broken - tcp LISTEN .*:22 /],
  ['answers that are not let back', without('FORWARD -m conntrack'), /^broken - -A FORWARD -m conntrack/],
  ['a published port that is gone', without('DNAT'), /^broken - -A PREROUTING .* DNAT/],
  ['a filter behind the translation', without('192.168.1.20/32'), /^broken - -A ADMIT-K7Q2 -d 192.168.1.20/],
  ['a masquerade that is gone', without('MASQUERADE'), /^broken - .* MASQUERADE$/],
  ['forwarding that is off', ['ip_forward = 1', 'ip_forward = 0'], /^broken \+ net.ipv4.ip_forward = 0$/],
  ['one client that is barred', first('-A INPUT -s 198.51.100.77/32 -j DROP'), /^broken \+ .*198.51.100.77/],
  ['another server', ['192.168.1.20:80', '192.168.1.21:80'], /^server - .* 192.168.1.20:80$/],
  ['another source', ['MASQUERADE', 'SNAT --to-source 203.0.113.3'], /^source - .* MASQUERADE$/],
  ['another gateway', ['via 192.168.1.9', 'via 192.168.1.8'], /^path - 10.9.0.0\/16 via 192.168.1.9/],
  [
    'a drop that rests on unseen state',
    first('-A INPUT -m recent --rcheck --name bad -j DROP'),
    /^may-break \+ .*recent/,
  ],
]) {
  test(`${name} is one difference, with its line`, async () => {
    const found = outline(await compared(GATEWAY, edited(GATEWAY, swap)));
    assert.equal(found.length, 1, found.join('\n'));
    assert.match(found[0], expected);
  });
}

test('the reverse of a break is something that now works', async () => {
  const {differences} = await compared(edited(GATEWAY, without('--dport 22')), GATEWAY);
  assert.deepEqual(
    differences.map(({kind, certainty, after}) => [kind, certainty, after.target]),
    [['opened', 'shown', '203.0.113.2:22']],
  );
});

test('counters, made-up names, free ports and an order that does not matter are nothing', async () => {
  const swapped = [/^(.*1\.20\/32.*\n)(.*1\.21\/32.*\n)/gm, '$2$1'];
  const after = edited(
    GATEWAY,
    [/\[\d+:\d+]/g, '[9:999]'],
    ['K7Q2', 'ZZ4X'],
    ['41234', '45555'],
    ['= 12', '= 99'],
    swapped,
  );
  const {differences, otherLines, unknown, probed} = await compared(GATEWAY, after);
  assert.deepEqual([differences, otherLines, unknown], [[], [], []]);
  assert.ok(probed.connections > 50);
});

test('an order that matters is a difference', async () => {
  const [drop, accept] = ['[0:0] -A INPUT -i wan -j DROP\n', /^.*--dport 22.*\n/gm];
  const found = await compared(edited(GATEWAY, [accept, `$&${drop}`]), edited(GATEWAY, [accept, `${drop}$&`]));
  assert.deepEqual(
    found.differences.map(({kind, after}) => [kind, after.results[0].finding.evidence[0].line]),
    [['broken', 9]],
  );
});

test('a changed line that does nothing to any probe is still listed', async () => {
  const {differences, otherLines} = await compared(GATEWAY, edited(GATEWAY, first('-A INPUT -i lo -p udp -j ACCEPT')));
  assert.deepEqual([differences, otherLines.map(({text}) => text)], [[], ['-A INPUT -i lo -p udp -j ACCEPT']]);
});

test('rules for different clients may change places', async () => {
  const [one, another] = [7, 8].map(host => first(`-A INPUT -s 198.51.100.${host}/32 -j DROP`));
  const {differences, otherLines} = await compared(edited(GATEWAY, one, another), edited(GATEWAY, another, one));
  assert.deepEqual([differences, otherLines], [[], []]);
});

test('a setting that no probe depends on is not said to be harmless', async () => {
  const limited = most => edited(GATEWAY, ['net.netfilter', `net.netfilter.nf_conntrack_max = ${most}\nnet.netfilter`]);
  const {unknown} = await compared(limited(65536), limited(4));
  assert.deepEqual(
    unknown.map(({what, nodes}) => [what, nodes]),
    [['the effect of net.netfilter.nf_conntrack_max', ['gw']]],
  );
});

test('of routes that are JSON on one line, the changed one is quoted', async () => {
  const routed = gateway => ({
    ...GATEWAY,
    'gw/ip-route.txt': JSON.stringify([
      {dst: 'default', gateway: '203.0.113.1', dev: 'wan', flags: []},
      {dst: '10.9.0.0/16', gateway, dev: 'lan', flags: []},
      {dst: '203.0.113.0/24', dev: 'wan', protocol: 'kernel', scope: 'link', flags: []},
      {dst: '192.168.1.0/24', dev: 'lan', protocol: 'kernel', scope: 'link', flags: []},
    ]),
  });
  const found = await compared(routed('192.168.1.9'), routed('192.168.1.8'));
  assert.deepEqual(outline(found), ['path - 10.9.0.0/16 via 192.168.1.9 dev lan']);
});

for (const file of Object.keys(GATEWAY)) {
  test(`${file} on one side only is unknown, and no difference`, async () => {
    const less = {...GATEWAY, [file]: null};
    for (const [before, after, side] of [
      [GATEWAY, less, /only the first/],
      [less, GATEWAY, /only the second/],
    ]) {
      const {differences, unknown} = await compared(before, after);
      assert.deepEqual(differences, []);
      assert.match(unknown[0].why, side);
    }
  });
}

test('rules alone are enough', async () => {
  const rules = {'gw/iptables-save.txt': GATEWAY['gw/iptables-save.txt']};
  const found = await compared(rules, edited(rules, without('--dport 22')));
  assert.match(outline(found).join('\n'), /^broken - .* 22 -j ACCEPT$/);
  assert.deepEqual(
    found.unknown.map(({what}) => what),
    ['routes, addresses and devices, settings'],
  );
});

test('rules that moved into a dump which the first side lacks are not taken to be gone', async () => {
  const nft = `table ip egress {
	chain out {
		type nat hook postrouting priority srcnat; policy accept;
		ip saddr 192.168.1.0/24 oifname "wan" masquerade
	}
}
`;
  const {differences, unknown} = await compared(GATEWAY, {
    ...edited(GATEWAY, without('MASQUERADE')),
    'gw/nft.txt': nft,
  });
  assert.deepEqual(differences, []);
  assert.match(unknown[0].what, /^rules \(nftables egress\)/);
});

for (const change of ['nft flush ruleset', 'nft delete table ip egress']) {
  test(`what \`${change}\` removes is gone, and not a dump that is missing`, async () => {
    const nft = `table ip egress {
	chain out {
		type nat hook postrouting priority srcnat; policy accept;
		oifname "wan" masquerade
	}
}
`;
    const state = saved({...GATEWAY, 'gw/iptables-save.txt': null, 'gw/nft.txt': nft});
    assert.equal(outline(await diff([state], {changes: [change]}))[0], 'broken - oifname "wan" masquerade');
  });
}

test('a change to a setting that no dump shows is compared with what is assumed, and says so', async () => {
  const state = saved(edited(GATEWAY, without('ip_forward')));
  const {differences, unknown} = await diff([state], {changes: ['sysctl -w net.ipv4.ip_forward=0']});
  assert.deepEqual([differences[0].kind, differences[0].after.results[0].finding.code], ['broken', 'forwarding-off']);
  assert.match(unknown[0].what, /^the former value of settings \(net.ipv4.ip_forward/);
});

test('a masquerade that is gone is blamed before the other changed lines on the way', async () => {
  const found = await compared(GATEWAY, edited(GATEWAY, without('MASQUERADE'), ['-i lan -j', '! -i wan -j']));
  assert.match(outline(found)[0], /^broken - .* MASQUERADE$/);
});

test('what a table stops that only the second side has a dump of is told, though not as a difference', async () => {
  const nft = `table inet guard {
	chain in {
		type filter hook input priority filter; policy accept;
		tcp dport 22 drop
	}
}
`;
  const {differences, unknown} = await compared(GATEWAY, {...GATEWAY, 'gw/nft.txt': nft});
  assert.deepEqual(differences, []);
  assert.match(unknown[1].what, /that the second side stops, such as tcp from .* to 203.0.113.2:22$/);
});

test('the example is a client that passes through the router', async () => {
  const open = edited(GATEWAY, [':FORWARD DROP', ':FORWARD ACCEPT']);
  const {differences} = await compared(open, edited(open, ['ip_forward = 1', 'ip_forward = 0']));
  const {interface: entrance, results} = differences[0].before;
  assert.notEqual(entrance, results[0].interface);
});

test('a packet for a container whose bridge is down leaves by the default route, and does not reach it', async () => {
  const state = saved({
    ...edited(GATEWAY, [/\blan\b/g, 'docker0']),
    'gw/ip-route.txt': edited(GATEWAY, [/\blan\b/g, 'docker0'], without('10.9.0.0'))['gw/ip-route.txt'],
  });
  const outcome = async changes =>
    (await trace([state], {from: 'gw', to: '192.168.1.20:80', changes})).branches[0].outcome;
  assert.deepEqual([await outcome(), await outcome(['ip link set docker0 down'])], ['delivered', 'left']);
});
