import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {dirname, join} from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';

const own = path => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const ORDER =
  'base packet capture model dumps input correlate dataplane analysis findings survey view output tui acquire commands';
const LAYERS = ORDER.split(' ');

/** Runs a linter on a source tree that has one file for each import, and gives what it prints. */
function lint(context, imports, [tool, ...args]) {
  const root = mkdtempSync(join(tmpdir(), 'hopline-layers-'));
  context.after(() => rmSync(root, {recursive: true}));
  const write = (file, text) => {
    mkdirSync(dirname(join(root, 'src', file)), {recursive: true});
    writeFileSync(join(root, 'src', file), text);
  };
  for (const [index, [folder, what, file]] of imports.entries()) {
    write(file, 'export enum Flag {}\nexport enum Col {}\n');
    write(`${folder}/case${index}.ts`, `import ${what} from '${folder.replace(/\w+/g, '..')}/${file}';\n`);
  }
  cpSync(own('biome.json'), join(root, 'biome.json'));
  return spawnSync(own(`node_modules/.bin/${tool}`), [...args, 'src'], {cwd: root, encoding: 'utf8'}).stdout;
}

test('each rule of the layers refuses its import, and no other', context => {
  const imports = [
    ...LAYERS.map((layer, index) => [
      layer,
      'type {Col}',
      LAYERS[index + 1] ? `${LAYERS[index + 1]}/a.ts` : 'cli.ts',
      `${layer}-imports-only-earlier-layers`,
    ]),
    ['novel', '{Col}', 'novel/a.ts', 'every-folder-is-a-layer'],
    ['model', '{Col}', 'capture/a.ts', 'state-knows-no-captures'],
    ['dumps', '{Col}', 'packet/a.ts', 'state-knows-no-captures'],
    ['dataplane', 'type {Col}', 'correlate/a.ts', 'state-knows-no-captures'],
    ['findings', '{Col}', 'correlate/join/a.ts', 'only-traffic-leaves-the-correlator'],
    ['tui', 'type {Col}', 'correlate/connections/a.ts', 'only-traffic-leaves-the-correlator'],
    ['dataplane/engine', '{Col}', 'dataplane/ipvs/a.ts', 'the-engine-runs-no-plane-by-name'],
    ['dataplane/engine', 'type {Col}', 'dataplane/ipvs/a.ts'],
    ['view', '{Col}', 'correlate/traffic.ts'],
    ['acquire', '{Col}', 'correlate/connections/a.ts'],
  ];
  const printed = lint(context, imports, ['depcruise', '--config', own('.build/layers.js'), '--output-type=json']);
  const {violations} = JSON.parse(printed).summary;
  assert.deepEqual(
    imports.map((_, index) => violations.find(({from}) => from.endsWith(`/case${index}.ts`))?.rule.name),
    imports.map(([, , , rule]) => rule),
  );
});

test("past the correlator, a row's flags may be imported and its columns may not", context => {
  const imports = [
    ['analysis/explain', '{Col}', 'packet/row.ts'],
    ['analysis/explain', '{Flag}', 'packet/row.ts'],
    ['correlate', '{Col}', 'packet/row.ts'],
  ];
  const printed = lint(context, imports, ['biome', 'lint', '--reporter=github']);
  assert.deepEqual(printed.match(/(?<=^::error.*noRestrictedImports.*)case\d/gm), ['case0']);
});
