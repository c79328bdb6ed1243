import {readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {build} from 'esbuild';

/** Every run needs these, and finding their many small files takes longer than a small case does. */
const BUNDLED = [
  'chalk',
  'commander',
  'fast-string-width',
  'fast-wrap-ansi',
  'fastest-levenshtein',
  'ip-num',
  'shell-quote',
  'valibot',
];

const {dependencies, optionalDependencies} = JSON.parse(readFileSync('package.json', 'utf8'));

rmSync('dist', {recursive: true, force: true});
const {metafile} = await build({
  entryPoints: {
    cli: 'src/cli.ts',
    'kubectl-hopline': 'src/kubectl-hopline.ts',
    index: 'src/index.ts',
    'cap-child': 'src/acquire/live/cap-child.ts',
    host: 'src/acquire/state/host.sh',
    'node-script': 'src/acquire/collect/node-script.sh',
  },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  metafile: true,
  external: Object.keys({...dependencies, ...optionalDependencies}).filter(name => !BUNDLED.includes(name)),
  // Bundled CommonJS reaches Node's own modules through `require`.
  banner: {
    js: "import {createRequire as requireFrom} from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  loader: {'.sh': 'copy'},
  platform: 'node',
  target: 'node20',
  format: 'esm',
  logLevel: 'warning',
});

const packages = new Set(Object.keys(metafile.inputs).flatMap(path => path.match(/(?<=node_modules\/)[^/]+/) ?? []));
const notices = [...packages].sort().map(name => {
  const licence = readdirSync(`node_modules/${name}`).find(file => /^licen[cs]e/i.test(file));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${licence}`, 'utf8')}`;
});
writeFileSync('dist/LICENSES.txt', notices.join('\n\n'));
