// `antctl supportbundle` saves agent_NODE.tar.gz for each node, with a file for each command, and one for the controller.
import {existsSync} from 'node:fs';
import {resolve} from 'node:path';

const UNUSED =
  /\/(?:logs\/.*|agentinfo|controllerinfo|memprofile|goroutinestacks|memberlist|networkpolicies|addressgroups|appliedtogroups)$/;

const isBundle = (folder: string): boolean =>
  /\/(?:agent_[^/]+|controller(?:_[^/]+|\.tar\.gz))$/.test(folder) ||
  ['agentinfo', 'controllerinfo'].some(name => existsSync(`${folder}/${name}`));

export function isUnusedOfAntrea(file: string): boolean {
  const path = resolve(file);
  const found = UNUSED.exec(path);
  return found ? isBundle(path.slice(0, found.index)) : /\/support-bundles_[^/]*\/clusterinfo$/.test(path);
}

/** `groups` may be empty, and the bridge need not have a port of its own that would name it. */
const COMMANDS: Readonly<Record<string, string>> = {
  groups: 'ovs-ofctl dump-groups',
  ovsports: 'ovs-ofctl dump-ports-desc br-int',
  ipset: 'ipset list',
  nftables: 'nft list table',
};

export function antreaCommand(file: string): string[] | undefined {
  const [, folder, name] = /^(.*)\/(groups|ovsports|ipset|nftables)$/.exec(resolve(file)) ?? [];
  return name && isBundle(folder) ? COMMANDS[name].split(' ') : undefined;
}
