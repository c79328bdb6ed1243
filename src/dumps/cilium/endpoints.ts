// `cilium-dbg bpf endpoint list`, `endpoint list` and `identity list`.

import {parseAddress} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {Reserved} from '../../model/cilium/identities.ts';
import type {CiliumEndpoint, CiliumState, Enforcement} from '../../model/cilium/state.ts';
import {parseMac} from '../dialect.ts';
import {type Json, objectOf, objectsOf, textsOf} from '../json.ts';
import {wordsOf} from '../words.ts';
import {
  agentCommand,
  ciliumOf,
  doubting,
  filling,
  LABEL,
  LABEL_DETAIL,
  LABEL_LINE,
  listing,
  mapJson,
  parseEnd,
} from './table.ts';

export function endpointOf({endpoints}: CiliumState, id: number, place: Place): CiliumEndpoint {
  const endpoint = endpoints.get(id) ?? {id, addresses: [], place};
  endpoints.set(id, endpoint);
  return endpoint;
}

const MAP_HEADER = /^IP ADDRESS\s+LOCAL ENDPOINT INFO/;
const MAP_ROW = /^(\[?[\da-f:.]+]?:\d+)\s+(?:\(localhost\)|id=(\d+)\s+(?:sec_id=(\d+)\s+)?flags=\w+\s+ifindex=(\d+)\s)/;

export const endpointMap = listing({
  name: 'cilium-dbg bpf endpoint list',
  header: MAP_HEADER,
  rows: [MAP_ROW],
  printedBy: agentCommand('bpf endpoint'),
  remnant: /\bid=\d|\(local/,
  json: mapJson('IP ADDRESS   LOCAL ENDPOINT INFO', MAP_ROW),
  doubt: doubting('localAddresses'),
  open(node, source) {
    const tableAt = filling(node, 'localAddresses', source);
    return (line, place) => {
      const {all} = tableAt(place);
      const [, key = '', id, identity, ifindex] = MAP_ROW.exec(line) ?? [];
      const address = parseEnd(key)?.address;
      if (!address) return MAP_HEADER.test(line);
      const [mac, nodeMac] = [/\smac=(\S+)/, /nodemac=(\S+)/].map(pattern => parseMac(pattern.exec(line)?.[1]));
      const details = {id: Number(id), identity: Number(identity) || undefined, mac, nodeMac};
      all.push(id ? {address, ...details, ifindex: Number(ifindex), place} : {address, place});
      return true;
    };
  },
});

const HEADER = /^ENDPOINT\s+POLICY \(ingress\)/;
const ENFORCED = String.raw`(Enabled|Disabled(?: \(Audit\))?|Unknown)`;
const ROW = new RegExp(String.raw`^(\d+)\s+${ENFORCED}\s+${ENFORCED}\s+(\d+|<no label id>)\s+(${LABEL}|no labels)(.*)`);
const ENFORCEMENT: Readonly<Record<string, Enforcement>> = {
  Enabled: 'enabled',
  Disabled: 'disabled',
  'Disabled (Audit)': 'audit',
};

/** The device and the pod, which the text form lacks, go at the end of the row. */
function printEndpoint(item: Json): string[] {
  const {identity, networking, policy, state, 'external-identifiers': names} = objectOf(item.status);
  const {addressing, 'interface-name': device = ''} = objectOf(networking);
  const enabled = `${objectOf(objectOf(policy).realized)['policy-enabled']}`;
  const [ingress, egress] = ['ingress', 'egress'].map(direction => {
    if (!enabled.endsWith(direction) && !enabled.endsWith('both'))
      return enabled === 'undefined' ? 'Unknown' : 'Disabled';
    return enabled.startsWith('audit') ? 'Disabled (Audit)' : 'Enabled';
  });
  const {id = '<no label id>', labels} = objectOf(identity);
  const [first = 'no labels', ...rest] = textsOf(labels);
  const addresses = objectsOf(addressing).flatMap(({ipv4, ipv6}) => textsOf([ipv6, ipv4]));
  const extras = `device=${device} pod=${objectOf(names)['pod-name'] ?? ''}`;
  return [[item.id, ingress, egress, id, first, ...addresses, state, extras].join('   '), ...rest];
}

export const endpointList = listing({
  name: 'cilium-dbg endpoint list',
  header: HEADER,
  rows: [ROW, /ENFORCEMENT\s+ENFORCEMENT/],
  details: LABEL_DETAIL,
  printedBy: agentCommand('endpoint'),
  remnant: /^\d+\s+(?:En|Dis)|^\S*=/,
  json: {
    header: 'ENDPOINT   POLICY (ingress)',
    claims: ({id, status}) => typeof id === 'number' && 'networking' in objectOf(status),
    print: printEndpoint,
  },
  doubt({cilium}) {
    if (cilium) cilium.endpointsKnown = false;
    for (const endpoint of cilium?.endpoints.values() ?? []) endpoint.labels = undefined;
  },
  open(node, {partial, filtered, command, place: start}) {
    const cilium = ciliumOf(node, start);
    cilium.endpointsKnown ||= !partial && !/ get\b/.test(command);
    let labels: string[] = [];
    return (line, place) => {
      const [found, id, ingress, egress, identity, label, rest] = ROW.exec(line) ?? [];
      if (!found) {
        if (LABEL_LINE.test(line)) return labels.push(line) > 0;
        labels = [];
        return /^END?[PF]/.test(line);
      }
      const endpoint = endpointOf(cilium, Number(id), place);
      const words = wordsOf(rest.trim());
      for (const address of words.flatMap(word => parseAddress(word) ?? []))
        if (!endpoint.addresses.includes(address)) endpoint.addresses.push(address);
      labels = label === 'no labels' ? [] : [label];
      // A filter takes the lines of the other labels away.
      if (!filtered) endpoint.labels ??= labels;
      endpoint.identity ??= Number(identity) || undefined;
      if (ingress in ENFORCEMENT && egress in ENFORCEMENT)
        endpoint.enforcement ??= {ingress: ENFORCEMENT[ingress], egress: ENFORCEMENT[egress]};
      endpoint.state ??= words.find(word => /^[a-z-]+$/.test(word));
      if (endpoint.identity !== Reserved.Host) endpoint.device ??= /device=(\S+)/.exec(rest)?.[1];
      endpoint.pod ??= /pod=([^\s/]+\/\S+)/.exec(rest)?.[1];
      return true;
    };
  },
});

const IDENTITY_HEADER = /^ID\s+LABELS$/;
const IDENTITY = /^(\d+)\s+((?:k8s|reserved|cidr|cidrgroup|fqdn|node|container|unspec|any|gen):\S+)/;

export const identityList = listing({
  name: 'cilium-dbg identity list',
  header: IDENTITY_HEADER,
  rows: [IDENTITY],
  details: LABEL_DETAIL,
  printedBy: agentCommand('identity'),
  json: {
    header: 'ID   LABELS',
    claims: ({id, labels}) => IDENTITY.test(`${id} ${textsOf(labels)[0]}`),
    print: ({id, labels}) => textsOf(labels).map((label, index) => (index === 0 ? `${id}   ${label}` : label)),
  },
  open(node, {filtered, place: start}) {
    const {identities} = ciliumOf(node, start);
    let labels: string[] = [];
    return (line, place) => {
      const [found, id, label] = IDENTITY.exec(line) ?? [];
      if (!found && LABEL_LINE.test(line)) return labels.push(line) > 0;
      labels = [label];
      if (!found) return IDENTITY_HEADER.test(line);
      if (filtered) return 'a filter may have taken some of the labels of this identity away';
      if (!identities.has(Number(id))) identities.set(Number(id), {id: Number(id), labels, place});
      return true;
    };
  },
});
