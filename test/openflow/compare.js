import {interpret} from '../../src/dataplane/ovs/openflow/interpret.ts';
import {hasLayer, ipValue, valueIn, withValues} from '../../src/dataplane/ovs/openflow/packet.ts';
import {fieldsOf, readTrace} from './oracle.js';

const HEADERS =
  `dl_src dl_dst vlan_tci vlan_tci1 nw_src nw_dst ipv6_src ipv6_dst nw_ttl nw_tos nw_ecn tp_src tp_dst icmp_type
  icmp_code arp_op arp_spa arp_tpa arp_sha arp_tha pkt_mark`.split(/\s+/);
const REGISTERS = ['metadata', ...Array.from({length: 16}, (_, at) => `reg${at}`)];
const TUNNEL = ['tun_id', 'tun_metadata0'];
const RECIRCULATIONS = 24;

const show = (names, get) => names.flatMap(name => (get(name) ? `${name}=${get(name).toString(16)}` : [])).join();
const theirs = (names, fields) => show(names, name => fields[name]);
const ours = (names, packet) => show(names, name => valueIn(packet, name));

/** Asks Open vSwitch about a probe: {bridge, port, flow, state, payload?}. With `payload`, it makes a real packet. */
export async function ask(ovs, {bridge, port, flow, state, payload}) {
  const states = Array(RECIRCULATIONS).fill(['--ct-next', state]).flat();
  const packet = payload === undefined ? [] : ['--generate', '--l7-len', String(payload)];
  const text = await ovs.appctl('ofproto/trace', bridge, `in_port=${port},${flow}`, ...packet, ...states);
  return {text, passes: readTrace(text)};
}

function frameLength({dl_type, nw_proto, vlan_tci, tcp_flags = 0n}, payload) {
  if (payload === undefined) return 0;
  const isSyn = tcp_flags & 2n;
  const transport = nw_proto === 6n ? 20 : 8;
  return 14 + (vlan_tci ? 4 : 0) + (dl_type === 0x800n ? 20 : 40) + transport + (isSyn ? 0 : payload);
}

/** What conntrack finds and what a hash picks is not in the flows, so the interpreter is given the trace's answers. */
function surroundingsOf(bridges, passes, requests) {
  const resumed = passes.slice(1);
  const groups = bridges.flatMap(bridge => [...bridge.groups.values()]).filter(({type}) => type === 'select');
  const chosen = passes.flatMap(pass => pass.chosen).filter(({group}) => groups.some(({id}) => id === group));
  return {
    bridges,
    holds: ({tests}) => {
      throw new Error(`${tests[0].text} is left open`);
    },
    draw: outcomes => {
      const id = chosen.shift()?.id;
      return outcomes.find(bucket => groups.some(group => group.buckets[id] === bucket)) ?? outcomes[0];
    },
    normal: ({bridge}, from, packet) =>
      bridge.ports.includes(from) ? bridge.ports.filter(port => port !== from).map(port => ({port, packet})) : [],
    conntrack: request => {
      const {action, packet, zone} = request;
      requests.push(request);
      if (action.table === undefined) return packet;
      const found = Object.entries(resumed.shift()?.fields ?? {}).filter(([name]) => name.startsWith('ct_'));
      const tracked = withValues(packet, {...Object.fromEntries(found), ct_zone: zone});
      const {side, addresses, ports} = action.nat ?? {};
      if (!addresses) return tracked;
      const address = {[`${hasLayer(packet, 'ipv4') ? 'nw' : 'ipv6'}_${side}`]: ipValue(addresses[0])};
      return withValues(tracked, {...address, ...(ports && {[`tp_${side}`]: ports[0]})});
    },
  };
}

function ctOptions({action: {commit, force, nat}, zone, mark, label}) {
  const hex = value => (value ? `0x${value.toString(16)}` : '0');
  const range = ([low, high] = [], format = String) =>
    low === undefined ? '' : [...new Set([low, high])].map(format).join('-');
  const addresses = range(nat?.addresses, address => (address.includes(':') && nat.ports ? `[${address}]` : address));
  const target = addresses && `=${addresses}${nat.ports ? `:${range(nat.ports)}` : ''}`;
  return [
    commit && (force ? 'force_commit' : 'commit'),
    zone && `zone=${zone}`,
    mark.mask && `mark=${hex(mark.value)}/${hex(mark.mask)}`,
    label.mask && `label=${hex(label.value)}${label.mask === 2n ** 128n - 1n ? '' : `/${hex(label.mask)}`}`,
    nat && (nat.side ? `nat(${[nat.side + target, ...nat.flags]})` : 'nat'),
  ].filter(Boolean);
}

/**
 * Takes the probe through `bridges`, and compares every lookup, the registers at each recirculation, and all that leaves.
 * `setup` has the plan and the datapath's port numbers.
 */
export function compare({plan, datapath}, bridges, probe, {passes}, {hasNoCookies} = {}) {
  const bridge = bridges.find(({name}) => name === probe.bridge);
  const fields = fieldsOf(probe.flow);
  const packet = withValues(new Map(), {...fields, frame_length: frameLength(fields, probe.payload)});
  const requests = [];
  const around = surroundingsOf(bridges, passes, requests);
  const {lookups, events} = interpret(
    {bridge, port: bridge.ports.find(({number}) => number === probe.port), packet},
    around,
  );

  const tableNumber = ({bridge: {name}, table}) =>
    Number(
      Object.entries(plan.find(each => each.name === name).tables ?? {}).find(each => each[1] === table)?.[0] ?? table,
    );
  const step = ({bucket, table, priority, cookie = 0n}) =>
    bucket === undefined
      ? `table ${table}, priority ${priority}, cookie ${hasNoCookies ? '' : cookie}`
      : `bucket ${bucket}`;
  const tunnelPort = datapath.get(plan.flatMap(({ports}) => ports).find(port => port.isTunnel)?.name);

  const expected = [
    ...passes.flatMap(pass => [`with ${theirs([...REGISTERS, ...HEADERS], pass.fields)}`, ...pass.steps.map(step)]),
    ...passes
      .flatMap(pass => pass.effects)
      .map(({kind, port, options, fields}) => {
        const where = port === tunnelPort && port ? `tunnel ${fields.tun_dst & 255n} ${theirs(TUNNEL, fields)}` : port;
        return `${kind} ${where ?? options ?? ''} ${theirs(HEADERS, fields)}`;
      })
      .sort(),
  ];
  const actual = [
    ...lookups.flatMap((lookup, at) => [
      ...(at === 0 || lookup.how === 'ct' ? [`with ${ours([...REGISTERS, ...HEADERS], lookup.packet)}`] : []),
      step({
        bucket: lookup.bucket?.group.buckets.indexOf(lookup.bucket.bucket),
        table: tableNumber(lookup),
        priority: lookup.flow?.priority,
        cookie: lookup.flow?.cookie,
      }),
    ]),
    ...events
      .flatMap(({kind, port, packet}) => {
        const headers = ours(HEADERS, packet);
        if (kind === 'controller') return `controller  ${headers}`;
        if (kind === 'ct') return `ct ${ctOptions(requests.find(request => request.packet === packet))} ${headers}`;
        if (kind !== 'output') return [];
        return `output ${port.isTunnel ? `tunnel ${port.number} ${ours(TUNNEL, packet)}` : datapath.get(port.name)} ${headers}`;
      })
      .sort(),
  ];
  const at = [...expected, undefined].findIndex((line, index) => line !== actual[index]);
  const difference =
    at < 0
      ? undefined
      : `at line ${at}, after ${expected[at - 1]}\n  Open vSwitch: ${expected[at]}\n  hopline:      ${actual[at]}`;
  return {difference, lookups, events};
}
