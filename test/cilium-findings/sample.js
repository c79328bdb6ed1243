// samples/cilium-policy with some of its files changed.
import {mkdirSync, mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {dirname, join} from 'node:path';
import {after} from 'node:test';
import {explain, trace} from '../../src/index.ts';
import {filesOf} from '../input/folder.js';

const FILES = filesOf('samples/cilium-policy');

const scratch = mkdtempSync(join(tmpdir(), 'hopline-cilium-'));
after(() => rmSync(scratch, {recursive: true, force: true}));

export const GONE = () => undefined;

/** Each edit is a pattern of file names, and a function of their text. `added` are further files. Gives the paths. */
export function sample(edits = [], added = {}) {
  const folder = mkdtempSync(join(scratch, 'case-'));
  for (const [name, original] of Object.entries({...FILES, ...added})) {
    const content = edits.reduce(
      (text, [pattern, edit]) => (text !== undefined && pattern.test(name) ? edit(String(text)) : text),
      original,
    );
    mkdirSync(dirname(join(folder, name)), {recursive: true});
    if (content !== undefined) writeFileSync(join(folder, name), content);
  }
  return [folder];
}

export const without = pattern => text =>
  text
    .split('\n')
    .filter(line => !pattern.test(line))
    .join('\n');

/** An edit of the list of Kubernetes objects. */
export const objects = edit => [
  /kubectl\.json/,
  text => JSON.stringify({kind: 'List', items: edit(JSON.parse(text).items)}, null, 1),
];

export const NO_MAPS = [/\/cilium-.*txt/, GONE];

export async function connectionsIn(paths) {
  const {connections} = await explain(paths);
  return port => connections.find(({client}) => client.endsWith(`:${port}`));
}

export const traced = async (paths, from, to, protocol) => (await trace(paths, {from, to, protocol})).branches[0];

export const cited = ({file, line}) => `${file.replace(/.*case-\w+\//, '')}:${line}`;

/** A line of `cilium-dbg monitor`. */
export const monitorDrop = (reason, ends, identities = '48830->21477') =>
  `xx drop (${reason}) flow 0x14a878a8 to endpoint 99, ifindex 5, file bpf_lxc.c:2118, , identity ${identities}: ${ends} tcp SYN\n`;
