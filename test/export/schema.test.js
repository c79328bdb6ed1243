import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import Ajv from 'ajv';
import {SCHEMA_FILE, schemaText} from '../../.build/schema.js';
import {TOUR} from '../input/folder.js';
import {answer} from './command.js';

const published = readFileSync(SCHEMA_FILE, 'utf8');
const ajv = new Ajv({allowUnionTypes: true}).addSchema(JSON.parse(published), 'hopline');

test('the published schema is what the types give', () => {
  assert.ok(published === schemaText(), 'schema.json is out of date: run `npm run schema`');
});

for (const [type, ...args] of [
  ['ExplainAnswer', 'explain', TOUR, '--packets'],
  ['Trace', 'trace', TOUR, '--from', 'client', '--to', 'web:80', '--misses'],
  ['Audit', 'check', TOUR],
  ['Diff', 'diff', TOUR, '--nodes', 'slave,master', '--change', 'slave: iptables -P OUTPUT ACCEPT'],
  ['FlowsAnswer', 'flows', `${TOUR}/master/wlo1.pcap`],
]) {
  test(`${args[0]} --json fits the schema`, () => {
    const document = answer(...args);
    for (const name of ['hopline', `hopline#/definitions/${type}`])
      assert.ok(ajv.validate(name, document), ajv.errorsText());
    const [field] = Object.keys(document);
    assert.equal(ajv.validate('hopline', {...document, [field]: undefined}), false);
  });
}
