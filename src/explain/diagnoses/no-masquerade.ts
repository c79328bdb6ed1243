import {familyOf, inRange, parsePrefix} from '../../base/address.ts';
import {distinctPlaces} from '../../base/place.ts';
import {tunnelOf} from '../../kernel/devices.ts';
import {Depth} from '../layout.ts';
import {type Cause, fault, pointName} from './diagnosis.ts';

export const noMasquerade: Cause = ({what, fate, last, replay}, {site}) => {
  const {node, after, walk} = fate.visit;
  if (
    what !== 'request' ||
    fate.kind !== 'left' ||
    last.tunnel ||
    site.layout.home(after.dst) ||
    site.layout.owner(after.src)
  )
    return undefined;
  const [first] = replay.hops;
  const fromPod =
    site.names.nodeOfPodAddress(after.src) === node ||
    (first.src === after.src && first.direction === 'in' && site.layout.depth(first.point) !== Depth.Other);
  // Without dumps, an address near the pod's own is more likely another pod's than outside the cluster.
  const nearby = parsePrefix(`${after.src}/${familyOf(after.src) === 4 ? 16 : 48}`);
  if (
    (nearby && inRange(nearby, after.dst) && !site.names.nodeOfPodAddress(after.src)) ||
    tunnelOf(site.layout.stateOf(node), last.point.interface)
  )
    return undefined;
  if (!fromPod || site.names.serviceAt(last.protocol, after.dst, after.dport ?? 0)) return undefined;
  const passed = walk.steps.findLast(
    step => step.kind === 'rule' && step.hook === 'POSTROUTING' && /ACCEPT|RETURN/i.test(step.effect),
  );
  const rule = passed?.kind === 'rule' ? passed : undefined;
  return fault(
    'no-masquerade',
    last.direction === 'out' && site.evidence.cluster.objects.nodes.length > 0 ? 'shown' : 'likely',
    node,
    {
      message: `The request leaves the cluster${last.direction === 'out' ? ` at ${pointName(last)}` : ''} with the pod's own address ${after.src}, and nothing comes back. No rule masquerades it${rule ? `: it leaves ${rule.chains.join(' › ')} by ${rule.effect} first` : ''}, and ${after.dst} is unlikely to have a route to pods.`,
      fix: 'Restore the MASQUERADE rule for the pod range, or give the outside network a route to that range.',
      evidence: distinctPlaces([rule?.rule.place]),
    },
  );
};
