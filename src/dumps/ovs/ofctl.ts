// What ovs-ofctl and ovs-appctl print of one bridge. None of it names the bridge.

import {dialect, MAC, startsWithAny} from '../dialect.ts';
import {keeping, ovsCommand} from './listings.ts';
import {FLOW_LINE, GROUP_LINE} from './openflow/lines.ts';

const printedBy = /^ovs-(?:ofctl|appctl) /;
/** A header's parentheses are no remark. */
const grammar = {marksOnly: true, prints: /^\((?:OF1|xid=)/};

const FLOWS_HEADER = /^(?:NX|OFP)ST_FLOW reply/;
export const ofctlFlows = dialect({
  name: 'ovs-ofctl dump-flows',
  claims: startsWithAny(FLOWS_HEADER, FLOW_LINE),
  command: ovsCommand('ofctl|appctl', '(?:bridge/)?dump-flows'),
  remnant: /\b(?:actions|n_packets|priority)=|resubmit\(/,
  printedBy,
  grammar: {prints: grammar.prints, plain: /^cookie=\w+, (?:\w+=[\w.]+, )+(?:[a-z][!-~]* )?actions=[\w(),:=./[\]>-]+$/},
  ...keeping('flows', new RegExp(`${FLOWS_HEADER.source}|${FLOW_LINE.source}`), /^$/),
});

const GROUPS_HEADER = /^(?:NX|OFP)ST_GROUP_DESC reply/;
export const ofctlGroups = dialect({
  name: 'ovs-ofctl dump-groups',
  claims: startsWithAny(GROUPS_HEADER, GROUP_LINE),
  command: ovsCommand('ofctl', 'dump-groups'),
  remnant: /bucket=/,
  printedBy,
  grammar: {prints: grammar.prints, plain: /^group_id=[\w(),:=./[\]>-]+$/},
  ...keeping('groups', new RegExp(`${GROUPS_HEADER.source}|${GROUP_LINE.source}`), /^$/),
});

export const PORT_LINE = new RegExp(String.raw`^(\d+|LOCAL)\((.+)\): addr:(${MAC})`);
const PORTS_HEADER = /^OFP(?:T_FEATURES_REPLY|T_GET_CONFIG_REPLY|ST_PORT_DESC reply)|^n_tables:\d/;
const PORT_DETAIL = /^\s*(?:capabilities|actions|config|state|current|advertised|supported|peer|speed|eui64):/;
export const ofctlShow = dialect({
  name: 'ovs-ofctl show',
  claims: startsWithAny(PORTS_HEADER, PORT_LINE),
  details: PORT_DETAIL,
  once: /^OFPT_FEATURES_REPLY/,
  command: ovsCommand('ofctl', 'show|dump-ports-desc'),
  printedBy,
  grammar,
  ...keeping(
    'ports',
    startsWithAny(PORT_LINE, /config:.*NO_FLOOD|state:.*LINK_DOWN/),
    startsWithAny(PORTS_HEADER, PORT_DETAIL),
  ),
});

export const TLV_LINE = /^(0x[\da-f]+)\s+(0x[\da-f]+|0)\s+(\d+)\s+tun_metadata(\d+)$/;
const TLV_HEADER =
  /^NXT_TLV_TABLE_REPLY|^max option space=|^allocated option space=|^mapping table:$|^class\s+type\s+length\s/;
const RULER = /^\s*-[- ]+$/;
export const ofctlTlvs = dialect({
  name: 'ovs-ofctl dump-tlv-map',
  claims: startsWithAny(TLV_HEADER, TLV_LINE),
  holds: RULER,
  once: /^NXT_TLV_TABLE_REPLY/,
  printedBy,
  grammar,
  ...keeping('tlvs', TLV_LINE, startsWithAny(TLV_HEADER, RULER)),
});

export const MAC_LINE = new RegExp(String.raw`^(\d+|LOCAL)\s+\d+\s+(${MAC})\s+(?:\d+|static)$`);
const MACS_HEADER = /^port\s+VLAN\s+MAC\s+Age$/;
export const learnedMacs = dialect({
  name: 'ovs-appctl fdb/show',
  claims: startsWithAny(MACS_HEADER, MAC_LINE),
  once: MACS_HEADER,
  printedBy,
  grammar,
  ...keeping('macs', MAC_LINE, MACS_HEADER),
});

const COUNTED = startsWithAny(
  /(?:NX|OFP)ST_(?:PORT|TABLE|GROUP|METER|METER_CONFIG|AGGREGATE) reply/,
  /port +\S+: rx pkts=|tx pkts=|active=\d+, lookup=|group_id=\d+,duration=|meter=\d+ |meter:\d+ flow_count/,
);
/** Nothing rests on these, but people save them with the rest. */
export const ofctlCounters = dialect({
  name: "ovs-ofctl's counters",
  claims: COUNTED,
  holds:
    /^\s+(?:tx pkts|duration=|tables? |max_entries|matching:|exact match|CUSTOM|[rt]x_)|^(?:type=drop|\d+: packet_count)/,
  remnant: /./,
  printedBy,
  grammar,
  open: () => () => true,
});
