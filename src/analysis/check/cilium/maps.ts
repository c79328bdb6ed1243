import {memo} from '../../../base/maps.ts';
import {runsCilium} from '../../../model/cilium/role.ts';
import type {NodeState} from '../../../model/node.ts';
import type {Topology} from '../../../model/topology/topology.ts';
import {type Inspection, quietly} from '../inspection.ts';
import {ipcacheDrift} from './ipcache-drift.ts';
import {lbDrift} from './lb-drift.ts';
import type {MapDrift} from './map-drift.ts';

const driftOn = (inspection: Inspection, node: NodeState): MapDrift[] =>
  runsCilium(node)
    ? [...lbDrift(inspection, node), ...ipcacheDrift(inspection, node)].map(each => ({...each, node: node.name}))
    : [];

/** All that is out of date in the maps of the nodes that run Cilium. */
export const mapDrift = (inspection: Inspection): MapDrift[] =>
  [...inspection.cluster.nodes.values()].flatMap(node => driftOn(inspection, node));

const known = memo((topology: Topology) => memo((node: NodeState) => driftOn(quietly(topology), node)));

/** The same for one node, for a connection that failed there. */
export const mapDriftOn = (topology: Topology, node: string): MapDrift[] => known(topology)(topology.stateOf(node));
