// sysctl -w, a write to /proc/sys, and the module that brings the settings of bridges.
import {familyOf} from '../../base/address.ts';
import {startsWithAny} from '../dialect.ts';
import {dottedName} from '../linux/sysctl.ts';
import {Unreadable} from '../rules/steps.ts';
import {type Change, deviceNamed, orMeant, refused, undumped, unmodelled} from './change.ts';

/** Those that a walk or a finding reads. */
const MODELLED = startsWithAny(
  /net\.ipv4\.(?:ip_forward|icmp_echo_ignore_all|tcp_fwmark_accept|fwmark_reflect|fib_multipath_use_neigh)$/,
  /net\.ipv4\.conf\.[^.]+\.(?:(?:bc_)?forwarding|rp_filter|route_localnet|accept_local|src_valid_mark|proxy_arp(?:_pvlan)?)$/,
  /net\.ipv4\.vs\.(?:conntrack|snat_reroute|conn_reuse_mode|backup_only|drop_packet|cache_bypass)$/,
  /net\.ipv6\.(?:icmp\.echo_ignore_all|fwmark_reflect|conf\.[^.]+\.(?:(?:force_)?forwarding|accept_ra))$/,
  /net\.bridge\.bridge-nf-call-(?:ip6?|arp)tables$/,
  /net\.netfilter\.nf_conntrack_(?:max|tcp_be_liberal|tcp_loose|(?:tcp|udp|sctp)_timeout\w*)$/,
);
const OF_DEVICE = /^net\.ipv([46])\.conf\.([^.]+)\.(\w+)$/;
const IP_FORWARD = 'net.ipv4.ip_forward';

function put({node, place}: Change, name: string, value: string): void {
  node.sysctls.set(name, {value, place});
}

const current = ({node}: Change, name: string): string | undefined => node.sysctls.get(name)?.value;

/** The setting of that name for each device that a dump shows it of, and for `all` and `default`. */
const alike = ({node}: Change, family: string, setting: string): string[] =>
  [...node.sysctls.keys()].filter(name => name.startsWith(`net.ipv${family}.conf.`) && name.endsWith(`.${setting}`));

/** Only a new value reaches the devices (devinet_sysctl_forward). */
function forwardIpv4(change: Change, value: string): void {
  const before = current(change, IP_FORWARD) ?? current(change, 'net.ipv4.conf.all.forwarding');
  if (before === value) return;
  const names = alike(change, '4', 'forwarding');
  if (before === undefined && names.some(name => current(change, name) !== value))
    throw undumped(IP_FORWARD, 'sysctl net');
  for (const name of [IP_FORWARD, ...names]) put(change, name, value);
}

/** A router forgets the default routes that it was told of, but where accept_ra is 2 (rt6_purge_dflt_routers). */
function forgetRouters(change: Change): void {
  const {node} = change;
  node.routes &&= node.routes.filter(({prefix, protocol, nextHops: [hop]}) => {
    const accepts = current(change, `net.ipv6.conf.${hop?.device?.replaceAll('.', '/')}.accept_ra`);
    // Where it is 0, a program of the node made the route.
    return !(protocol === 'ra' && prefix.length === 0 && accepts !== '2' && accepts !== '0');
  });
}

/** A device follows the default until it has an address, or a value of its own (devinet_copy_dflt_conf). */
function followDefault(change: Change, setting: string, value: string): void {
  const before = current(change, `net.ipv4.conf.default.${setting}`);
  for (const {name, addresses} of change.node.allAddressesKnown ? change.node.interfaces.values() : []) {
    const own = `net.ipv4.conf.${name.replaceAll('.', '/')}.${setting}`;
    const hasAddress = addresses.some(({prefix}) => familyOf(prefix.address) === 4);
    if (!hasAddress && before !== undefined && current(change, own) === before) put(change, own, value);
  }
}

export function setSysctl(change: Change, typed: string, value: string): void {
  const {node} = change;
  const name = dottedName(typed).replace('net.nf_conntrack_max', 'net.netfilter.nf_conntrack_max');
  const [, family, device, setting] = OF_DEVICE.exec(name) ?? [];
  if (!MODELLED.test(name))
    throw new Unreadable(`${name} is not modelled${node.sysctls.has(name) ? '' : orMeant(name, node.sysctls.keys())}`);
  if (node.sysctls.size === 0) throw undumped('the settings', 'sysctl net');
  if (!/^\d+$/.test(value)) throw refused(`${name} takes a number`);
  if (name.startsWith('net.bridge.') && node.bridgeNetfilterAbsent)
    throw refused(`there is no ${name} until \`modprobe br_netfilter\``);
  if (device && device !== 'all' && device !== 'default' && !node.sysctls.has(name))
    deviceNamed(node, device.replaceAll('/', '.'));
  if (name === IP_FORWARD || name === 'net.ipv4.conf.all.forwarding') {
    forwardIpv4(change, value);
    return;
  }
  if (family === '4' && device === 'default' && setting !== 'forwarding') followDefault(change, setting, value);
  if (family === '6' && setting === 'forwarding' && device !== 'default' && value !== '0') forgetRouters(change);
  if (name === 'net.ipv6.conf.all.forwarding') {
    for (const each of alike(change, family, setting)) put(change, each, value);
    for (const each of value === '0' ? alike(change, family, 'force_forwarding') : [])
      if (!/\.(?:all|default)\./.test(each)) put(change, each, value);
  }
  put(change, name, value);
}

export function changeSysctl(change: Change): void {
  const settings = change.words.slice(1).filter(word => !/^(?:-[wqe]+|--(?:write|quiet|ignore))$/.test(word));
  if (settings.some(word => word.startsWith('-'))) throw unmodelled('any form but `sysctl -w NAME=VALUE`');
  if (settings.length === 0) throw refused('it sets nothing');
  for (const setting of settings) {
    const [, name, value] = /^([^=]+)=(.+)$/.exec(setting) ?? [];
    if (!name) throw refused(`"${setting}" is not NAME=VALUE`);
    setSysctl(change, name.trim(), value.trim());
  }
}

/** `echo 1 > FILE`, or `echo 1 | tee FILE`. */
export function echoToProc(change: Change): void {
  const [, value, path] = /^echo (?:-n )?(\S+) (?:>>?|\| (?:sudo )?tee) (\/proc\/sys\/\S+)$/.exec(change.text) ?? [];
  if (!path) throw unmodelled('writing to any file but one in /proc/sys');
  setSysctl(change, path, value);
}

export function loadModule(change: Change): void {
  const {node, words} = change;
  if (words.slice(1).join().replace('-', '_') !== 'br_netfilter')
    throw unmodelled('loading any module but br_netfilter');
  if (current(change, 'net.bridge.bridge-nf-call-iptables') !== undefined) return;
  if (!node.bridgeNetfilterAbsent) throw undumped('whether it is loaded', 'sysctl net');
  node.bridgeNetfilterAbsent = undefined;
  for (const tool of ['iptables', 'ip6tables', 'arptables']) put(change, `net.bridge.bridge-nf-call-${tool}`, '1');
}
