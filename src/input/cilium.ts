// Cilium's archives. A bugtool has the output of each command that it ran on one node, as cmd/COMMAND.md with `-` for each
// space. A sysdump has Kubernetes objects as KIND-TIME.yaml, and each agent's bugtool in a folder named after its pod.
import {existsSync} from 'node:fs';
import {basename, dirname, resolve} from 'node:path';
import {groupBy} from '../base/maps.ts';
import type {KubeObjects} from '../model/cluster.ts';
import {readText} from './body.ts';
import type {InputFile} from './files.ts';
import {withOrigins} from './namespaces.ts';
import type {Piece} from './pieces.ts';

const TIME = String.raw`\d{8}-\d{6}`;
const BUGTOOL = /^(.*\/)(?:cmd\/(?:(?<name>[^/]+)\.md$)?|conf\/|(?:envoy|pprof)-[^/]*$)/;
const STAMPED = new RegExp(`^(.*?/)([^/]+)-(${TIME})(?:[-.][^/]*)?(?:/|$)`);
const OF_POD = new RegExp(`/(?:cilium-bugtool|hubble-flows)-([a-z][^/]*)-${TIME}(?:[./]|$)`);

/** Not the raw maps, nor what only repeats another dump. */
const USED_COMMANDS = [
  /^cilium(?:-dbg)? (?:status|config|(?:service|endpoint|identity|node) list$|policy get$|service list -o json)/,
  /^cilium(?:-dbg)? bpf (?:(?:lb|ct|nat|ipcache|tunnel|endpoint|metrics|egress) list|policy get)/,
  /^ip (?:-\S+ )*(?:a|l|r|n|rule|route|xfrm)(?: |$)|^ip6?tables(?:-nft|-legacy)?-save|^ipset list/,
  /^(?:sysctl|ss|dmesg|hostname)(?: |$)|^bpftool net|^tc (?:filter|-d -s qdisc)/,
];
const USED_OBJECTS =
  /^(?:k8s-(?:nodes|pods|services|endpoints|endpointslices|namespaces|networkpolicies)|cilium(?:(?:clusterwide)?networkpolicies|endpoints|identities|nodes|(?:-config)?-configmap))$/;
/** The others fail wherever their feature is off. */
const NEEDED = /^cilium(?:-dbg)? (?:status|bpf (?:lb list$|ct|ipcache|endpoint|policy))|^ip a$/;

/** Is a bugtool's by its name or, on disk, by what it holds. */
function inBugtool(file: string): {top: string; name?: string} | undefined {
  const found = BUGTOOL.exec(resolve(file));
  if (!found) return undefined;
  const [, top] = found;
  const isOne = basename(top).startsWith('cilium-bugtool-') || existsSync(`${top}cmd/hostname.md`);
  return isOne ? {top, name: found.groups?.name} : undefined;
}

/** What the entry of a sysdump is called that a file is, or lies in, without its time. */
function inSysdump(file: string): string | undefined {
  const path = resolve(file);
  for (let from = 0, found = STAMPED.exec(path); found; found = STAMPED.exec(path.slice(from))) {
    const [{length}, above, name, time] = found;
    const top = path.slice(0, from) + above;
    const isOne = /sysdump/.test(basename(top)) || existsSync(`${top}k8s-pods-${time}.yaml`);
    if (isOne && !name.includes('sysdump')) return name;
    from += length - 1;
  }
  return undefined;
}

function commandIn(name: string): string {
  const [tool] = /^(?:cilium-dbg|ip6?tables(?:-nft|-legacy)?-save|[^-]*)/.exec(name) ?? [''];
  // A device's name may have hyphens of its own.
  const [, words, device = '', side = ''] =
    /^(.*?)(?:(?<=-dev)-(.*)-(ingress|egress))?$/.exec(name.slice(tool.length)) ?? [];
  return `${tool}${words.replace(/-(-*)/g, ' $1')} ${device} ${side}`.trim();
}

/** The command that printed a file of either archive, or would have. */
export function ciliumCommand(file: string): string[] | undefined {
  const name = inBugtool(file)?.name;
  if (name) return commandIn(name).split(' ');
  const entry = inSysdump(file) ?? '';
  if (entry.startsWith('hubble-flows-')) return ['hubble', 'observe'];
  return USED_OBJECTS.test(entry) ? ['kubectl', 'get', entry, '-A'] : undefined;
}

export function isUnusedOfCilium(file: string): boolean {
  const [bugtool, entry] = [inBugtool(file), inSysdump(file)];
  if (bugtool) {
    const command = commandIn(bugtool.name ?? '');
    // It is large, and adds only the names of the Services, which a sysdump has.
    return !USED_COMMANDS.some(pattern => pattern.test(command)) || (entry !== undefined && command.endsWith('json'));
  }
  if (basename(file) === 'cilium-sysdump.log') return true;
  if (entry === undefined || /^(?:cilium-bugtool|hubble-flows)-/.test(entry)) return false;
  return !USED_OBJECTS.test(entry) || !file.endsWith('.yaml');
}

const FAILED = /^> Error while running '/;

/** A bugtool adds a line to the output of a command that failed or took too long. What came before it may be a part. */
export function bugtoolFailure(lines: readonly string[], command: readonly string[]) {
  const at = lines.findLastIndex(line => FAILED.test(line));
  if (at < 0) return undefined;
  const why = lines[at].replace(/^.*': +/, '').slice(0, 200);
  const message = `${command.join(' ')} failed when this was collected, so what it would show is unknown: ${why}`;
  return {before: lines.slice(0, at), message: NEEDED.test(command.join(' ')) ? message : undefined};
}

/** Output of Cilium's that lists nothing, and so can be known only by the name of its file or by its headings. */
export function listsNothing(file: string, lines: readonly string[]): boolean {
  const filled = lines.filter(line => line.trim() !== '');
  const isNamed = /cilium|hubble/.test(basename(file)) && filled.every(line => /^(?:\[]|\{}|null)$/.test(line));
  return isNamed || (filled.length > 0 && filled.every(line => line.startsWith('# tc filter show ')));
}

/**
 * The pods of a sysdump say whose each bugtool is. Any other names its host as a prompt would, which gives way to the
 * user's own folder, unless several lie side by side.
 */
export function withAgentsNodes(pieces: Piece[], files: readonly InputFile[], {pods}: KubeObjects): Piece[] {
  const hosts = new Map<string, string>();
  const hostOfPod = new Map<string, string>();
  for (const {file, body} of files.filter(({file}) => basename(file) === 'hostname.md')) {
    const [top, host] = [inBugtool(file)?.top, /^[\w.-]+$/m.exec(readText(body))?.[0]];
    if (top && host) hosts.set(top, host);
    if (host) hostOfPod.set(OF_POD.exec(resolve(file))?.[1] ?? '', host);
  }
  if (hosts.size === 0 && !files.some(({file}) => OF_POD.test(resolve(file)))) return pieces;
  for (const {name, node} of pods) if (node) hostOfPod.set(name, node);
  // An archive lies where the folder in it would be unpacked to.
  const beside = groupBy(hosts.keys(), top => dirname(top).replace(/\/[^/]+\.(?:tar|tgz|gz)$/, ''));
  const crowded = new Set([...beside.values()].filter(tops => tops.length > 1).flat());
  const placed = withOrigins(pieces, file => {
    const [pod, top = ''] = [OF_POD.exec(resolve(file))?.[1], inBugtool(file)?.top];
    const host = pod ? (hostOfPod.get(pod) ?? pod) : crowded.has(top) && hosts.get(top);
    return host ? {host} : undefined;
  });
  return placed.map(piece => {
    const host = hosts.get(inBugtool(piece.input.file)?.top ?? '');
    return host && piece.section && !piece.input.given ? {...piece, section: {...piece.section, host}} : piece;
  });
}
