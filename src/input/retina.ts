// A Retina capture has one folder or archive for each node, named CAPTURE-NODE-TIME. It holds a capture of the same
// name, the output of commands with each command's line above it, and copies of /proc/net and /proc/sys/net.

const FOLDER = /(?:^|\/)([^/]+)-\d{14}UTC(?:\.tar\.gz)?\//;
const USED_OF_PROC_NET = /^(?:nf_conntrack|ip_vs|ip_vs_conn|snmp|stat|stat\/nf_conntrack)$/;
const USED_OF_PROC_SYS =
  /^(?:bridge(?:\/.*)?|netfilter(?:\/nf_conntrack_\w+)?|ipv[46](?:\/ip_forward|\/vs(?:\/.*)?|\/conf(?:\/[^/]+(?:\/(?:rp_filter|forwarding|route_localnet|accept_local|src_valid_mark|proxy_arp))?)?)?)$/;

/** Most of the copied files say nothing of a packet's path, and there are thousands. */
export function isUnusedRetinaFile(path: string): boolean {
  const [, copy, rest] = /(?:^|\/)proc-(net|sys-net)\/(.+)/.exec(path) ?? [];
  if (copy) return !(copy === 'net' ? USED_OF_PROC_NET : USED_OF_PROC_SYS).test(rest);
  return FOLDER.test(path) && /\/(?:socket-stats\.txt|tcpdump\.log)$/.test(path);
}

/** The command that would have printed a copied file. */
export function retinaCommand(file: string): string[] | undefined {
  const [, copy, rest] = /(?:^|\/)proc-(net|sys-net)\/(.+)/.exec(file) ?? [];
  return copy ? ['cat', `/proc/${copy.replace('-', '/')}/${rest}`] : undefined;
}

/** CAPTURE-NODE, of which only the other folders or the cluster's node names can tell where the node begins. */
export const retinaLabel = (file: string): string | undefined => FOLDER.exec(file)?.[1];

/** By label. The capture's name is what all labels share, short of the two words that a node's name has at least. */
export function nodesOfRetina(files: readonly string[]): Map<string, string> {
  const labels = [...new Set(files.flatMap(file => retinaLabel(file) ?? []))];
  const words = labels.map(label => label.split('-'));
  let shared = 0;
  while (words.length > 1 && words.every(each => each.length > shared + 2 && each[shared] === words[0][shared]))
    shared++;
  return new Map(labels.map((label, index) => [label, words[index].slice(shared).join('-')]));
}
