import assert from 'node:assert/strict';
import {parseFlow, parseGroup, REPLY_HEADER} from '../../src/dumps/ovs/openflow/lines.ts';
import {PORTS} from '../../src/model/openflow/flow.ts';

// A plan is a list of bridges: {name, ports: [{name, number, peer?, isTunnel?}], tables?: {number: name}}.

const linesOf = text => text.split('\n').map(line => line.trim());

/** A bridge for the interpreter, from the text of its dumps. */
export function bridgeOf({name = 'br0', ports = []}, flowText, groupText = '') {
  const read = (text, parse) =>
    linesOf(text).flatMap((line, at) => {
      if (line === '' || REPLY_HEADER.test(line)) return [];
      const parsed = parse(line, {file: name, line: at + 1});
      assert.equal(typeof parsed, 'object', `${line}: ${parsed}`);
      return parsed;
    });
  return {
    name,
    ports: [...ports, {name, number: PORTS.LOCAL}],
    flows: read(flowText, parseFlow),
    groups: new Map(read(groupText, parseGroup).map(group => [group.id, group])),
  };
}

/** Replaces all bridges. Returns the datapath's number for each port that has one. */
export async function build(ovs, plan) {
  const commands = linesOf(ovs.run('ovs-vsctl', ['list-br'])).flatMap(name => (name ? [['del-br', name]] : []));
  if (commands.length > 0)
    ovs.run(
      'ovs-vsctl',
      commands.splice(0).flatMap(words => ['--', ...words]),
    );
  for (const {name: bridge, ports, tables = {}} of plan) {
    commands.push(['add-br', bridge], ['set', 'bridge', bridge, 'fail_mode=secure']);
    for (const {name, number, peer, isTunnel} of ports) {
      const tunnel = ['type=geneve', 'options:key=flow', `options:remote_ip=192.0.2.${number}`];
      const type = peer ? ['type=patch', `options:peer=${peer}`] : isTunnel ? tunnel : ['type=dummy'];
      commands.push(['add-port', bridge, name], ['set', 'interface', name, `ofport_request=${number}`, ...type]);
    }
    for (const [number, name] of Object.entries(tables)) {
      const id = `@${bridge}${number}`;
      commands.push(
        [`--id=${id}`, 'create', 'Flow_Table', `name=${name}`],
        ['set', 'bridge', bridge, `flow_tables:${number}=${id}`],
      );
    }
  }
  ovs.run(
    'ovs-vsctl',
    commands.flatMap(words => ['--', ...words]),
  );
  for (const {name} of plan) {
    ovs.run('ovs-ofctl', ['add-tlv-map', name, '{class=0x102,type=0x80,len=4}->tun_metadata0']);
    ovs.run('ovs-ofctl', ['-O', 'OpenFlow13', 'add-meter', name, 'meter=1,pktps,band=type=drop,rate=1000000']);
  }
  // Tunnels are then left to the datapath, as in Linux, and a trace follows one outcome of check_pkt_larger, not both.
  for (const feature of ['tnl_push_pop', 'check_pkt_len'])
    await ovs.appctl('dpif/set-dp-features', plan[0].name, feature, 'false');
  const shown = await ovs.appctl('dpif/show');
  return new Map([...shown.matchAll(/^ +(\S+) \d+\/(\d+):/gm)].map(([, name, number]) => [name, Number(number)]));
}

/** Replaces a bridge's flows and groups in one transaction. */
export function load(ovs, name, {flows, groups}) {
  const lines = [
    'flow delete',
    'group delete',
    ...groups.map(each => `group add ${each}`),
    ...flows.map(each => `flow add ${each}`),
  ];
  ovs.run('ovs-ofctl', ['-O', 'OpenFlow15', 'bundle', name, '-'], `${lines.join('\n')}\n`);
}

const ofctl =
  (version, ...options) =>
  (ovs, name) =>
    ['dump-flows', 'dump-groups'].map(command =>
      ovs.run('ovs-ofctl', ['-O', `OpenFlow${version}`, ...options, command, name]),
    );

/** Each gives a bridge's flows and groups. `level` is the richest kind of flow that it prints without loss. */
export const DIALECTS = [
  {name: '1.5', level: 2, dump: ofctl(15)},
  {name: '1.0', level: 1, dump: ofctl(10)},
  {name: '1.1', level: 1, dump: ofctl(11)},
  {name: '1.2', level: 1, dump: ofctl(12)},
  {name: '1.3', level: 2, dump: ofctl(13)},
  {name: '1.4', level: 2, dump: ofctl(14)},
  {name: '1.5 with names', level: 2, dump: ofctl(15, '--names')},
  {name: '1.0 with names, without counters', level: 1, dump: ofctl(10, '--names', '--no-stats')},
  {name: '1.3 without counters, sorted', level: 2, dump: ofctl(13, '--no-stats', '--no-names', '--rsort')},
  {
    name: 'bridge/dump-flows',
    level: 2,
    hasNoCookies: true,
    dump: async (ovs, name) => [
      await ovs.appctl('bridge/dump-flows', name),
      ovs.run('ovs-ofctl', ['-O', 'OpenFlow15', 'dump-groups', name]),
    ],
  },
  {
    name: 'Antrea',
    level: 2,
    hasNoCookies: true,
    dump: (ovs, name) => ofctl(15, '--names')(ovs, name).map(text => text.replace(/^.*?(?=table=\w+, )/gm, '')),
  },
];
