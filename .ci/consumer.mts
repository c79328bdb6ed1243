// A stranger's program: it must compile against the installed types, and get the answer that the command gave.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {explain} from 'hopline';

const printed = JSON.parse(readFileSync('answer.json', 'utf8'));
const {connections} = await explain([process.argv[2]]);
assert.deepEqual(JSON.parse(JSON.stringify(connections)), printed.connections);
assert.ok(connections.some(({translations}) => translations.some(({kind, rule}) => kind === 'DNAT' && rule?.line)));
assert.ok(createRequire(import.meta.url)('hopline/schema.json').definitions);
