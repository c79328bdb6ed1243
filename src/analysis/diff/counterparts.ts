// Who on the other side stands for a pod, a Service or a node.

import {type Address, familyOf} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {interfaceTowards} from '../../model/addresses.ts';
import {type Cluster, objectName, type Pod, type Service} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import {Facing, facingOf} from '../../model/topology/topology.ts';
import {type Both, both, other, type When} from './both.ts';
import {mirrorOf} from './mirror.ts';
import type {Sides} from './sides.ts';

/** The suffixes that controllers give to pods have no vowels, and neither 0, 1 nor 3 (apimachinery's rand.String). */
const GENERATED = /(?:-[b-df-hj-np-tv-xz24-9]{6,10}|-\d{8,})?-[b-df-hj-np-tv-xz24-9]{5}$/;

const workloadOf = (pod: Pod): string => objectName(pod).replace(GENERATED, '');

const podsByName = memo(({objects}: Cluster) => new Map(objects.pods.map(pod => [objectName(pod), pod])));
const podsByWorkload = memo(({objects}: Cluster) => groupBy(objects.pods, workloadOf));
const servicesByName = memo(({objects}: Cluster) => new Map(objects.services.map(each => [objectName(each), each])));
export const servicesByAddress = memo(
  ({objects}: Cluster) => new Map(objects.services.flatMap(each => each.clusterIps.map(ip => [ip, each] as const))),
);
const backendsIn = memo(
  ({objects}: Cluster) => new Set(objects.services.flatMap(({backends = []}) => backends.map(({address}) => address))),
);

export const podsAt = memo(({objects}: Cluster) =>
  groupBy(
    objects.pods.filter(
      ({hostNetwork, addresses, terminating}) => !hostNetwork && !terminating && addresses.length > 0,
    ),
    ({node}) => node,
  ),
);

/** A pod's link that the other node or moment lacks. */
export const isPassingLink = (pair: Both<NodeState>, when: When, device: string | undefined): boolean =>
  !!device && !pair[other(when)].interfaces.has(device) && facingOf(pair[when], device) === Facing.Pod;

export class Counterparts {
  private readonly clusters: Both<Cluster>;
  /** Between two nodes, the address that is to one what this is to the other. */
  readonly mirror: (address: Address) => Address;

  constructor(readonly sides: Sides) {
    this.clusters = both(when => sides.topologies[when].cluster);
    this.mirror = sides.isTwoNodes ? mirrorOf(this.clusters, sides.pairs[0]) : address => address;
  }

  /** The node of that name, and the one that it is compared with. */
  pairOf(when: When, name: string): Both<NodeState> | undefined {
    const paired = this.sides.pairs.find(pair => pair[when].name === name);
    if (paired) return paired;
    const swapped = this.sides.pairs.find(pair => pair[other(when)].name === name);
    const [one, another] = both(each => this.clusters[each].nodes.get(swapped?.[other(each)].name ?? name));
    return one && another && [one, another];
  }

  serviceOf(when: When, service: Service): Service | undefined {
    return servicesByName(this.clusters[other(when)]).get(objectName(service));
  }

  /** Undefined for a pod that came or went with none in its place. From two nodes, the same pod is called. */
  addressOf(when: When, address: Address, role: 'client' | 'server'): Address | undefined {
    const {topologies, isTwoNodes} = this.sides;
    const inFamily = (addresses?: readonly Address[]) => addresses?.find(each => familyOf(each) === familyOf(address));
    const pod = topologies[when].podAt(address);
    if (pod)
      return inFamily(
        (isTwoNodes && role === 'client' ? this.opposite(when, pod) : this.successor(when, pod))?.addresses,
      );
    const service = servicesByAddress(this.clusters[when]).get(address);
    if (service) return inFamily(this.serviceOf(when, service)?.clusterIps) ?? address;
    const image = this.mirror(address);
    const isPassing = this.isBehindPassingLink(when, address) || this.isBehindPassingLink(other(when), image);
    return isPassing || topologies[other(when)].podAt(image) ? undefined : image;
  }

  /** A name that the server has on both sides. Undefined for a pod or endpoint that only this side has. */
  lastingName(when: When, address: Address): string | undefined {
    const [own, theirs] = [this.clusters[when], this.clusters[other(when)]];
    const pod = this.sides.topologies[when].podAt(address);
    if (!pod) return backendsIn(own).has(address) && this.isPassing(when, address) ? undefined : address;
    // A new pod that no Service lists has only inherited the address.
    const isHeir =
      !podsByName(theirs).has(objectName(pod)) && (backendsIn(own).size === 0 || backendsIn(own).has(address));
    return isHeir ? undefined : objectName(pod);
  }

  /** It is that of a pod or endpoint here, and not of the same pod on the other side. */
  isPassing(when: When, address: Address): boolean {
    const [pod, there] = [when, other(when)].map(each => this.sides.topologies[each].podAt(address));
    const isEndpoint = (each: When): boolean => backendsIn(this.clusters[each]).has(address);
    if (!pod) return (isEndpoint(when) && !isEndpoint(other(when))) || this.isBehindPassingLink(when, address);
    return this.sides.isTwoNodes ? pod.node === this.sides.pairs[0][when].name : pod.name !== there?.name;
  }

  /** Neither a pod nor an endpoint has it here, though one does on the other side, or it is a new target among the pods. */
  isAbandoned(when: When, address: Address, isNewTarget: boolean): boolean {
    const [own, theirs] = [this.sides.topologies[when], this.sides.topologies[other(when)]];
    const listsPods = own.cluster.objects.pods.length > 0;
    const isForPod = !!theirs.podAt(address) || (isNewTarget && !!own.podHomeOf(address) && !own.ownerOf(address));
    return listsPods && !own.podAt(address) && isForPod && !backendsIn(own.cluster).has(address);
  }

  private isBehindPassingLink(when: When, address: Address): boolean {
    const home = this.sides.topologies[when].podHomeOf(address);
    const pair = home ? this.pairOf(when, home) : undefined;
    return !!pair && isPassingLink(pair, when, interfaceTowards(pair[when], address));
  }

  private successor(when: When, pod: Pod): Pod | undefined {
    const [own, theirs] = [this.clusters[when], this.clusters[other(when)]];
    if (own.objects === theirs.objects) return pod;
    const same = podsByName(theirs).get(objectName(pod));
    if (same) return same;
    const heirs = (podsByWorkload(theirs).get(workloadOf(pod)) ?? []).filter(
      each => !podsByName(own).has(objectName(each)) && each.addresses.length > 0,
    );
    return heirs.find(({node}) => node === pod.node) ?? heirs[0];
  }

  /** The pod on the other node that is most like it. */
  private opposite(when: When, pod: Pod): Pod | undefined {
    const pair = this.pairOf(when, pod.node ?? '');
    if (!pair || pair[0].name === pair[1].name) return this.successor(when, pod);
    const pods = podsAt(this.clusters[other(when)]).get(pair[other(when)].name) ?? [];
    return (
      pods.find(each => workloadOf(each) === workloadOf(pod)) ??
      pods.find(({namespace}) => namespace === pod.namespace) ??
      pods[0]
    );
  }
}
