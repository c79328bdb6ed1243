import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, readdirSync, readFileSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {test} from 'node:test';
import {parse} from 'shell-quote';
import {hopline, root} from '../explain/hopline.js';

const pages = [
  'README.md',
  ...readdirSync(`${root}docs`)
    .filter(name => name.endsWith('.md'))
    .map(name => `docs/${name}`),
];
const blocks = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, body]) => body);

for (const page of pages) {
  const text = readFileSync(root + page, 'utf8');

  // A console block is a command and its output. A line of "…" stands for lines left out, and "cd" may come first.
  for (const block of blocks(text, 'console')) {
    const [, cwd, command, shown] = /^(?:\$ cd (.*)\n)?\$ hopline (.*)\n([\s\S]*)/.exec(block);
    test(`${page} shows what "hopline ${command}" prints`, () => {
      const {stdout} = hopline(parse(command), {cwd});
      for (const run of shown.split(/^…\n/m))
        assert.ok(stdout.includes(run), `not in the output:\n${run}\nwhich is:\n${stdout}`);
    });
  }

  for (const code of blocks(text, 'js')) {
    test(`the program in ${page} prints what its comments say`, () => {
      const printed = execFileSync(process.execPath, ['--input-type=module', '-e', code], {
        cwd: root,
        encoding: 'utf8',
      });
      assert.deepEqual(
        printed.trimEnd().split('\n'),
        [...code.matchAll(/^\/\/ (.*)/gm)].map(([, line]) => line),
      );
    });
  }

  test(`the links of ${page} lead to files`, () => {
    const targets = [...text.matchAll(/]\((?!https?:)([^)#]+)/g)].map(([, target]) => target);
    assert.deepEqual(
      targets.filter(target => !existsSync(join(root, dirname(page), target))),
      [],
    );
  });
}
