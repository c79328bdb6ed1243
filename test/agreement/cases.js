import {existsSync, readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {ROOT} from '../input/folder.js';

const FURTHER_CASES = '../shared/cases';
/** These hold a case in each folder. The other folders of test/fixtures are one case each. */
const COLLECTIONS = ['samples', ...['explain', 'faults', 'hosts', 'missed'].map(name => `test/fixtures/${name}`)];
const WITHOUT_CAPTURES = ['test/fixtures/rules', 'test/fixtures/saved-state'];

const foldersIn = parent =>
  readdirSync(join(ROOT, parent), {withFileTypes: true})
    .filter(entry => entry.isDirectory())
    .map(({name}) => join(parent, name));

/** Declares a test for each recorded case that has captures, and whose evidence `suits` it. `body` gets the case's folder. */
export async function onEveryCase(title, body, suits = () => true) {
  const own = [...COLLECTIONS, 'test/fixtures']
    .flatMap(foldersIn)
    .filter(folder => ![...COLLECTIONS, ...WITHOUT_CAPTURES].includes(folder));
  const hasFurther = existsSync(join(ROOT, FURTHER_CASES));
  const folders = [];
  for (const folder of [...own, ...(hasFurther ? foldersIn(FURTHER_CASES) : [])]) {
    const evidence = await gatherEvidence([join(ROOT, folder)]);
    if (evidence.captures.length > 0 && suits(evidence)) folders.push(folder);
  }
  for (const folder of folders) test(`${folder}: ${title}`, () => body(join(ROOT, folder)));
  if (!hasFurther) test(`${FURTHER_CASES}: ${title}`, {skip: 'there is no such folder'});
}

export const faultsOf = ({findings}) => findings.filter(({severity}) => severity === 'fault');
