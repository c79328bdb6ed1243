// Every code has one row, in the file of rows/ that suits its input. twins.js says what a row is.
import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {test} from 'node:test';
import {CATALOGUE} from '../../src/findings/catalogue.ts';

const folder = new URL('rows/', import.meta.url);
const tables = await Promise.all(readdirSync(folder).map(file => import(new URL(file, folder))));
const rows = tables.flatMap(({ROWS}) => Object.entries(ROWS));

const toldAs = ({certainty, severity, node}) => `${certainty} ${severity}${node ? ` on ${node}` : ''}`;

test('each code of the catalogue has one row, and each row a code', () => {
  assert.deepEqual(rows.map(([code]) => code).sort(), CATALOGUE.map(({code}) => code).sort());
});

for (const [code, {told, faulty, healthy}] of rows) {
  test(`${code} is reported as a ${told}`, async () => {
    const findings = await faulty();
    const others = findings.map(finding => `${finding.code}: ${toldAs(finding)}: ${finding.message}`);
    assert.deepEqual(
      findings.filter(finding => finding.code === code).map(toldAs),
      [told],
      others.join('\n') || undefined,
    );
  });

  test(`${code} spares a healthy twin, which has no other finding either`, async () => {
    assert.deepEqual(await healthy(), []);
  });
}
