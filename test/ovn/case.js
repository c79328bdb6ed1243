// A recording of real OVN under a NetworkPolicy, and ways to change its dumps.
import assert from 'node:assert/strict';
import {trace} from '../../src/index.ts';
import {saved} from '../diff/states.js';
import {filesOf} from '../input/folder.js';

const FILES = filesOf('test/fixtures/ovn');

export const FLOWS = node => `${node}/ovs-ofctl-dump-flows-br-int.txt`;
export const GROUPS = node => `${node}/ovs-ofctl-dump-groups-br-int.txt`;
export const [ACLS, LOGICAL] = ['ovn-nbctl-list-acl.txt', 'ovn-sbctl-lflow-list.txt'];

/** A folder with the case. Each change is given a file's text, and the files that `without` matches are left out. */
export function caseWith(changes = {}, without = /^$/) {
  const files = Object.fromEntries(Object.entries(FILES).filter(([name]) => !without.test(name)));
  for (const [name, change] of Object.entries(changes)) {
    files[name] = change(`${FILES[name] ?? ''}`);
    assert.notEqual(files[name], `${FILES[name]}`, `nothing was changed in ${name}`);
  }
  return saved(files);
}

export const withoutLines = pattern => text =>
  text
    .split('\n')
    .filter(line => !pattern.test(line))
    .join('\n');

export async function findingFor(folder, from, to) {
  const {branches} = await trace([folder], {from, to});
  return branches[0].findings[0];
}
