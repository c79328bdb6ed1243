import {type Bucket, type FlowBridge, type Group, PORTS} from '../../../model/openflow/flow.ts';
import type {Surroundings} from './passage.ts';
import {portOf} from './ports.ts';

const MOST_WATCHED = 32;

/** A bucket is live if it watches nothing, or a port that is up, or a group with a live bucket. */
function isLive(bridge: FlowBridge, {watchPort = PORTS.NONE, watchGroup}: Bucket, depth = 0): boolean {
  if (watchPort === PORTS.NONE && watchGroup === undefined) return true;
  const port = portOf(bridge, watchPort);
  const mayExist = watchPort === PORTS.CONTROLLER || bridge.ports.some(({number}) => number === undefined);
  if (watchPort !== PORTS.NONE && (port ? !port.isDown : mayExist)) return true;
  const watched = watchGroup === undefined || depth === MOST_WATCHED ? undefined : bridge.groups.get(watchGroup);
  return watched?.buckets.some(bucket => isLive(bridge, bucket, depth + 1)) ?? false;
}

/** The buckets that get the packet, each with its chance. */
export function bucketsFor(
  bridge: FlowBridge,
  group: Group,
  draw: Surroundings['draw'],
): {bucket: Bucket; share: number}[] {
  if (group.type === 'all' || group.type === 'indirect') return group.buckets.map(bucket => ({bucket, share: 1}));
  const live = group.buckets.filter(bucket => (group.type === 'ff' || bucket.weight > 0) && isLive(bridge, bucket));
  if (group.type === 'ff' || live.length === 0) return live.slice(0, 1).map(bucket => ({bucket, share: 1}));
  const total = live.reduce((sum, {weight}) => sum + weight, 0);
  const share = ({weight}: Bucket): number => weight / total;
  const bucket = draw(live, share);
  return [{bucket, share: share(bucket)}];
}
