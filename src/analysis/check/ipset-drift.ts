import type {Family} from '../../base/address.ts';
import type {Service} from '../../model/cluster.ts';
import {type Frontend, frontendsOf, rangesOf} from '../../model/frontends.ts';
import type {NodeState} from '../../model/node.ts';
import type {Ipset, SetEntry} from '../../model/rule.ts';
import type {Drift} from './drift.ts';
import type {Inspection} from './inspection.ts';
import {nodePortUplinks, uplinkOf} from './probes.ts';
import {presenceOn} from './proxy-presence.ts';
import {PROXY_SETS, type ProxyNode, type ProxySet} from './proxy-sets.ts';

const LONGEST_NAME = 31;

const textOf = (entry: SetEntry): string => entry.text.split(' ', 1)[0];

function* compareSet(
  {cluster, skip}: Inspection,
  state: NodeState,
  set: Ipset,
  model: ProxySet,
  frontends: readonly Frontend[],
  proxy: ProxyNode,
): Generator<Drift> {
  const node = state.name;
  if (set.type !== model.type && !set.partial) return yield {kind: 'set-type', node, set, model};
  const {compared = (text: string): string => text} = model;
  const have = new Set(set.entries.map(entry => compared(textOf(entry))));
  const allowed = new Set<string>();
  for (const frontend of frontends) {
    for (const {text: member, optional} of model.members(frontend, proxy)) {
      if (have.has(member)) allowed.add(member);
      else if (optional || frontend.service.ignoredFor || frontend.service.disputed) continue;
      else if (set.partial) skip('partial set', state, {name: set.name});
      else if (!allowed.has(member)) {
        allowed.add(member);
        yield {kind: 'set-lacks', node, frontend, set, member, model};
      }
    }
  }

  const stale = set.entries.filter(entry => !allowed.has(compared(textOf(entry))));
  if (stale.length === 0) return;
  const {services} = cluster.objects;
  const mayHaveMore = (service: Service): boolean =>
    service.disputed || service.hidden.includes('addresses') || model.hidesMembers?.(service) === true;
  if (!services.some(({amongAll}) => amongAll) || services.some(mayHaveMore)) skip('stale members', state);
  else for (const entry of stale) yield {kind: 'set-holds', node, set, member: textOf(entry), place: entry.place};
}

/** A `hash:…net` set takes no prefix of length 0, so a firewalled Service that admits everyone admits no one. */
function* zeroRanges(node: string, firewalled: Ipset, frontends: readonly Frontend[]): Generator<Drift> {
  for (const frontend of frontends) {
    const range = rangesOf(frontend).find(({length}) => length === 0);
    const entry = range && firewalled.find([frontend.address ?? '', frontend.port.protocol, frontend.number]);
    if (range && entry) yield {kind: 'zero-range', node, frontend, range, place: entry.place};
  }
}

function* compareFamily(
  inspection: Inspection,
  node: NodeState,
  prefix: string,
  all: readonly Frontend[],
): Generator<Drift> {
  const {cluster} = inspection;
  const setNamed = (name: string): Ipset | undefined => node.rules.ipsets.get((prefix + name).slice(0, LONGEST_NAME));
  // A single-stack IPv6 proxy of old uses the plain names.
  const family: Family = prefix === 'KUBE-6-' ? 6 : (setNamed('CLUSTER-IP')?.family ?? 4);
  if (!PROXY_SETS.some(({name}) => setNamed(name))) return;
  // Where rules translate the Services, or the IPVS table is empty, the sets are left over from another mode.
  if (node.ipvs?.length === 0 || (presenceOn(cluster, node, family)?.mode ?? 'ipvs') !== 'ipvs') return;
  const frontends = all.filter(frontend => frontend.family === family);
  const proxy = {
    node: node.name,
    address: uplinkOf(cluster, node, family).address,
    hasNodePorts: nodePortUplinks(cluster, node, family).length > 0 || (!node.ipvs && family === 4),
    has: (name: string) => !!setNamed(name),
  };
  for (const model of PROXY_SETS) {
    const set = setNamed(model.name);
    if (set) yield* compareSet(inspection, node, set, model, frontends, proxy);
  }
  const firewalled = setNamed('LOAD-BALANCER-FW');
  if (firewalled) yield* zeroRanges(node.name, firewalled, frontends);
}

/** Members that none of the `frontends` calls for count as stale. */
export function* ipsetDriftOn(
  inspection: Inspection,
  node: NodeState,
  frontends: readonly Frontend[],
): Generator<Drift> {
  for (const prefix of ['KUBE-', 'KUBE-6-']) yield* compareFamily(inspection, node, prefix, frontends);
}

export function* ipsetDrift(inspection: Inspection): Generator<Drift> {
  if (inspection.cluster.objects.services.length === 0) return;
  for (const node of inspection.cluster.nodes.values()) {
    if (node.ipvs?.length && node.rules.ipsets.size === 0) inspection.skip('ipsets', node);
    yield* ipsetDriftOn(inspection, node, frontendsOf(inspection.cluster.objects));
  }
}
