import {diceOf} from '../differential/dice.js';

const TABLES = [0, 1, 2, 5, 9, 30, 200];
const portsOf = (side, other) => [
  {name: `${side}1`, number: 1},
  {name: `veth-${side}.2`, number: 2},
  {name: `3${side}-with-a-long-name`, number: 3},
  {name: `${side}-patch-to-the-other`, number: 4, peer: `${other}-patch-to-the-other`},
];
export const PLAN = [
  {
    name: 'br0',
    ports: [...portsOf('a', 'b'), {name: 'tun0', number: 5, isTunnel: true}],
    tables: {1: 'Classifier', 5: 'EgressRule', 30: 'Output'},
  },
  {name: 'br1', ports: portsOf('b', 'a')},
];

const MACS = ['0a:58:00:00:00:01', '0a:58:00:00:00:02', '52:54:00:12:00:15', 'ff:ff:ff:ff:ff:ff'];
const IPV4 = ['10.0.0.1', '10.0.0.2', '10.0.1.1', '192.168.7.9'];
const IPV6 = ['fd00::1', 'fd00::2', 'fd00:1::1', '2001:db8::ffff:9'];
const PORTS = [53, 80, 8080, 8081];
const STATES = ['trk,new', 'trk,est', 'trk,est,rpl', 'trk,inv', 'trk,rel,dnat'];
const PROTOCOLS = ['tcp', 'tcp', 'udp', 'icmp', 'tcp6', 'udp6', 'icmp6', 'arp'];
const REGISTERS = [
  ...['reg0[0..1]', 'reg1[0..1]', 'reg3[0..1]', 'reg8[16..17]', 'reg9[0..1]', 'metadata[0..1]'],
  ...[
    'xreg0[32..33]',
    'xreg0[0..1]',
    'xxreg0[96..97]',
    'xxreg0[0..1]',
    'xreg4[48..49]',
    'xxreg2[64..65]',
    'xreg0[31..32]',
  ],
];

const isIp = protocol => protocol !== '' && protocol !== 'arp';
const is6 = protocol => protocol.endsWith('6');
const hasPorts = protocol => /^(tcp|udp)/.test(protocol);

/**
 * Random flows and groups for the bridges of PLAN, and probes. `level` 1 has what every version of OpenFlow can print, and
 * 2 the rest. Each set has one theme, as some do not go together.
 */
export function randomSet(seed, probeCount) {
  const {below, pick, percent, times, some} = diceOf(seed);
  const level = [2, 1, 2, 1, 2][seed % 5];
  const theme = ['ct', 'vlan', 'loops', 'ct', 'normal', 'length'][seed % 6];
  const address = protocol => pick(is6(protocol) ? IPV6 : IPV4);
  const ipField = protocol => `${is6(protocol) ? 'ipv6' : 'nw'}_${pick(['src', 'dst'])}`;
  const portField = protocol => `${protocol.slice(0, 3)}_${pick(['src', 'dst'])}`;
  const choose = options => pick(options.filter(Boolean))();

  function condition(protocol) {
    return choose([
      () => `in_port=${pick([1, 2, 3, 4, 5, 'LOCAL'])}`,
      () => `dl_${pick(['src', 'dst'])}=${pick(MACS)}${pick(['', '/01:00:00:00:00:00', '/ff:ff:00:00:00:00'])}`,
      () => `${pick(['reg0', 'reg1', 'reg3', 'reg9', 'metadata'])}=${below(4)}${pick(['', '/1', '/2', '/3'])}`,
      () => pick(['reg8=0x20000/0x20000', 'reg8=0/0x10000', 'reg1=0x80000000/0x80000000', 'reg0=0/1']),
      () => pick(['tun_id=0', 'tun_id=1/1', 'tun_metadata0=1/1', 'tun_metadata0=0/2', 'pkt_mark=1/1', 'pkt_mark=0']),
      level === 2 && (() => `actset_output=${pick([1, 2, 'UNSET'])}`),
      theme === 'ct' &&
        (() => `ct_state=${pick(['+trk', '-trk', '+new+trk', '-new+est', '+rpl', '-inv+trk', '+dnat', '-rel-inv'])}`),
      theme === 'ct' &&
        (() => pick(['ct_zone=1', 'ct_zone=0', 'ct_mark=1/1', 'ct_mark=0', 'ct_label=0/2', 'ct_label=2/2'])),
      theme === 'vlan' &&
        (() => pick(['vlan_tci=0', 'vlan_tci=0x1000/0x1000', 'dl_vlan=7', 'dl_vlan=8', 'dl_vlan_pcp=3'])),
      isIp(protocol) &&
        (() =>
          `${ipField(protocol)}=${address(protocol)}${pick(['', '/24', '/16', is6(protocol) ? '/ffff::f' : '/255.0.0.255'])}`),
      isIp(protocol) &&
        (() =>
          pick(['nw_ttl=64', 'nw_ttl=1', 'nw_tos=16', 'nw_ecn=1', 'nw_frag=no', 'nw_frag=yes', 'nw_frag=not_later'])),
      hasPorts(protocol) && (() => `tp_${pick(['src', 'dst'])}=${pick(PORTS)}${pick(['', '/0xfff0'])}`),
      protocol.startsWith('tcp') && (() => `tcp_flags=${pick(['+syn', '+syn-ack', '-rst', 'ack'])}`),
      protocol.startsWith('icmp') && (() => pick(['icmp_type=8', 'icmp_type=128', 'icmp_code=0'])),
      protocol === 'arp' && (() => pick(['arp_op=1', `arp_tpa=${pick(IPV4)}`, `arp_spa=${pick(IPV4)}/24`])),
    ]);
  }

  function match(protocol) {
    const conditions = new Map(
      times(0, 2, () => condition(protocol)).map(text => [text.replace(/=.*/, '').replace(/.*vlan.*/, 'vlan'), text]),
    );
    return [protocol, ...conditions.values()].filter(Boolean).join();
  }

  /** Two bits of a field that the protocol has. */
  const bitsOf = protocol =>
    choose([
      ...Array(3).fill(() => pick(REGISTERS)),
      () => pick(['eth_src[0..1]', 'eth_dst[8..9]', 'tun_id[0..1]', 'pkt_mark[0..1]', 'tun_metadata0[0..1]']),
      isIp(protocol) && (() => `${ipField(protocol)}[0..1]`),
      hasPorts(protocol) && (() => `${portField(protocol)}[4..5]`),
    ]);

  const change = protocol =>
    choose([
      () => `mod_dl_${pick(['src', 'dst'])}:${pick(MACS)}`,
      isIp(protocol) && (() => 'dec_ttl'),
      isIp(protocol) && (() => `set_field:${address(protocol)}->${ipField(protocol)}`),
      isIp(protocol) && (() => pick(['mod_nw_tos:16', 'mod_nw_ttl:2', 'mod_nw_ecn:1'])),
      hasPorts(protocol) && (() => `set_field:${pick(PORTS)}->${portField(protocol)}`),
      protocol === 'arp' && (() => pick(['move:arp_spa->arp_tpa', 'load:2->arp_op', 'move:eth_src->arp_sha'])),
      ...Array(3).fill(() => `load:${below(4)}->${level === 2 ? bitsOf(protocol) : pick(REGISTERS)}`),
      () => `move:${bitsOf(protocol)}->${bitsOf(protocol)}`,
      () =>
        pick([`set_tunnel:${below(3)}`, 'move:xxreg0->xxreg2', 'move:eth_dst->eth_src', `set_field:${below(4)}->reg0`]),
      theme === 'vlan' && level === 2 && (() => pick(['mod_vlan_vid:7', 'mod_vlan_vid:8', 'mod_vlan_pcp:3'])),
    ]);

  const later = table => TABLES.filter(each => each > table);
  const next = table => (theme === 'loops' && percent(12) ? pick(TABLES) : pick(later(table).slice(0, 3)));

  function conntrack(protocol, table) {
    const zone = pick(['', 'zone=1', 'zone=64000', 'zone=NXM_NX_REG0[0..15]']);
    const exec = pick(['', 'exec(load:1->ct_mark[0])', 'exec(set_field:6->ct_mark,move:reg1[0..1]->ct_label[0..1])']);
    const resume = later(table).length > 0 && percent(75) ? `table=${next(table)}` : '';
    const options = list => `ct(${list.filter(Boolean)})`;
    if (percent(50)) return options([resume, zone, pick(['', 'nat'])]);
    if (percent(50)) return options(['commit', pick(['', 'force']), resume, zone, pick(['', 'nat(src)']), exec]);
    const ports = hasPorts(protocol) ? pick(['', ':8080', ':80-90']) : '';
    const [low, high] = (is6(protocol) ? IPV6 : IPV4).map(each => (is6(protocol) && ports ? `[${each}]` : each));
    // A trace does not show NAT to the actions after it, as the datapath does: connections.test.js has those.
    return `clone(${options(['commit', resume, zone, `nat(${pick(['src', 'dst'])}=${pick([low, `${low}-${high}`])}${ports})`, exec])})`;
  }

  function action(protocol, table, hasPatch, depth = 0) {
    const goesOn = later(table).length > 0;
    const output = () => `output:${pick([1, 2, 3, 5, 7, 'LOCAL', ...(hasPatch ? [4, 4, 'IN_PORT'] : [])])}`;
    return choose([
      ...Array(7).fill(() => change(protocol)),
      ...Array(2).fill(output),
      ...Array(3).fill(goesOn && (() => `resubmit(${percent(10) ? 2 : ''},${next(table)})`)),
      () => `push:${bitsOf(protocol)}`,
      () => `pop:${bitsOf(protocol)}`,
      table < 9 && (() => `group:${1 + below(4)}`),
      depth < 2 && (() => `clone(${times(1, 3, () => action(protocol, table, hasPatch, depth + 1))})`),
      () =>
        pick([
          'controller(userdata=01.02)',
          'note:01',
          'set_queue:1',
          'load:2->in_port',
          'load:0->in_port',
          'output:reg0[0..1]',
        ]),
      // Open vSwitch 3.1 repeats an `exit` behind a patch port in the next recirculation.
      theme !== 'ct' && percent(15) && (() => 'exit'),
      ...Array(3).fill(theme === 'ct' && isIp(protocol) && (() => conntrack(protocol, table))),
      theme === 'ct' && percent(30) && (() => 'ct_clear'),
      theme === 'vlan' && level === 2 && (() => 'push_vlan:0x8100,set_field:4103->vlan_vid,pop_vlan'),
      theme === 'normal' && hasPatch && (() => pick(['NORMAL', 'FLOOD', 'ALL'])),
      theme === 'length' &&
        (() =>
          `clone(check_pkt_larger(${pick([142, 154, 162, 174])})->reg0[${below(2)}],output:reg0[0..1],${change(protocol)}${goesOn ? `,resubmit(,${next(table)})` : ''})`),
      theme === 'loops' && percent(10) && (() => pick(['resubmit:3', 'output:TABLE'])),
    ]);
  }

  function instructions(protocol, table, hasPatch) {
    const list = times(0, 4, () => action(protocol, table, hasPatch));
    if (theme === 'ct' && isIp(protocol) && percent(50)) list.push(conntrack(protocol, table));
    if (level === 2 && percent(5)) list.unshift('meter:1');
    if (level === 2 && percent(5)) list.push('clear_actions');
    // Open vSwitch 3.1 fails an assertion if it recirculates with an action set.
    if (level === 2 && theme !== 'ct' && theme !== 'length' && percent(15))
      list.push(
        `write_actions(${[pick(['output:1', 'output:2', 'group:1', 'set_queue:1']), ...times(0, 2, () => change(protocol))]})`,
      );
    if (level === 2 && percent(8)) list.push(`write_metadata:${below(4)}/${pick([1, 3])}`);
    if (later(table).length > 0 && percent(65)) list.push(`goto_table:${pick(later(table).slice(0, 2))}`);
    return list.join() || 'drop';
  }

  let cookie = 0;
  function flowsOf(table, hasPatch) {
    // OpenFlow leaves open which of two flows of one priority wins, so only a conjunction's flows share one.
    const priorities = some([1, 2, 10, 50, 100, 101, 200, 1000, 32768, 40000, 65535], 9);
    if (percent(85)) priorities.push(0);
    return priorities.flatMap(priority => {
      const protocol =
        priority === 0 && percent(80)
          ? theme === 'ct'
            ? pick(['', 'ip'])
            : ''
          : pick([...PROTOCOLS, 'ip', 'ip', 'ip', 'ipv6', '', '', '']);
      const flow = (conditions, actions) =>
        `cookie=${++cookie},table=${table},priority=${priority},${conditions} actions=${actions}`;
      const acting = conditions => flow(conditions, instructions(protocol, table, hasPatch));
      if (priority === 0) return acting(protocol);
      if (theme === 'vlan' && percent(30)) {
        const [tag, retag] = pick([
          ['vlan_tci=0', 'mod_vlan_vid:7'],
          ['dl_vlan=7', 'mod_vlan_vid:8'],
          ['dl_vlan=8', 'strip_vlan'],
          ['dl_vlan=7', 'mod_vlan_pcp:3'],
        ]);
        return flow(tag, `${retag},output:2${later(table).length > 0 ? `,resubmit(,${next(table)})` : ''}`);
      }
      if (percent(80)) return acting(match(protocol));
      const count = 2 + below(2);
      const clauses = times(count, count + 3, at =>
        flow(match(protocol), `conjunction(${priority},${1 + (at % count)}/${count})`),
      );
      return [...clauses, acting(`conj_id=${priority},${percent(80) ? protocol : match(protocol)}`)];
    });
  }

  function group(id) {
    const type = ['all', 'select', pick(['select', 'indirect']), 'ff'][id - 1];
    const method = type === 'select' ? pick(['', ',selection_method=hash', ',selection_method=dp_hash']) : '';
    const buckets = times(type === 'indirect' ? 1 : below(5) && 1, type === 'indirect' ? 1 : 3, () => {
      const own = {select: `weight:${pick([0, 1, 100])},`, ff: `watch_port:${pick([1, 2, 7])},`}[type] ?? '';
      const onward = () => pick(['output:1', 'output:2', 'resubmit(,9)', 'resubmit(,30)', 'controller']);
      const actions = [
        ...times(0, 1, onward),
        ...times(0, 2, () => change('')),
        ...times(percent(90) ? 1 : 0, 1, onward),
      ];
      return `,bucket=${own}actions=${actions.join() || 'drop'}`;
    });
    return `group_id=${id},type=${type}${method}${buckets.join('')}`;
  }

  function probe() {
    const protocol = pick(theme === 'length' ? ['tcp', 'udp', 'tcp6', 'udp6'] : PROTOCOLS);
    const port = pick([1, 2, 3, 5, 0xfffe]);
    const ip = is6(protocol) ? 'ipv6' : 'nw';
    const flow = [
      `${protocol},dl_src=${pick(MACS.slice(0, 3))},dl_dst=${pick(MACS)},dp_hash=${1 + below(64)}`,
      isIp(protocol) &&
        `${ip}_src=${address(protocol)},${ip}_dst=${address(protocol)},nw_ttl=${pick([64, 64, 64, 2, 1])},nw_tos=${pick([0, 16])}`,
      hasPorts(protocol) && `${protocol.slice(0, 3)}_src=${pick(PORTS)},${protocol.slice(0, 3)}_dst=${pick(PORTS)}`,
      protocol.startsWith('tcp') && `tcp_flags=${pick([2, 16, 18])}`,
      protocol.startsWith('icmp') && `${is6(protocol) ? 'icmpv6_type=128' : 'icmp_type=8'}`,
      protocol === 'arp' && `arp_op=${1 + below(2)},arp_spa=${pick(IPV4)},arp_tpa=${pick(IPV4)}`,
      theme === 'vlan' && percent(50) && `vlan_tci=${pick([0x1007, 0x7008])}`,
      port === 5 && `tun_id=${below(3)},tun_dst=192.0.2.200,tun_metadata0=${below(4)}`,
    ];
    const payload = theme === 'length' ? 100 + below(2) : undefined;
    return {bridge: 'br0', port, flow: flow.filter(Boolean).join(), state: pick(STATES), payload};
  }

  const contents = PLAN.map((_, at) => ({
    groups: [1, 2, 3, 4].map(group),
    flows: TABLES.flatMap(table => flowsOf(table, at === 0 || (theme === 'loops' && percent(20)))),
  }));
  return {level, contents, probes: times(probeCount, probeCount, probe)};
}
