import {basename, dirname} from 'node:path';
import {groupBy} from '../../base/maps.ts';
import {withoutExtensions} from '../part-name.ts';
import {kindOf, type Member} from './site.ts';
import {Traits} from './traits.ts';
import {hasRole, isTopic, looksLikeHost, wordsOf} from './words.ts';

/** `members` are those for which it is the nearest folder that could be a node. */
type Folder = {readonly path: string; readonly name: string; readonly members: readonly Member[]};

/** Folders that a tool makes for one host, with that host's name in them or none. */
const BUNDLE = /^sosreport-(.+?)(?:-\d{4}-?\d\d-?\d\d.*)?$|^cilium-bugtool-.*|^(?:sos_commands|\.+)$/;

/** What Antrea's support bundle puts before the name of a node. */
const ANTREA_AGENT = /^agent_(?!\d+$)/;

export function folderName(path: string): string | undefined {
  const name = withoutExtensions(basename(path)).replace(BUNDLE, '$1').replace(ANTREA_AGENT, '');
  return wordsOf(name).every(isTopic) ? undefined : name;
}

/** The nearest folder above that is not merely a topic, as `pcaps` is, and all within a bundle are. */
function folderAbove(path: string, topics?: ReadonlySet<string>): string {
  const above = dirname(path.replace(/(?<![^/])(sos_commands|proc[-/]sys[-/]net)\/.*/, '$1'));
  if (dirname(above) === above) return '';
  return folderName(above) && !topics?.has(above) ? above : folderAbove(above, topics);
}

function foldersOf(members: readonly Member[], topics?: ReadonlySet<string>): Folder[] {
  return [...groupBy(members, ({piece}) => folderAbove(piece.input.file, topics))].flatMap(([path, held]) =>
    path ? {path, name: folderName(path) as string, members: held} : [],
  );
}

/** Folders that share out one host's files between them: no two hold the same kind, and none is named like a host. */
function topicsAmong(folders: readonly Folder[], known: ReadonlySet<string>): Set<string> {
  const byPath = new Map(folders.map(folder => [folder.path, folder]));
  const byName = groupBy(folders, ({name}) => name);
  const topics = [...groupBy(folders, ({path}) => folderAbove(path))].flatMap(([parent, siblings]) => {
    const kinds = [...siblings, byPath.get(parent)].flatMap(each => [...new Set(each?.members.map(kindOf))]);
    if (new Set(kinds).size < kinds.length) return [];
    // Two such folders are as likely to be two hosts, of which the user has saved little.
    const isOfOneHost =
      hasRole(folderName(parent) ?? '') || (siblings.length > 2 && !kinds.some(kind => kind.startsWith('capture')));
    const mayBeHost = (name: string): boolean => name.length === 1 || known.has(name) || looksLikeHost(name);
    const found = siblings.filter(({name}) => !mayBeHost(name) && (isOfOneHost || byName.get(name)?.[1]));
    const traits = found.map(({members}) => new Traits(members));
    return traits.some((one, index) => traits.slice(0, index).some(other => one.differsFrom(other))) ? [] : found;
  });
  return new Set(topics.map(({path}) => path));
}

/** The node that each member's folder is. A folder is none if it holds several, or is merely where files lie. */
export function findNodeFolders(members: readonly Member[], known: ReadonlySet<string>): Map<Member, string> {
  const topics = topicsAmong(foldersOf(members), known);
  const folders = foldersOf(members, topics);
  const parents = new Set(folders.map(({path}) => folderAbove(path, topics)));
  const isNode = ({path, name, members: held}: Folder): boolean => {
    if (known.has(name) || hasRole(name)) return true;
    const labelled = held.filter(member => member.name.label !== '' && member.name.label !== name);
    const ofHosts = labelled.map(member => member.name).filter(({role, host}) => role && host);
    const twins = [...groupBy(ofHosts, ({role}) => role).values()];
    if (parents.has(path) || twins.some(group => group.some(({host}) => host !== group[0].host))) return false;
    const [{input}] = held.map(({piece}) => piece);
    const isBelowArgument = input.depth >= input.file.slice(path.length).split('/').length - 1;
    const captures = labelled.filter(({piece}) => piece.capture).map(member => member.name);
    const looksLoose = new Set(captures.map(({label}) => label)).size > 1 || captures.some(each => each.interface);
    const isOnePaste = held.length > 1 && held.every(({piece}) => piece.input === input);
    return isBelowArgument || folders.length > 1 || !(looksLoose || isOnePaste);
  };
  return new Map(folders.filter(isNode).flatMap(folder => folder.members.map(member => [member, folder.name])));
}
