import assert from 'node:assert/strict';
import {test} from 'node:test';
import {findingOf} from './scene.js';
import {ACROSS, folderOf, GATE, saved} from './texts.js';

const within = chain => saved('filter', [`FORWARD -j ${chain}`, `${chain} -j DROP`]);
const nftTable = (name, rule) => [
  `table inet ${name} {`,
  '\tchain pass {',
  '\t\ttype filter hook forward priority filter; policy accept;',
  `\t\t${rule}`,
  '\t}',
  '}',
];

const OWNED = [
  ['Calico', within('cali-tw-cali0123456789a'), /NetworkPolicy/],
  ['Calico', saved('filter', ['FORWARD -m comment --comment "cali:Zx9" -j DROP']), /NetworkPolicy/],
  ['Calico', ['$ iptables-save | grep cali-tw', '-A cali-tw-cali0123456789a -d 10.7.2.2/32 -j DROP'], /NetworkPolicy/],
  ['kube-router', within('KUBE-POD-FW-ABCDEFGH'), /NetworkPolicy/],
  ['Weave Net', within('WEAVE-NPC'), /NetworkPolicy/],
  ['kube-proxy', within('KUBE-PROXY-FIREWALL'), /change the Service/],
  ['kube-proxy', nftTable('kube-proxy', 'drop'), /change the Service/],
  ['a CNI plugin', within('CNI-ISOLATION-STAGE-2'), /CNI-ADMIN/],
  ['firewalld', nftTable('firewalld', 'reject with icmpx admin-prohibited'), /firewall-cmd/],
  [
    'firewalld',
    saved('filter', ['FORWARD -j FORWARD_IN_ZONES', 'FORWARD -j REJECT --reject-with icmp-host-prohibited']),
    /firewall-cmd/,
  ],
  ['ufw', saved('filter', ['FORWARD -j ufw-before-forward'], 'FORWARD'), /with ufw/],
  ['Docker', saved('raw', ['PREROUTING -d 10.7.2.2/32 ! -i docker0 -j DROP']), /publish/],
  ['Docker', nftTable('docker-bridges', 'drop'), /publish/],
];

for (const [index, [owner, rules, way]] of OWNED.entries()) {
  test(`a drop by ${owner} (${index}) is left to it, with no command`, t => {
    const {fix} = findingOf('rule-drop', 'trace', folderOf(t, {...GATE, 'gate/rules.txt': rules}), ...ACROSS);
    assert.match(fix, new RegExp(`^These rules belong to ${owner}, [^\`]*$`));
    assert.match(fix, way);
  });
}

for (const [name, rules, chain] of [
  [
    "Docker's policy",
    saved('filter', ['FORWARD -j DOCKER-USER', 'FORWARD -j DOCKER-FORWARD'], 'FORWARD'),
    'DOCKER-USER',
  ],
  [
    "the operator's rule under DOCKER-USER",
    saved('filter', ['FORWARD -j DOCKER-USER', 'DOCKER-USER -j own-list', 'own-list -j DROP']),
    'own-list',
  ],
  [
    "the operator's rule ahead of firewalld's",
    saved('filter', ['FORWARD -j DROP', 'FORWARD -j FORWARD_IN_ZONES']),
    'FORWARD',
  ],
]) {
  test(`${name} is passed by a rule in ${chain}`, t => {
    const {fix} = findingOf('rule-drop', 'trace', folderOf(t, {...GATE, 'gate/rules.txt': rules}), ...ACROSS);
    assert.ok(fix.includes(`On gate: \`iptables-nft -I ${chain} -s 10.7.1.2 `), fix);
  });
}

test('a name that nft would read as a second command gets no command', t => {
  const rules = nftTable('"a;flush"', 'drop');
  assert.doesNotMatch(
    findingOf('rule-drop', 'trace', folderOf(t, {...GATE, 'gate/nft.txt': rules}), ...ACROSS).fix,
    /`/,
  );
});

for (const [chain, way] of [
  ['DOCKER', /leave the rule to Docker.*stops every container/],
  ['CNI-HOSTPORT-DNAT', /leave the rule to a CNI plugin/],
  ['own-ports', /by hand only if no program wrote it/],
]) {
  test(`a stale DNAT in ${chain} is removed by whoever made it`, t => {
    const forwards = [2, 3].map(n => `${chain} -p tcp -m tcp --dport 8443 -j DNAT --to-destination 10.7.1.${n}:443`);
    const rules = saved('nat', [`PREROUTING -j ${chain}`, ...forwards]);
    assert.match(findingOf('shadowed-dnat', 'check', folderOf(t, {...GATE, 'gate/rules.txt': rules})).fix, way);
  });
}

test('rules in the lesser back end are moved by their owners, not flushed', t => {
  const folder = folderOf(t, {
    'gate/iptables-nft-save.txt': saved('filter', ['FORWARD -j KUBE-FORWARD', 'FORWARD -j KUBE-SERVICES']),
    'gate/iptables-legacy-save.txt': saved('filter', ['FORWARD -j DOCKER-USER'], 'FORWARD').map(line =>
      line.replace(' (nf_tables)', ''),
    ),
  });
  assert.match(
    findingOf('two-backends', 'check', folder).fix,
    /^Make Docker and .* use iptables-nft.*Flushing .* cuts off/,
  );
});
