// Reads what `ofproto/trace` prints. It shares no code with the product.

function items(text) {
  const found = [''];
  let depth = 0;
  for (const char of text) {
    depth += '({'.includes(char) - ')}'.includes(char);
    if (char === ',' && depth === 0) found.push('');
    else found[found.length - 1] += char;
  }
  return found.filter(Boolean);
}

const call = text => /^(\w+)(?:\((.*)\))?$/.exec(text)?.slice(1) ?? [text];
const pairs = text => items(text).map(item => item.split(/=(.*)/));

export function number(text) {
  if (/^(\w\w:){5}\w\w$/.test(text)) return BigInt(`0x${text.replaceAll(':', '')}`);
  if (!/[.:]/.test(text)) return BigInt(text);
  if (!text.includes(':')) return text.split('.').reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
  const [left, right = []] = new URL(`http://[${text}]`).hostname
    .slice(1, -1)
    .split('::')
    .map(half => half.split(':').filter(Boolean));
  const words = [...left, ...Array(8 - left.length - right.length).fill('0'), ...right];
  return BigInt(`0x${words.map(word => word.padStart(4, '0')).join('')}`);
}

const PROTOCOLS = {ip: [0x800], tcp: [0x800, 6], udp: [0x800, 17], sctp: [0x800, 132], icmp: [0x800, 1], arp: [0x806]};
for (const [name, protocol] of Object.entries({ipv6: 0, tcp6: 6, udp6: 17, sctp6: 132, icmp6: 58}))
  PROTOCOLS[name] = [0x86dd, protocol];
const FLAGS = {
  ct_state: ['new', 'est', 'rel', 'rpl', 'inv', 'trk', 'snat', 'dnat'],
  tcp_flags: ['fin', 'syn', 'rst', 'psh', 'ack', 'urg', 'ece', 'cwr'],
};

/** The fields of a packet in Open vSwitch's notation. */
export function fieldsOf(text) {
  const fields = {};
  for (const [name, value] of pairs(text)) {
    if (PROTOCOLS[name]) [fields.dl_type, fields.nw_proto] = [...PROTOCOLS[name], 0].map(BigInt);
    else if (FLAGS[name] && /^\D/.test(value))
      fields[name] = BigInt(value.split('|').reduce((sum, flag) => sum | (1 << FLAGS[name].indexOf(flag)), 0));
    else if (name === 'dl_vlan') fields.vlan_tci = 0x1000n | BigInt(value);
    else if (name === 'dl_vlan_pcp') fields.vlan_tci |= BigInt(value) << 13n;
    else if (name === 'dl_vlan1') fields.vlan_tci1 = 0x1000n | BigInt(value);
    else if (name === 'dl_vlan_pcp1') fields.vlan_tci1 |= BigInt(value) << 13n;
    else if (/^[\da-fx:.]+$/.test(value ?? '')) fields[name] = number(value);
  }
  return fields;
}

const SET_FIELDS = {
  eth: {src: 'dl_src', dst: 'dl_dst'},
  ipv4: {src: 'nw_src', dst: 'nw_dst', ttl: 'nw_ttl', tos: 'tos'},
  ipv6: {src: 'ipv6_src', dst: 'ipv6_dst', hlimit: 'nw_ttl', tclass: 'tos', label: 'ipv6_label'},
  arp: {sip: 'arp_spa', tip: 'arp_tpa', op: 'arp_op', sha: 'arp_sha', tha: 'arp_tha'},
  nd: {target: 'nd_target', sll: 'nd_sll', tll: 'nd_tll'},
  ...Object.fromEntries(['tcp', 'udp', 'sctp'].map(name => [name, {src: 'tp_src', dst: 'tp_dst'}])),
  ...Object.fromEntries(['icmp', 'icmpv6'].map(name => [name, {type: 'icmp_type', code: 'icmp_code'}])),
};

function setField(fields, name, text) {
  const [value, mask = -1n] = text.split('/').map(number);
  if (name === 'tos') {
    const tos = (((fields.nw_tos ?? 0n) | (fields.nw_ecn ?? 0n)) & ~mask) | value;
    Object.assign(fields, {nw_tos: tos & 0xfcn, nw_ecn: tos & 3n});
  } else fields[name] = ((fields[name] ?? 0n) & ~mask) | value;
}

/** Plays the datapath's actions, and lists those that send the packet somewhere. */
function play(actions, start, effects) {
  const fields = {...start};
  for (const action of items(actions)) {
    const [name, inner = ''] = call(action);
    if (/^\d+$/.test(name)) effects.push({kind: 'output', port: Number(name), fields: {...fields}});
    else if (name === 'clone') play(inner, fields, effects);
    else if (name === 'sample') play(/actions\((.*)\)$/.exec(inner)[1], fields, effects);
    else if (name === 'recirc') effects.push({kind: 'recirc', id: Number(inner)});
    else if (name === 'ct') effects.push({kind: 'ct', options: items(inner), fields: {...fields}});
    else if (name === 'pop_vlan') Object.assign(fields, {vlan_tci: fields.vlan_tci1, vlan_tci1: 0n});
    else if (name === 'push_vlan') {
      const {vid, pcp} = Object.fromEntries(pairs(inner));
      Object.assign(fields, {vlan_tci: 0x1000n | BigInt(vid) | (BigInt(pcp) << 13n), vlan_tci1: fields.vlan_tci});
    } else if (name === 'userspace') {
      // Reason 2 is an expired TTL, which the interpreter tells as a drop.
      if (!inner.includes('reason=2,')) effects.push({kind: 'controller', fields: {...fields}});
    } else if (name === 'set') {
      const [header, values] = call(inner);
      if (header === 'skb_mark') setField(fields, 'pkt_mark', values);
      else if (header === 'tunnel') {
        fields.tun_id = BigInt(/tun_id=(\w+)/.exec(values)?.[1] ?? 0);
        fields.tun_metadata0 = BigInt(/len=4,(\w+)}/.exec(values)?.[1] ?? 0);
        fields.tun_dst = number(/\bdst=([\d.]+)/.exec(values)[1]);
      } else if (header !== 'skb_priority')
        for (const [key, value] of pairs(values)) setField(fields, SET_FIELDS[header][key], value);
    } else if (!['drop', 'ct_clear', 'meter'].includes(name))
      throw new Error(`the datapath action ${action} is not known`);
  }
  return effects;
}

/** Behind a patch port, a miss is shown as the hidden flow that drops. */
const STEP =
  /^ *(?:(\d+)\. (?:No match|reg0=0x2, priority 0$|(?:.*, )?priority (\d+)(?:, cookie (\w+))?$)|bucket (\d+)$)/gm;

/** The passes that the datapath would really make, each with its packet, lookups, buckets and effects. */
export function readTrace(text) {
  const asked = new Set([0]);
  return text.split(/^(?=Flow: )/m).flatMap(section => {
    const fields = fieldsOf(/^Flow: (.*)/.exec(section)[1]);
    if (!asked.has(Number(fields.recirc_id ?? 0))) return [];
    const effects = play(/^Datapath actions: (.*)/m.exec(section)[1], fields, []);
    for (const {kind, id} of effects) if (kind === 'recirc') asked.add(id);
    const steps = [...section.matchAll(STEP)].map(([, table, priority, cookie = 0, bucket]) =>
      bucket
        ? {bucket: Number(bucket)}
        : {table: Number(table), priority: priority && Number(priority), cookie: BigInt(cookie)},
    );
    const chosen = [...section.matchAll(/group:(\d+)\n(?: *-> bucket .*\n)* *-> using bucket (\d+)/g)].map(
      ([, group, id]) => ({group: Number(group), id: Number(id)}),
    );
    return {fields, steps, chosen, effects: effects.filter(({kind}) => kind !== 'recirc')};
  });
}
