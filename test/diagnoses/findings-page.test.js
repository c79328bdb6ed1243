import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {test} from 'node:test';
import {CATALOGUE} from '../../src/findings/catalogue.ts';
import {PRECEDENCE} from '../../src/findings/diagnose.ts';

const codes = CATALOGUE.map(({code}) => code).sort();

test('docs/findings.md lists the codes of the catalogue, each once, and no others', () => {
  const page = readFileSync(new URL('../../docs/findings.md', import.meta.url), 'utf8');
  assert.deepEqual([...page.matchAll(/^\| `([a-z-]+)` \|/gm)].map(match => match[1]).sort(), codes);
});

test('each code has the file of its name, and each such file is in the catalogue', () => {
  const files = readdirSync(new URL('../../src/findings/codes', import.meta.url));
  assert.deepEqual(files.map(file => file.replace('.ts', '')).sort(), codes);
});

test('no code supersedes itself, and each is asked before all that it supersedes', () => {
  const order = PRECEDENCE.inOrder.map(({code}) => code);
  for (const [index, code] of order.entries())
    assert.deepEqual(
      order.slice(0, index + 1).filter(other => PRECEDENCE.supersedes(code, other)),
      [],
      code,
    );
});

test('a code supersedes only codes of the catalogue', () => {
  assert.deepEqual(
    CATALOGUE.flatMap(({supersedes = []}) => supersedes).filter(code => !codes.includes(code)),
    [],
  );
});
