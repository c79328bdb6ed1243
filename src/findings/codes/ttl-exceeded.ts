import {lastWalkOf} from '../../dataplane/journey.ts';
import {routingOf} from '../../dataplane/steps.ts';
import {dropClaim, droppedPacket} from '../claims.ts';
import type {Definition} from '../definition.ts';
import {endClause} from '../switch/flow-words.ts';

const FIX = 'Look for a routing loop, or a sender that sets a low TTL.';

export const ttlExceeded: Definition = {
  code: 'ttl-exceeded',
  supersedes: ['missing-route', 'rule-drop'],
  drops: {
    ttl: {
      clause: ({packet}) => `its TTL is ${packet.ttl}`,
      fix: () => FIX,
    },
  },

  ofDrop: dropped =>
    dropped.drop.cause === 'flow' &&
    dropped.drop.reason === 'ttl' &&
    dropClaim(dropped, `${dropped.walk.node} drops ${droppedPacket(dropped)}: ${endClause(dropped.drop)}.`, FIX),

  ofJourney: ({journey}) =>
    journey.circles && {
      node: lastWalkOf(journey).node,
      message: `The packet for ${lastWalkOf(journey).header.dst} goes round: ${journey.visits.map(({walk}) => walk.node).join(' → ')}.`,
      restsOn: journey.visits.map(({walk: {node}}) => ({whole: 'routes', node})),
      fix: 'Correct one of these routes.',
      evidence: journey.visits.map(({walk}) => routingOf(walk)?.route?.place),
    },
};
