import {type Cause, fault, packetName} from './diagnosis.ts';

export const missingRoute: Cause = (failure, {site}) => {
  const {fate, replay} = failure;
  const visit = replay.visits.findLast(one => one.hops.length > 0) ?? fate.visit;
  const {dst} = visit.after;
  const home = site.layout.owner(dst) ? undefined : site.names.nodeOfPodAddress(dst);
  const route = visit.walk.steps.findLast(step => step.kind === 'route' && !step.outer);
  if (!home || home === visit.node || route?.kind !== 'route' || route.route?.prefix.length !== 0) return undefined;
  return fault('missing-route', 'shown', visit.node, {
    message: `${visit.node} has no route to ${dst}, a pod address of ${home}, so the ${packetName(failure)} takes the default route${route.via ? ` to ${route.via}` : ''} and does not come to ${home}.`,
    fix: `Restart the network plugin on ${visit.node}, so that it adds the route to the pods of ${home} again.`,
    evidence: [route.route.place],
  });
};
