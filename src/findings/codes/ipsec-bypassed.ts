import type {Visit} from '../../analysis/explain/replay.ts';
import {formatPrefix} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import type {Walked} from '../../dataplane/journey.ts';
import {natOf, placesOf, stepsOf} from '../../dataplane/steps.ts';
import {Facing, type Topology} from '../../model/topology/topology.ts';
import {exemptFromNat} from '../advice/ciphers.ts';
import type {Claim, Definition} from '../definition.ts';

const hasPolicies = memo(({cluster}: Topology) =>
  [...cluster.nodes.values()].some(node => node.xfrmPolicies?.all.length),
);

function claimOf(topology: Topology, {walk}: Walked): Claim | undefined {
  const [[bypass], nat] = [stepsOf(walk, 'bypass'), natOf(walk, 'src')];
  if (!bypass || !nat?.via.length || walk.ending.kind !== 'sent') return undefined;
  const {policy, before} = bypass;
  const source = nat.addressKnown ? `the source ${nat.after.src}` : 'another source';
  return {
    node: walk.node,
    message: `${walk.node} sends packets from ${before.src} to ${before.dst} in clear. The IPsec policy for ${formatPrefix(policy.src)} → ${formatPrefix(policy.dst)} takes them, but a ${nat.type} rule then gives them ${source}, which no policy encrypts.`,
    fix: exemptFromNat(topology.stateOf(walk.node), nat),
    evidence: [nat.place, policy.place, ...placesOf([nat.markedBy, nat.via], 8)],
  };
}

/** Source NAT comes before encryption, and takes the packet out of its policy. */
export const ipsecBypassed: Definition = {
  code: 'ipsec-bypassed',
  supersedes: ['unanswered', 'lost-between-nodes', 'missing-route'],
  letsPass: true,

  ofConnection(connection) {
    const {topology} = connection;
    if (!hasPolicies(topology) || connection.outline.original.src === connection.outline.final.src) return undefined;
    const isSeenBare = ({hops}: Visit): boolean =>
      hops.some(hop => hop.direction === 'out' && topology.facing(hop.point) === Facing.Network);
    return connection.opening.visits.flatMap(visit => {
      const claim = visit.agrees && claimOf(topology, visit);
      return claim ? {...claim, restsOn: [!isSeenBare(visit) && {way: [visit]}]} : [];
    })[0];
  },

  ofJourney: ({topology, journey}) => journey.visits.flatMap(visit => claimOf(topology, visit) ?? [])[0],
};
