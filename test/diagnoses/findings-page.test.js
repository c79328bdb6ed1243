import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {test} from 'node:test';

const read = path => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');

/** A code is written as `code: 'x'`, `code = 'x'`, as the first argument of these calls, or before a sentence in a pair. */
const CODE =
  /(?:\bcode(?::| =)|\b(?:fault|note|report|plain)\()\s*'([a-z-]+)'|\[\s*'([a-z]+-[a-z-]+)',\s*'[A-Z][a-z]* /g;

test('docs/findings.md lists the codes in the source, each once, and no others', () => {
  const sources = readdirSync(new URL('../../src', import.meta.url), {recursive: true}).filter(file =>
    /^(audit|explain|kernel|live|trace)\b.*\.ts$/.test(file),
  );
  const codes = sources.flatMap(file => [...read(`src/${file}`).matchAll(CODE)].map(match => match[1] ?? match[2]));
  const listed = [...read('docs/findings.md').matchAll(/^\| `([a-z-]+)` \|/gm)].map(match => match[1]);
  assert.deepEqual(listed.sort(), [...new Set(codes)].sort());
});
