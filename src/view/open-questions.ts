import {endOfStep} from '../analysis/check/drift.ts';
import type {Connection} from '../analysis/explain/connection.ts';
import {isUnreadable} from '../analysis/explain/outcome.ts';
import type {Change} from '../analysis/explain/rewrites.ts';
import {formatEnd} from '../base/address.ts';
import {formatPlace} from '../base/problem.ts';
import {isIcmp, Proto} from '../base/protocols.ts';
import {TUNNEL_PORTS} from '../dataplane/linux/tunnels.ts';
import {isOpaque} from '../dataplane/premises.ts';
import {natOf} from '../dataplane/steps.ts';
import {showConntrack, showRules} from '../findings/advice/command.ts';
import {lacking} from '../findings/advice/dumps.ts';
import {lackingMaps} from '../findings/cilium/agent.ts';
import type {Diagnosis} from '../findings/diagnose.ts';
import {isJoinedByLength, TWO_PACKETS} from '../findings/joined-by-length.ts';
import {replacesKubeProxy, runsCilium} from '../model/cilium/role.ts';
import {bridgesWithoutFlows} from '../model/openflow/services.ts';
import {assumptionTexts} from './assumptions.ts';

/** What the evidence leaves open about a connection, each with what would settle it. */
export function openQuestions(
  known: Connection,
  changes: readonly Change[],
  diagnoses: readonly Diagnosis[],
): string[] {
  const doubted = known.opening.visits.flatMap(({walk, node}) =>
    changes.some(change => change.node === node && change.step) ? walk.assumptions.filter(({unusual}) => unusual) : [],
  );
  const rivals = aboutRivalRules(known, changes);
  return [
    ...aboutSnapLength(known),
    ...(changes.some(change => mayBeTwoPackets(known, change)) ? [TWO_PACKETS] : []),
    ...aboutUnmodelled(known, diagnoses),
    ...aboutEndpoints(known),
    ...rivals,
    ...assumptionTexts(doubted),
    ...(rivals.length > 0 ? [] : new Set(aboutDialect(known, changes))),
    ...(diagnoses[0]?.definition.code === 'stale-conntrack' ? [] : aboutMissingRules(known, changes)),
    ...aboutOrigin(known),
    ...aboutTunnel(known),
    ...aboutOrder(known),
  ];
}

/** No rule bears the rewrite out, and the captures hardly do. */
export const mayBeTwoPackets = ({opening}: Connection, {step}: Change): boolean =>
  !step && isJoinedByLength(opening.hops);

const aboutSnapLength = ({summary}: Connection): string[] =>
  isUnreadable(summary)
    ? [
        'The capture cuts its packets off before their TCP flags, so how it went cannot be judged. tcpdump keeps them whole with -s 0.',
      ]
    : [];

/** What no plane models, unless a finding has named it. */
function aboutUnmodelled({opening}: Connection, diagnoses: readonly Diagnosis[]): string[] {
  const isTold = diagnoses.some(({doubts}) =>
    doubts.some(doubt => doubt.kind === 'assumed' && isOpaque(doubt.assumption)),
  );
  return isTold
    ? []
    : assumptionTexts(opening.visits.flatMap(({walk}) => walk.assumptions.filter(isOpaque).slice(0, 1)));
}

function aboutOrder({request}: Connection): string[] {
  const unordered =
    request.length > 1 &&
    request.every(({time, ttl}) => time === null && ttl === null) &&
    request.some(hop => hop.point !== request[0].point);
  return unordered
    ? [
        'The text has neither times nor TTLs, so the order of hops is inferred from interfaces and addresses. `tcpdump -v` without `-t` prints both.',
      ]
    : [];
}

function aboutEndpoints({topology, opening}: Connection): string[] {
  return opening.visits.flatMap(({node, undecided = [], before}) => {
    const servers = [...new Set(undecided.map(endOfStep))];
    const some = `${servers.slice(0, 3).join(', ')}${servers.length > 3 ? ', …' : ''}`;
    if (servers.length === 0) return [];
    const [command] = lacking(
      topology.stateOf(node),
      before.dst,
      undecided[0].by === 'ipvs' ? 'ipvs connections' : 'conntrack',
    );
    return `${node} sends ${formatEnd(before, 'dst')} to one of ${servers.length} endpoints (${some}), and no capture shows which. ${command ? `${command} there would` : 'Its saved connections do not have this one'}.`;
  });
}

function aboutRivalRules({topology, opening}: Connection, changes: readonly Change[]): string[] {
  return changes.flatMap(({node, side, step, before}) => {
    const allowed = opening.visits
      .flatMap(visit => (visit.node === node ? visit.allowed : []))
      .map(walk => natOf(walk, side));
    const other =
      step && allowed.find(one => one && one.place.line !== step.place.line && one.after[side] === step.after[side]);
    if (!other) return [];
    const [command] = lacking(topology.stateOf(node), before.dst, 'rule counters');
    return `The rule at ${formatPlace(other.place)} would give the same result, and the dumps of ${node} do not rule it out.${command ? ` All of ${command} there would.` : ''}`;
  });
}

function aboutMissingRules({topology, original}: Connection, changes: readonly Change[]): string[] {
  const open: string[] = [];
  const ruleless = changes
    .filter(({step, moved, upTo, hidden}) => !step && !moved && !upTo && !hidden)
    .map(({node}) => node);
  for (const node of new Set(ruleless)) {
    const state = topology.stateOf(node);
    const maps = lackingMaps(state);
    if (maps.length > 0) open.push(`Cilium on ${node} may have done that NAT; ${maps.join(', ')} would tell.`);
    else if (state.cilium) open.push(`Neither the saved maps nor the rules of ${node} do that NAT.`);
    // The timeline says so already.
    if (bridgesWithoutFlows(state)) continue;
    if (state.ovs) open.push(`Neither the saved flows nor the rules of ${node} do that NAT.`);
    if (runsCilium(state) || state.ovs) continue;
    const commands = lacking(state, original.dst, 'nft', 'ipvs', 'legacy rules');
    const where =
      commands.length > 0 ? `The rule may be in ${commands.join(' or ')} on ${node}.` : `No rule of ${node} does that.`;
    if (state.rules.tables.length > 0) open.push(`${where} NAT by an eBPF program is in no dump.`);
  }
  return open;
}

function aboutOrigin({topology, original, outcome, request: [first]}: Connection): string[] {
  if (first?.direction !== 'out' || first.dst !== original.dst) return [];
  if (isIcmp(first.protocol) && outcome === 'unknown') return [];
  const state = topology.stateOf(first.point.node);
  const {name, conntrack} = state;
  const fromNodeToPod = topology.ownerOf(first.src) === name && topology.podAt(first.dst);
  if (!fromNodeToPod || conntrack || replacesKubeProxy(state)) return [];
  return [
    `It was first seen leaving ${name}, after any NAT there. ${showConntrack(first.dst)} on that node would show what the client called.`,
  ];
}

/** What the dialect of a cited rule's dump hides. */
function aboutDialect({topology, original}: Connection, changes: readonly Change[]): string[] {
  return changes.flatMap(({node, step}) => {
    const name = step?.via.at(-1)?.table;
    const tables = topology.stateOf(node).rules.tables.filter(table => table.name === name);
    const caveat = tables.every(table => table.caveat) && tables[0]?.caveat;
    return caveat ? `${caveat.replace(/\.?$/, '.')} ${showRules(original.dst)} on ${node} would show all.` : [];
  });
}

function aboutTunnel({summary, original}: Connection): string[] {
  return summary.protocol === Proto.Udp &&
    summary.server.packets === 0 &&
    Object.values(TUNNEL_PORTS).includes(original.dport ?? 0)
    ? [
        'Tunnels use this port. If this is one, the capture holds too little of the packet to open it; tcpdump keeps it all with -s 0 and -w.',
      ]
    : [];
}
