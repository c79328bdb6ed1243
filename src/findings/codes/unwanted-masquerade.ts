import {whatIf} from '../../analysis/explain/scene.ts';
import {withEnd} from '../../base/address.ts';
import {isByRules} from '../../dataplane/drops.ts';
import {dropOf, placesOf} from '../../dataplane/steps.ts';
import {admitsByRange} from '../cilium/denial.ts';
import type {Definition} from '../definition.ts';

/** A policy that admits the client drops it under the address that an earlier node gave it. */
export const unwantedMasquerade: Definition = {
  code: 'unwanted-masquerade',

  noteOn({scene, topology, failure, opening, original}) {
    if (failure?.what !== 'request' || failure.fate.kind !== 'dropped') return undefined;
    const {visit} = failure.fate;
    const drop = dropOf(visit.walk);
    const earlier = opening.visits.slice(0, opening.visits.indexOf(visit)).flatMap(({changes}) => changes);
    const change = drop && !drop.outer && earlier.find(({side, moved}) => side === 'src' && !moved);
    if (!change) return undefined;
    const walks = isByRules(drop) ? whatIf(scene, visit, withEnd(visit.before, 'src', original)) : [];
    const isByPolicy = drop.cause === 'cilium-policy' && admitsByRange(topology, visit.node, drop, original.src);
    if (!isByPolicy && (walks.length === 0 || walks.some(dropOf))) return undefined;
    const {node, step} = change;
    return {
      node,
      message: `${isByPolicy ? 'A range in a policy of the pod' : `The rules of ${visit.node}`} would admit the client's own address ${original.src}, but ${node} had changed it to ${visit.before.src}.`,
      restsOn: [{way: walks.map(walk => ({walk}))}],
      fix: topology.podHomeOf(original.src)
        ? `Make kube-proxy's --cluster-cidr and the network plugin's pool cover ${original.src}, and turn off masqueradeAll.`
        : `Keep the client's address with externalTrafficPolicy: Local, under which only nodes with a pod answer. Admitting ${isByPolicy ? 'the identity that it gets' : visit.before.src} instead admits every client that ${node} masquerades.`,
      evidence: step && [step.place, ...placesOf([step.markedBy, step.via])],
    };
  },
};
