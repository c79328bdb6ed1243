import type {Connection} from '../../analysis/explain/connection.ts';
import type {Visit} from '../../analysis/explain/replay.ts';
import {formatEnd, sameEnd} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {natOf, stepsOf} from '../../dataplane/steps.ts';
import {forgetFlow} from '../advice/command.ts';
import {lacking} from '../advice/dumps.ts';
import type {Claim, Definition} from '../definition.ts';

const NEW_SOCKET = 'Make the client open a new socket.';

/** NAT rules are read for a connection's first packet only; a client that keeps its port keeps the old answer. */
function staleAt(visit: Visit, {topology, summary: {opened, protocol}}: Connection): Claim | undefined {
  const {node, entry, walk, before, after} = visit;
  const rule = natOf(walk, 'dst');
  if (!rule || sameEnd('dst', after, rule.after)) return undefined;
  // With the entry in hand, a table that no dump shows leaves it likely; a chain that none shows might explain the entry.
  const rulesMayExplain = walk.blind && (!entry || opened || stepsOf(walk, 'rule').some(step => step.leadsToUnseen));
  const isSuggested = entry || (!opened && visit.hops.some(hop => hop.direction === 'out'));
  if (rulesMayExplain || !isSuggested) return undefined;
  const [command] = lacking(topology.stateOf(node), before.dst, 'conntrack');
  const went = sameEnd('dst', after, before) ? 'on untranslated' : `to ${formatEnd(after, 'dst')}`;
  return {
    node,
    message: `${entry ? 'An old conntrack entry' : 'Something, most likely an old conntrack entry,'} on ${node} sends this flow ${went}, where no current rule would: a new connection to ${formatEnd(before, 'dst')} goes to ${formatEnd(rule.after, 'dst')}.`,
    restsOn: [
      !entry && {unless: command ? `${command} on ${node} would show it.` : 'It was gone when the table was saved.'},
      rule.by === 'ipvs' ? {whole: 'ipvs', node} : {rules: rule.via, node},
      {way: [visit]},
    ],
    fix:
      rule.by === 'ipvs' || rule.by === 'map'
        ? NEW_SOCKET
        : `${NEW_SOCKET} Or delete the entry. ${forgetFlow(node, {...before, protocol}, after.dst)}`,
    evidence: [entry?.place, rule.place],
    citesOwnRecord: entry !== undefined,
  };
}

export const staleConntrack: Definition = {
  code: 'stale-conntrack',
  isAboutTarget: true,
  // An old entry is the very reason that the rules disagree.
  supersedes: ['wrong-tunnel-endpoint', 'rules-disagree'],

  ofFailure: ({what, replay}, connection) =>
    what === 'request' && replay.visits.map(visit => staleAt(visit, connection)).find(Boolean),

  /** Logs and metrics expect no answer, so nothing is seen to fail, and only the entry itself can tell. */
  ofConnection(connection) {
    const {summary} = connection;
    const isOneWay = summary.protocol === Proto.Udp && summary.server.packets === 0 && connection.outcome === 'unknown';
    // An outline is shared only where no node on the way has entries.
    return (
      isOneWay &&
      !connection.outline.clientPorts &&
      connection.opening.visits.map(visit => visit.entry && staleAt(visit, connection)).find(Boolean)
    );
  },
};
