import {existsSync, readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {ROOT} from '../input/folder.js';

const FURTHER_CASES = '../shared/cases';
/** The other folders of test/fixtures are one case each. */
const COLLECTIONS = ['samples', 'test/fixtures/explain', 'test/fixtures/faults'];
const WITHOUT_CAPTURES = ['test/fixtures/rules', 'test/fixtures/saved-state'];

const foldersIn = parent =>
  readdirSync(join(ROOT, parent), {withFileTypes: true})
    .filter(entry => entry.isDirectory())
    .map(({name}) => join(parent, name));

/** Declares a test for each recorded case. `body` gets the case's folder and the test's context. */
export function onEveryCase(title, body) {
  const own = [...COLLECTIONS, 'test/fixtures']
    .flatMap(foldersIn)
    .filter(folder => ![...COLLECTIONS, ...WITHOUT_CAPTURES].includes(folder));
  const hasFurther = existsSync(join(ROOT, FURTHER_CASES));
  for (const folder of [...own, ...(hasFurther ? foldersIn(FURTHER_CASES) : [])])
    test(`${folder}: ${title}`, context => body(join(ROOT, folder), context));
  if (!hasFurther) test(`${FURTHER_CASES}: ${title}`, {skip: 'there is no such folder'});
}

export const faultsOf = ({findings}) => findings.filter(({severity}) => severity === 'fault');
