import {CILIUM_DIALECTS} from './cilium/dialects.ts';
import {wgConf, wgDump, wgShow} from './cipher/wireguard.ts';
import {xfrmPolicy, xfrmState} from './cipher/xfrm.ts';
import {containers} from './containers/containers.ts';
import type {Dialect} from './dialect.ts';
import {bridgeFdb} from './linux/bridge-fdb.ts';
import {conntrack} from './linux/conntrack.ts';
import {conntrackStats, nstat} from './linux/counters.ts';
import {firewalldZones, ufwStatus} from './linux/firewalls.ts';
import {ifconfig} from './linux/ifconfig.ts';
import {ipAddr} from './linux/ip-addr.ts';
import {ipBrief} from './linux/ip-brief.ts';
import {ipRoute} from './linux/ip-route.ts';
import {ipRule} from './linux/ip-rule.ts';
import {ipvsConnections} from './linux/ipvs-connections.ts';
import {ipvsadm} from './linux/ipvsadm.ts';
import {kernelLog} from './linux/kernel-log.ts';
import {arp, ipNeigh} from './linux/neighbours.ts';
import {programs} from './linux/programs.ts';
import {qdisc} from './linux/qdisc.ts';
import {routeTable} from './linux/route-table.ts';
import {sockets} from './linux/sockets.ts';
import {sysctl} from './linux/sysctl.ts';
import {OVS_DIALECTS} from './ovs/switch.ts';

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
  wgDump,
  wgShow,
  wgConf,
  xfrmPolicy,
  xfrmState,
  ipvsadm,
  ipvsConnections,
  conntrack,
  conntrackStats,
  nstat,
  programs,
  qdisc,
  sockets,
  containers,
  ufwStatus,
  firewalldZones,
  ...CILIUM_DIALECTS,
  ...OVS_DIALECTS,
  kernelLog,
];
