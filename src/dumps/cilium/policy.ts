// `cilium-dbg bpf policy get`, which shows what each endpoint enforces, and `policy get`, which shows the rules behind it.

import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import type {PolicyRow, Table} from '../../model/cilium/state.ts';
import {type Dialect, dialect, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, objectsOf, type PrintedLine} from '../json.ts';
import {isAgentPolicy, readAgentPolicy} from '../kube/cilium-policy.ts';
import {wordsOf} from '../words.ts';
import {agentCommand, ciliumOf, GRAMMAR, LABEL, LABEL_DETAIL, LABEL_LINE, swapped, tableFor} from './table.ts';

const OWNER = /^(?:Endpoint ID: |(?:Path: )?\/\S*\/cilium_policy_(?:v\d+_)?(?:reserved_)?)(\d+):?$/;
const HEADER = /^POLICY\s+DIRECTION\s+(IDENTITY|LABELS)/;
const ROW = new RegExp(
  String.raw`^(Allow|Deny)\s+(Ingress|Egress)\s+(\d+|ANY|${LABEL})\s+(?:(\d+)(?:-(\d+))?/)?(\w+)\s+(NONE|\d+)\s+(\S.*)`,
);
const REMARK = /^(?:Policy stats empty\. |Was impossible to retrieve label ID |Path: \/\S*\/cilium_policy_)/;

const PROTOCOL_BITS = 8;
const PORT_BITS = 16;
/** Every key begins with an identity and a direction. */
const FIXED_BITS = 40;
const UNCOUNTED = 2 ** 63;

function parseRow(line: string, place: Place): PolicyRow | undefined {
  const [found, verdict, direction, peer, first = 0, last, name, proxy, rest] = ROW.exec(line) ?? [];
  const protocol = found ? (name === 'ANY' ? 0 : protocolNumber(name)) : undefined;
  if (protocol === undefined) return undefined;
  const words = wordsOf(rest);
  const auth = /^[a-z]/.test(words[0]) ? words.shift() : undefined;
  const [, packets, prefix] = words.map(Number);
  // The port 0 is any, unless the prefix shows it to be the ICMP type 0.
  const isOnePort = Number(first) > 0 || prefix === PROTOCOL_BITS + PORT_BITS;
  const ports = {from: Number(first), to: Number(last ?? (isOnePort ? first : 0xffff))};
  const isAny = peer === 'ANY' || peer === 'reserved:unknown';
  return {
    deny: verdict === 'Deny',
    direction: direction === 'Ingress' ? 'ingress' : 'egress',
    ...(isAny || /^\d/.test(peer) ? {identity: isAny ? 0 : Number(peer)} : {labels: [peer]}),
    protocol,
    ports,
    prefixLength: protocol && PROTOCOL_BITS + PORT_BITS - Math.ceil(Math.log2(ports.to - ports.from + 1)),
    proxyPort: Number(proxy) || 0,
    auth: auth === 'disabled' || auth === 'none' ? undefined : auth,
    packets: Number.isFinite(packets) ? packets : undefined,
    place,
  };
}

function printRow({Key, Flags, ProxyPortNetwork = 0, AuthRequirement, AuthType, Packets}: Json): PrintedLine {
  const {Prefixlen, Identity, TrafficDirection, Nexthdr, DestPortNetwork} = objectOf(Key);
  const [prefix, port] = [Number(Prefixlen) - FIXED_BITS, swapped(DestPortNetwork)];
  const last = port + (0xffff >> Math.max(0, prefix - PROTOCOL_BITS));
  // The top bit only says that the kind was asked for by name.
  const auth = ['disabled', 'spire'][Number(AuthRequirement ?? AuthType ?? 0) & 0x7f] ?? 'other';
  const columns = [
    ...[Number(Flags) & 1 ? 'Deny' : 'Allow', Number(TrafficDirection) ? 'Egress' : 'Ingress', Identity],
    ...[Number(Nexthdr) ? `${port}-${last}/${Nexthdr}` : 'ANY', swapped(ProxyPortNetwork), auth],
    ...['-', Number(Packets) < UNCOUNTED ? Packets : '-', prefix],
  ];
  return {text: columns.join('   '), at: '"Key":'};
}

export const policyMaps = dialect({
  name: 'cilium-dbg bpf policy get',
  claims: startsWithAny(ROW, OWNER, HEADER, REMARK),
  details: LABEL_DETAIL,
  printedBy: agentCommand('bpf policy'),
  remnant: /^(?:Allow|Deny)\s+[IE]|^Endpoint ID/,
  grammar: GRAMMAR,
  json: {
    header: 'POLICY   DIRECTION   IDENTITY',
    claims: item => ('EndpointID' in item && 'Content' in item) || 'TrafficDirection' in objectOf(item.Key),
    print: item =>
      'Key' in item ? [printRow(item)] : [`Endpoint ID: ${item.EndpointID}`, ...objectsOf(item.Content).map(printRow)],
  },
  isWhole: (lines, above) => above !== 'prose' && lines.some(line => HEADER.test(line)),
  doubt({cilium}) {
    for (const table of cilium?.policies.values() ?? []) table.whole = false;
  },
  open(node, source) {
    const {policies} = ciliumOf(node, source.place);
    const isNumeric = !source.lines.some(line => HEADER.exec(line)?.[1] === 'LABELS');
    let [owner, table]: [string?, Table<PolicyRow>?] = [];
    let labels: string[] | undefined;
    const begin = (id: string, place: Place): void => {
      const earlier = policies.get(Number(id));
      // Numbers say more than labels, which several identities may share.
      const givesWay = isNumeric && !source.partial && earlier?.all.some(row => row.labels);
      table = tableFor(givesWay ? undefined : earlier, source, place, fresh => policies.set(Number(id), fresh));
      owner = id;
    };
    const asked = / get (?:-\S+ )*(\d+)(?: |$)/.exec(source.command)?.[1];
    if (asked) begin(asked, source.place);
    return (line, place) => {
      if (LABEL_LINE.test(line)) {
        labels?.push(line);
        return true;
      }
      const row = parseRow(line, place);
      labels = row?.labels;
      if (row && source.filtered && labels) return 'a filter may have taken some of its labels away; print it with -n';
      if (row && !table) return 'nothing says of which endpoint this row is; print all maps, with --all -n';
      if (row) return table?.all.push(row) !== undefined;
      const id = OWNER.exec(line)?.[1];
      if (id && Number(id) !== Number(owner)) begin(id, place);
      return id !== undefined || HEADER.test(line) || REMARK.test(line);
    };
  },
});

/** `-o json` wraps the list in a string. */
const rulesIn = (item: Json): Json[] => (typeof item.policy === 'string' ? objectsOf(JSON.parse(item.policy)) : [item]);

export const policyRules: Dialect = {
  name: 'cilium-dbg policy get',
  claims: /^Revision: \d+$/,
  json: {
    claims: item => isAgentPolicy(item) || (typeof item.policy === 'string' && 'revision' in item),
    print: item => rulesIn(item).map(rule => JSON.stringify(rule)),
  },
  open:
    (node, {isJson}) =>
    (line, place) => {
      if (!isJson) return true;
      const cilium = ciliumOf(node, place);
      cilium.rules ??= [];
      cilium.rules.push(...readAgentPolicy({value: JSON.parse(line), place}));
      return true;
    },
};
