// The Docker sample, whole or edited.
import {mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {gatherEvidence} from '../../src/input/gather.ts';
import {ROOT} from '../input/folder.js';

const SAMPLE = join(ROOT, 'samples/docker-ufw/dock1');
const scratch = mkdtempSync(join(tmpdir(), 'hopline-test-'));
process.on('exit', () => rmSync(scratch, {recursive: true}));

export const sampleText = name => readFileSync(join(SAMPLE, name), 'utf8');

/** For each host, its files that differ from the sample's: a text, a function of the old text, or null for none. */
export function hostsFolder(hosts) {
  const folder = mkdtempSync(join(scratch, 'case-'));
  for (const [host, edits] of Object.entries(hosts)) {
    mkdirSync(join(folder, host));
    for (const name of new Set([...readdirSync(SAMPLE), ...Object.keys(edits)])) {
      const edit = edits[name];
      const content = typeof edit === 'function' ? edit(sampleText(name)) : edit;
      if (edit !== null) writeFileSync(join(folder, host, name), content ?? readFileSync(join(SAMPLE, name)));
    }
  }
  return folder;
}

export const dockerHost = (edits = {}) => gatherEvidence([hostsFolder({dock1: edits})]);

export const admitsAll = rules => rules.replace('-A INPUT ', '-A INPUT -j ACCEPT\n-A INPUT ');
export const NO_ENGINE = {'docker-ps.txt': null, 'docker-network-inspect.txt': null};
