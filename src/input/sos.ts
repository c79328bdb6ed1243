// An sos report has sos_commands/PLUGIN/COMMAND, with `_` for each space. What it ran in a namespace is named
// ip_netns_exec_NAME_COMMAND, and the networking plugin of later releases puts that into namespaces/NAME/.
import {resolve} from 'node:path';
import {groupBy} from '../base/maps.ts';
import type {Origin} from './namespaces.ts';
import {folderName} from './placement/node-folders.ts';

const COMMAND = /^(|.*\/)sos_commands\/((?:.*\/)?)([^/]+)$/;
const IN_NAMESPACE =
  /^ip_netns_exec_(.+)_((?:ip|ip6?tables-save|nft|conntrack|ss|sysctl|nstat|netstat|tc|bridge)(?:_.*)?)$/;

/** Not what only repeats another dump with counters, nor settings that take effect at the next start. */
const USED = [
  /^ip_(?!.*show_cache)(?:-[^_]+_)*(?:a|addr|address|l|link|r|route|rule|n|neigh|xfrm_state|xfrm_policy)(?:[_.]|$)/,
  /^(?:ip6?tables|nft_|ipset|ipvsadm(?!.*--(?:per|rate|stats|thr))|conntrack_|bridge_.*(?:link|fdb)|tc_.*qdisc)/,
  /^(?:sysctl|dmesg$|nstat|ifconfig|route|arp|netstat_-\w*r|ss_-|tcpdump|wg(?:_show(?:_all)?)?$)/,
  /^kubectl_.*get_.*(?:nodes|pods|services|endpoint|networkpolic)/,
  /^(?:docker|podman)_(?:ps$|inspect_|network_inspect_)|^docker_service_ls$/,
  /^ovs-(?:vsctl_(?:-t_\d+_)?(?:show|list_(?:[Ii]nterface|[Pp]ort))$|ofctl_(?:-O_\w+?_)?(?:show|dump-(?:flows|groups|tlv-map))_)/,
  /^ovs-(?:dpctl_(?:-s_)?show|appctl_(?:dpctl\.(?:show|dump-conntrack)|fdb\.show))|^ov[sn]-appctl_.*ct-zone-list$/,
  /^ovn-nbctl_(?:-[^_]+_)*(?:show|list_(?:ACL|Load_Balancer|NAT|Address_Set|Port_Group|Logical_Switch))$/,
  /^ovn-sbctl_(?:-[^_]+_)*lflow-list$/,
  /^(?:ufw_status|firewall-cmd_--list-all-zones$)/,
];
/** `inspect` is run on these too. */
const NO_CONTAINERS = /\/(?:images|volumes)\/$/;

export type SosFile = {readonly words: string[]; readonly namespace?: string; readonly isUsed: boolean};

/** Undefined for a file that is no command's output. */
export function sosFile(file: string): SosFile | undefined {
  const [, , folder, name] = COMMAND.exec(file) ?? [];
  if (name === undefined) return undefined;
  const [, namespace, command = name] = IN_NAMESPACE.exec(name) ?? [];
  const isUsed = USED.some(pattern => pattern.test(command)) && !NO_CONTAINERS.test(folder);
  return {words: command.replace(/\.txt$/, '').split('_'), namespace, isUsed};
}

/** A report that has neither a name nor namespaces is left to be placed like loose files. */
export function sosOrigins(files: readonly string[]): (file: string) => Origin | undefined {
  const reports = groupBy(files, file => COMMAND.exec(file)?.[1]);
  const tops = [...reports].flatMap(([top, own]) =>
    top !== undefined && (folderName(resolve(top)) || own.some(file => sosFile(file)?.namespace)) ? top : [],
  );
  return file => {
    const top = tops.find(each => file.startsWith(each) && /^(?:sos_commands|proc)\//.test(file.slice(each.length)));
    if (top === undefined) return undefined;
    return {host: folderName(resolve(top)) ?? 'node', namespace: sosFile(file)?.namespace};
  };
}
