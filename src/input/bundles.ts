// What other tools collect from one host. A Retina capture is named CAPTURE-NODE-TIME, and holds a capture of that name
// and the output of commands. An sos report is described in sos.ts. Both hold copies of /proc/net and /proc/sys/net.
// Cilium's archives are described in cilium.ts, and Antrea's in antrea.ts.
import {existsSync} from 'node:fs';
import {antreaCommand, isUnusedOfAntrea} from './antrea.ts';
import {ciliumCommand, isUnusedOfCilium} from './cilium.ts';
import {sosFile} from './sos.ts';

const RETINA = /(?:^|\/)([^/]+)-\d{14}UTC(?:\.tar\.gz)?\//;
/** /proc/net is a link into the folder of the process that reads it, and sos copies it there. */
const PROC_COPY = /(?:^|\/)proc[-/](?:\d+\/)?(net|sys[-/]net)\/(.+)/;
const USED_OF_PROC_NET = /^(?:nf_conntrack|ip_vs|ip_vs_conn|snmp|stat\/nf_conntrack)$/;
const USED_OF_PROC_SYS =
  /^(?:bridge\/.*|netfilter\/nf_conntrack_\w+|ipv[46]\/(?:ip_forward|vs\/.*|conf\/[^/]+\/(?:rp_filter|forwarding|route_localnet|accept_local|src_valid_mark|proxy_arp)))$/;
const HOST_TREE =
  /(?<![^/])(?:etc|proc|sys|usr|var|lib|run|boot|sos_logs|sos_reports|sos_strings)\/|(?<![^/])(?:version\.txt|environment)$/g;

/** An sos report is known by its name or, on disk, by what it holds. */
const isSosTop = (folder: string): boolean =>
  /(?<![^/])sosreport-[^/]+\/$/.test(folder) || existsSync(`${folder}sos_commands`);

/** Bundles hold thousands of files that say nothing of a packet's path, and saved rules that may not be the running ones. */
export function isUnusedInBundle(file: string, isLink: boolean): boolean {
  if (file.includes('.pcap')) return false;
  if (isUnusedOfCilium(file) || isUnusedOfAntrea(file)) return true;
  const command = sosFile(file);
  if (command) return isLink || !command.isUsed;
  if (isLink && isSosTop(file.slice(0, file.lastIndexOf('/') + 1))) return true;
  const isCopy =
    /(?<![^/])proc-(?:sys-)?net\//.test(file) ||
    [...file.matchAll(HOST_TREE)].some(({index}) => isSosTop(file.slice(0, index)));
  if (!isCopy) return RETINA.test(file) && /\/(?:socket-stats\.txt|tcpdump\.log)$/.test(file);
  const [, tree, rest] = PROC_COPY.exec(file) ?? [];
  return !tree || !(tree === 'net' ? USED_OF_PROC_NET : USED_OF_PROC_SYS).test(rest);
}

/** The command that printed a file of a bundle, or would have. */
export function commandOfFile(file: string): string[] | undefined {
  const [, tree, rest] = PROC_COPY.exec(file) ?? [];
  if (tree) return ['cat', `/proc/${tree.replace('-', '/')}/${rest}`];
  return sosFile(file)?.words ?? ciliumCommand(file) ?? antreaCommand(file);
}

/** CAPTURE-NODE, of which only the other folders or the cluster's node names can tell where the node begins. */
export const retinaLabel = (file: string): string | undefined => RETINA.exec(file)?.[1];

/** By label. The capture's name is what all labels share, short of the two words that a node's name has at least. */
export function nodesOfRetina(files: readonly string[]): Map<string, string> {
  const labels = [...new Set(files.flatMap(file => retinaLabel(file) ?? []))];
  const words = labels.map(label => label.split('-'));
  let shared = 0;
  while (words.length > 1 && words.every(each => each.length > shared + 2 && each[shared] === words[0][shared]))
    shared++;
  return new Map(labels.map((label, index) => [label, words[index].slice(shared).join('-')]));
}
