import {arp} from './arp.ts';
import {bridgeFdb} from './bridge-fdb.ts';
import {conntrack} from './conntrack.ts';
import {conntrackStats} from './conntrack-stats.ts';
import type {Dialect} from './dialect.ts';
import {ifconfig} from './ifconfig.ts';
import {ipAddr} from './ip-addr.ts';
import {ipBrief} from './ip-brief.ts';
import {ipNeigh} from './ip-neigh.ts';
import {ipRoute} from './ip-route.ts';
import {ipRule} from './ip-rule.ts';
import {ipvsConnections} from './ipvs-connections.ts';
import {ipvsadm} from './ipvsadm.ts';
import {kernelLog} from './kernel-log.ts';
import {nstat} from './nstat.ts';
import {routeTable} from './route-table.ts';
import {sysctl} from './sysctl.ts';

export const ADDRESS_DIALECTS: readonly Dialect[] = [ipAddr, ipBrief, ifconfig];

/** In the order of reading: the exact before the lossy, and addresses before the dumps that may use host names. */
export const DIALECTS: readonly Dialect[] = [
  ...ADDRESS_DIALECTS,
  ipRoute,
  routeTable,
  ipRule,
  ipNeigh,
  arp,
  bridgeFdb,
  sysctl,
  ipvsadm,
  ipvsConnections,
  conntrack,
  conntrackStats,
  nstat,
  kernelLog,
];
