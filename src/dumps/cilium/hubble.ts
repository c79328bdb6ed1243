// One flow of `hubble observe`, in its compact form or as JSON.

import {parseEndpoint} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolNumber} from '../../base/protocols.ts';
import {identityNumber} from '../../model/cilium/identities.ts';
import type {CiliumEvent, EventEnd} from '../../model/cilium/state.ts';
import {type Json, objectOf, portOf, textOf} from '../json.ts';
import {socketKind} from './monitor.ts';

const TIME = String.raw`(?:[A-Z][a-z]{2}\s+\d+ |\d{4}-\d\d-\d\dT)\d\d:\d\d:[\d.]+(?:Z|[+-][\d:]+)?`;
const END = String.raw`(\S+)(?: \((?:ID:)?([\w-]+)\))?`;
const VERDICTS = 'FORWARDED|DROPPED|ALLOWED|DENIED|AUDITED|AUDIT|REDIRECTED|TRACED|TRANSLATED|ERROR';
export const FLOW_LINE = new RegExp(
  String.raw`^${TIME}(?: \[(\S+)])?: ${END} (->|<-|<>) ${END} (.{1,120}?) (${VERDICTS})\b(?: BY [^(]*(?:\(\w+Policy\)[^(]*)*)? ?(?:\((\w+))?`,
);

const ACTIONS: Readonly<Record<string, string>> = {
  ALLOWED: 'allow',
  FORWARDED: 'allow',
  DENIED: 'deny',
  DROPPED: 'deny',
  AUDITED: 'audit',
  AUDIT: 'audit',
  REDIRECTED: 'redirect',
};

/** `type` is as the compact form has it. */
function meaningOf(type: string, verdict: string): Pick<CiliumEvent, 'kind' | 'detail'> {
  if (type.startsWith('policy-verdict')) return {kind: 'verdict', detail: ACTIONS[verdict] ?? verdict};
  if (verdict === 'TRACED' || verdict === 'TRANSLATED') {
    // A client that is newer or older than the agent may not know the point, but only the first is merely traced.
    return {kind: type.includes('UNKNOWN') && verdict === 'TRANSLATED' ? 'post-xlate' : socketKind(type), detail: type};
  }
  return {kind: verdict === 'DROPPED' ? 'drop' : 'forward', detail: type};
}

const directionIn = (text: string): CiliumEvent['direction'] =>
  text.endsWith('INGRESS') ? 'ingress' : text.endsWith('EGRESS') ? 'egress' : undefined;

const withoutCluster = (node: string | undefined): string | undefined => node?.replace(/^.*\//, '');

const NODE_NAME = new RegExp(String.raw`^\s*(?:${TIME} \[(\S+)]: |\{.*?"node_name":"([^"]+)")`);

/** Where the line says it: in JSON, and with --print-node-name. */
export function nodeOfFlow(line: string): string | undefined {
  const [, inText, inJson] = NODE_NAME.exec(line) ?? [];
  return withoutCluster(inText ?? inJson);
}

function endOf(text: string, identity = ''): EventEnd {
  const [, name, port] = /^(.*?)(?::(\d+))?$/.exec(text) ?? [];
  const end = parseEndpoint(text);
  const where = end ? {address: end.address, port: end.port ?? undefined} : {name, port: portOf(port)};
  return {...where, identity: identityNumber(identity) || undefined};
}

export function hubbleEvent(line: string, place: Place): CiliumEvent | undefined {
  const [found, node, left, leftId, arrow, right, rightId, type, verdict, protocol = ''] = FLOW_LINE.exec(line) ?? [];
  if (!found) return undefined;
  const ends = [endOf(left, leftId), endOf(right, rightId)];
  // The client always stands on the left.
  const [src, dst] = arrow === '<-' ? ends.toReversed() : ends;
  return {
    from: 'hubble',
    ...meaningOf(type, verdict),
    node: withoutCluster(node),
    direction: directionIn(type),
    protocol: protocolNumber(protocol.replace('v4', '')),
    src,
    dst,
    isReply: arrow === '<>' ? undefined : arrow === '<-',
    place,
  };
}

const EventType = {PolicyVerdict: 5};
/** Those whose name in JSON is not the text's, in capitals. */
const DROP_REASONS: Readonly<Record<string, string>> = {
  POLICY_DENY: 'Policy denied by denylist',
  STALE_OR_UNROUTABLE_IP: 'Stale or unroutable IP',
  IS_A_CLUSTERIP: 'Is a ClusterIP',
  CT_MAP_INSERTION_FAILED: 'CT: Map insertion failed',
  NO_MAPPING_FOR_NAT_MASQUERADE: 'No mapping for NAT masquerade',
  FIB_LOOKUP_FAILED: 'FIB lookup failed',
  DENIED_BY_LB_SRC_RANGE_CHECK: 'Denied by LB src range check',
};

function typeOf(flow: Json): string {
  if (objectOf(flow.event_type).type === EventType.PolicyVerdict) return 'policy-verdict';
  const reason = textOf(flow.drop_reason_desc);
  if (reason) return DROP_REASONS[reason] ?? reason[0] + reason.slice(1).toLowerCase().replaceAll('_', ' ');
  const socket = /(PRE|POST)_DIRECTION_(FWD|REV)/.exec(`${flow.sock_xlate_point}`);
  if (socket) return `${socket[1]}-xlate-${socket[2]}`.toLowerCase();
  return textOf(flow.trace_observation_point)?.toLowerCase().replaceAll('_', '-') ?? 'UNKNOWN';
}

export function hubbleJsonEvent(flow: Json, place: Place): CiliumEvent | undefined {
  if (typeof flow.verdict !== 'string' || !flow.IP) return undefined;
  const [[protocol = '', ports] = []] = Object.entries(objectOf(flow.l4));
  const [src, dst] = ['source', 'destination'].map((side): EventEnd => {
    const {identity, namespace, pod_name: pod} = objectOf(flow[side]);
    return {
      address: parseEndpoint(`${objectOf(flow.IP)[side]}`)?.address,
      name: pod ? `${namespace}/${pod}` : undefined,
      port: portOf(objectOf(ports)[`${side}_port`]),
      identity: Number(identity) || undefined,
    };
  });
  return {
    from: 'hubble',
    ...meaningOf(typeOf(flow), flow.verdict),
    node: withoutCluster(textOf(flow.node_name)),
    direction: directionIn(`${flow.traffic_direction}`),
    protocol: protocolNumber(protocol.replace('v4', '')),
    src,
    dst,
    isReply: typeof flow.is_reply === 'boolean' ? flow.is_reply : undefined,
    cookie: flow.socket_cookie === undefined ? undefined : `${flow.socket_cookie}`,
    place,
  };
}
