import type {Dialect} from '../dialect.ts';
import {ctList, natList} from './connections.ts';
import {endpointList, endpointMap, identityList} from './endpoints.ts';
import {events} from './events.ts';
import {ipcacheList, tunnelList} from './ipcache.ts';
import {lbById, lbFrontends, lbList, lbSourceRanges} from './load-balancer.ts';
import {policyMaps, policyRules} from './policy.ts';
import {egressList, metricsList, nodeList, otherReports} from './reports.ts';
import {serviceList} from './services.ts';
import {config, status} from './settings.ts';

/** Matches a line of the agent's JSON, by which that is known even if it is cut. */
export const CILIUM_JSON =
  /"(?:EndpointID|NextHeader|frontend-address|endpointSelector|kube-proxy-replacement|security-relevant)"|"identity=\d|"\S+ \(\d+\) \(\d+\)/;

/** In the order of reading: the counts of --frontends go into the plain list. */
export const CILIUM_DIALECTS: readonly Dialect[] = [
  ...[status, config, lbList, lbFrontends, lbById, lbSourceRanges, serviceList, ctList, natList],
  ...[ipcacheList, tunnelList, endpointList, endpointMap, identityList, policyMaps, policyRules],
  ...[metricsList, nodeList, egressList, events, otherReports],
];
