// hopline's side of host.sh.
import {readFileSync} from 'node:fs';
import {quote} from 'shell-quote';
import {counted} from '../../base/words.ts';
import type {Pod} from '../../model/cluster.ts';
import type {CaptureSettings} from '../capture-settings.ts';

/** Which of a host's other network namespaces to take. */
export type NamespaceChoice = {
  /** Containers, or namespaces by their own names. */
  readonly container?: readonly string[];
  readonly pods?: readonly Pod[];
  /** How many to take that nobody named. */
  readonly maxNetns: number;
};

/** A line of `list_namespaces`. */
export type Listed = {readonly role: string; readonly inode: string; readonly name: string; readonly path: string};

export const hostShell = (): string => readFileSync(new URL('./host.sh', import.meta.url), 'utf8');

export const assignments = (variables: Record<string, string>): string[] =>
  Object.entries(variables).map(([name, value]) => `${name}=${quote([value])}`);

export const hasOwnNetwork = (pod: Pod): boolean => !pod.hostNetwork;

/** What `list_namespaces` goes by. */
export const namespaceVariables = ({container = [], pods = [], maxNetns}: NamespaceChoice) => ({
  wanted: [...container, ...pods.filter(hasOwnNetwork).map(({name, addresses}) => `${name}=${addresses[0]}`)].join(' '),
  most_namespaces: String(maxNetns),
});

export const parseListed = (lines: readonly string[]): Listed[] =>
  lines.flatMap(line => {
    const [, role, inode, name, path = ''] = /^(\w+) (\d+) ([\w.-]+)(?: (.*))?$/.exec(line) ?? [];
    return role ? {role, inode, name, path} : [];
  });

export const isRead = ({role}: Listed): boolean => ['named', 'passage', 'home'].includes(role);

/** With -i, passages are left out like the interfaces that it does not name. */
export const capturedRoles = (settings: CaptureSettings): string[] =>
  settings.interface ? ['named'] : ['named', 'passage'];

export const isCaptured = ({role}: Listed, settings: CaptureSettings): boolean =>
  capturedRoles(settings).includes(role);

/** By role: why namespaces are left out. The printed script says the same. */
export const LEFT_OUT = {
  surplus: 'there are too many; name those that matter with --pod or --container, or raise --max-netns',
  closed: 'to enter one takes nsenter and CAP_SYS_ADMIN',
} as const;

export const leftOutNotes = (listed: readonly Listed[]): string[] =>
  Object.entries(LEFT_OUT).flatMap(([why, words]) => {
    const {length} = listed.filter(({role}) => role === why);
    return length > 0 ? `leaving out ${counted(length, 'network namespace')}: ${words}` : [];
  });

/** The names that none of the hosts has. */
export const absentEverywhere = ([first = [], ...others]: readonly (readonly Listed[])[]): string[] => {
  const lacks = (listed: readonly Listed[]): string[] =>
    listed.filter(({role}) => role === 'absent').map(({name}) => name);
  return lacks(first).filter(name => others.every(listed => lacks(listed).includes(name)));
};
