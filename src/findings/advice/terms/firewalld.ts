import {createHash} from 'node:crypto';
import {familyOf} from '../../../base/address.ts';
import {hasPorts, protocolName} from '../../../base/protocols.ts';
import {routingOf, stepsOf} from '../../../dataplane/steps.ts';
import type {RuleStep, Walk} from '../../../dataplane/walk.ts';
import type {NodeState} from '../../../model/node.ts';
import {valuesOf} from '../../../model/rule-parts.ts';
import {networkAt} from '../../../model/topology/containers.ts';
import {directionOf} from '../admit.ts';
import {on, quoted, sh} from '../command.ts';
import {type ByRules, IF_WANTED, jumpOf, matchedBefore, type Terms} from './terms.ts';

/** A zone's or a policy's chain, and the part of it. Only the nftables back end marks a policy as one. */
const CHAIN = /^(?:filter_)?(?:IN|FWDI?|OUT)_(policy_)?(.+?)(?:_(pre|log|deny|allow|post))?$/;
const SHIPPED_ZONES = /^(?:block|dmz|docker|drop|external|home|internal|libvirt|nm-shared|public|trusted|work)$/;
/** A rich rule of a negative priority comes before all that has none, and this is the lowest. */
const FIRST = -32768;

type Scope = {readonly kind: 'zone' | 'policy'; readonly name: string};

function scopeOf(state: NodeState, step: RuleStep): Scope | undefined {
  const [, marked, name] = CHAIN.exec(jumpOf(step) ?? '') ?? [];
  const caller = step.chains.at(-1) ?? '';
  if (!name || CHAIN.test(caller)) return undefined;
  if (marked || /_POLICIES_(?:pre|post)$/.test(caller)) return {kind: 'policy', name};
  const isZone =
    caller.startsWith('filter_') ||
    caller.includes('_ZONES') ||
    SHIPPED_ZONES.test(name) ||
    state.firewalldZones?.some(zone => zone.name === name);
  return isZone ? {kind: 'zone', name} : undefined;
}

/** The operator's own words for the rule, if only one of the zone's fits. */
function richRuleOf(state: NodeState, {name}: Scope, {rule}: RuleStep) {
  const [port] = valuesOf(rule, 'dport') ?? [];
  const fitting = (state.firewalldZones?.find(zone => zone.name === name)?.richRules ?? []).filter(({text}) => {
    const [source, named] = [/ source (?:NOT )?address="(.*?)"/, / port port="(.*?)"/].map(
      part => part.exec(text)?.[1],
    );
    const isSameSource = source ? rule.text.includes(source) : !valuesOf(rule, 'saddr');
    return / (?:drop|reject)\b/.test(text) && isSameSource && (named === undefined || named === `${port}`);
  });
  return fitting.length === 1 ? fitting[0] : undefined;
}

function allow({walk, drop, isAnswer}: ByRules, scope: Scope, isInside: boolean, isBound: boolean): string | undefined {
  const direction = directionOf(walk, drop, isAnswer);
  if (!direction?.src || direction.isAnswer) return undefined;
  const {protocol, src, dst, port} = direction;
  const what = hasPorts(protocol)
    ? `port port="${port}" protocol="${protocolName(protocol)}"`
    : `protocol value="${protocol}"`;
  const priority = !isInside ? '' : ` priority="${drop.chain.endsWith('_pre') ? FIRST : -1}"`;
  const rich = `rule${priority} family="ipv${familyOf(dst)}" source address="${src}" destination address="${dst}" ${what} accept`;
  if (scope.kind === 'policy' || drop.hook === 'INPUT')
    return `${IF_WANTED} allow it in that ${scope.kind}. ${on(walk.node, sh`firewall-cmd --${scope.kind}=${scope.name} --add-rich-rule=${rich}`)} That admits only this source to this destination, until the next reload. To keep it, run it again with --permanent.`;
  // A zone's own rules are for the host. The name may have 17 characters, and must differ for each flow.
  const name = `allow-${createHash('sha256').update(rich).digest('hex').slice(0, 8)}`;
  const commands = [
    sh`firewall-cmd --permanent --new-policy=${name}`,
    sh`firewall-cmd --permanent --policy=${name} --add-ingress-zone=${isBound ? scope.name : 'ANY'}`,
    sh`firewall-cmd --permanent --policy=${name} --add-egress-zone=ANY`,
    sh`firewall-cmd --permanent --policy=${name} --add-rich-rule=${rich}`,
    sh`firewall-cmd --reload`,
  ];
  return `${IF_WANTED} allow it in a policy, which needs firewalld 0.9. ${on(walk.node, ...commands)} That admits only this source to this destination, for good. The reload discards all settings that were not made permanent.`;
}

/** Both engines tell firewalld of their networks only at run time, so a start or reload of it may lose them. */
function renewal({walk, state}: ByRules): string {
  const network = networkAt(state, walk.header.src);
  if (network?.driver !== 'bridge') return '';
  return network.engine === 'podman'
    ? ` Podman itself puts its network ${quoted(network.name)} in the zone trusted, which firewalld forgets at a start or reload. To have that back, which opens all ports of the host to the containers: ${sh`podman network reload --all`}.`
    : ` Docker itself puts its network ${quoted(network.name)} in the zone docker, if firewalld runs when it starts. A restart of Docker does that and, without live-restore, stops every container.`;
}

export function inFirewalldTerms(dropped: ByRules): Terms | undefined {
  const {walk, drop, state} = dropped;
  const inside = drop.via.flatMap(step => scopeOf(state, step) ?? []).at(-1);
  const entry = matchedBefore(walk, drop).findLast(step => scopeOf(state, step)?.kind === 'zone');
  const zone = entry && scopeOf(state, entry);
  const [scope, last] = [inside ?? zone, drop.via.at(-1)];
  if (!scope || !last) return undefined;
  const isBound = !!entry?.reasons.some(reason => reason.kind !== 'value' || reason.field !== 'oif');
  const part = inside && CHAIN.exec(drop.chain)?.[3];
  const fix = (): string | undefined => {
    const allowed = allow(dropped, scope, !!part, isBound);
    return allowed && allowed + (isBound ? '' : renewal(dropped));
  };
  if (part) {
    const rich = scope.kind === 'zone' ? richRuleOf(state, scope, last) : undefined;
    return {
      told: `A rule of firewalld's ${scope.kind} ${scope.name} stops it${rich ? `: ${rich.text}` : ''}.`,
      fix,
      evidence: [rich?.place],
    };
  }
  if (scope.kind === 'policy')
    return {told: `Nothing in firewalld's policy ${scope.name} allows it, so its target applies.`, fix};
  const named = `firewalld's ${isBound ? '' : 'default '}zone ${scope.name}`;
  if (drop.hook === 'INPUT') return {told: `It falls in ${named}, where no service or port allows it.`, fix};
  const exit = routingOf(walk)?.device;
  const far = state.firewalldZones?.find(({interfaces}) => exit && interfaces.includes(exit));
  return {told: `No policy allows it from ${named}${far ? ` to zone ${far.name}` : exit ? ` to ${exit}` : ''}.`, fix};
}

/** For a packet that has left by one of its zones with no NAT. */
export function masqueradeByFirewalld(walk: Walk): string | undefined {
  const zones = stepsOf(walk, 'rule').flatMap(step => {
    const isDispatch = /POSTROUTING_(?:POLICIES|ZONES)$/.test(step.chains.at(-1) ?? '');
    return (isDispatch && /^(?:nat_)?POST_(?!policy_)(.+)/.exec(jumpOf(step) ?? '')?.[1]) || [];
  });
  const [zone, {src}] = [zones.at(-1), walk.header];
  if (!zone) return undefined;
  const rich = `rule family="ipv${familyOf(src)}" source address="${src}" masquerade`;
  return `It leaves by firewalld's zone ${quoted(zone)}, which does not masquerade it. ${on(walk.node, sh`firewall-cmd --zone=${zone} --add-rich-rule=${rich}`)} That is for this client alone; --add-masquerade in place of the rule is for all. Either turns on forwarding, and lasts until the next reload unless it is run again with --permanent.`;
}
