import {familyOf} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {Icmp6Type, IcmpType, Proto} from '../../base/protocols.ts';
import {groupType} from '../../model/addresses.ts';
import {deviceSetting, type NamedSetting, settingOf} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {liveHops} from '../../model/route-table.ts';
import {assume, drop, type Run} from '../engine/run.ts';
import {FIELDS} from '../netfilter/fields.ts';
import type {UnmodelledSetting} from '../premises.ts';

// The settings of ip-sysctl.rst and ipvs-sysctl.rst that have no place of their own in the walk. docs/model.md has all.

const isSet = (setting: NamedSetting | undefined): setting is NamedSetting => !!setting && setting.value !== '0';

/** Drops the packet and returns true if the setting is on. */
function dropsBy(run: Run, setting: NamedSetting | undefined): boolean {
  if (!isSet(setting)) return false;
  drop(run, 'switched-off', {evidence: [setting.place], setting});
  return true;
}

export const refusesFamily = (run: Run): boolean =>
  familyOf(run.header.dst) === 6 && dropsBy(run, deviceSetting(run.node, run.iif, 'disable_ipv6', 6));

export function ignoresPing(run: Run): boolean {
  const [echo, name] =
    run.header.protocol === Proto.Icmp
      ? [IcmpType.Echo, 'net.ipv4.icmp_echo_ignore_all']
      : [Icmp6Type.Echo, 'net.ipv6.icmp.echo_ignore_all'];
  return FIELDS.icmpType(run) === echo && dropsBy(run, settingOf(run.node, name));
}

const always = (): boolean => true;
const isFor = (type: string) => (run: Run) => groupType(run.node, run.header.dst) === type;
const isMarkedAnswer = ({connection: {flow}}: Run): boolean =>
  flow?.direction === 'reply' && flow.opening?.steps.some(step => step.kind === 'rule' && step.mark !== 0) === true;

type When = 'input' | 'output' | 'route' | 'ipvs';

/** The settings that are not modelled: where each acts, and on which packets. */
export const UNMODELLED = {
  'net.ipv4.conf.all.bc_forwarding': ['input', isFor('broadcast')],
  'net.ipv4.conf.all.mc_forwarding': ['input', isFor('multicast')],
  'net.ipv6.conf.all.mc_forwarding': ['input', isFor('multicast')],
  'net.ipv4.tcp_fwmark_accept': ['output', isMarkedAnswer],
  'net.ipv4.fwmark_reflect': ['output', isMarkedAnswer],
  'net.ipv6.fwmark_reflect': ['output', isMarkedAnswer],
  'net.ipv4.fib_multipath_use_neigh': ['route', ({way}) => !!way.route && liveHops(way.route).length > 1],
  'net.ipv4.vs.backup_only': ['ipvs', always],
  'net.ipv4.vs.drop_packet': ['ipvs', always],
  'net.ipv4.vs.cache_bypass': ['ipvs', always],
} satisfies Record<string, [When, (run: Run) => boolean]>;

const unmodelledOn = memo((node: NodeState) =>
  (Object.keys(UNMODELLED) as UnmodelledSetting[]).flatMap(name => {
    const setting = settingOf(node, name);
    return isSet(setting) ? {name, value: setting.value} : [];
  }),
);

export function assumeSettings(run: Run, now: When): void {
  for (const setting of unmodelledOn(run.node)) {
    const [when, concerns] = UNMODELLED[setting.name];
    if (when === now && concerns(run)) assume(run, {about: 'unmodelled-setting', ...setting});
  }
}
