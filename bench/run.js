import {mkdtempSync, rmSync} from 'node:fs';
import {cpus, tmpdir} from 'node:os';
import {join, resolve} from 'node:path';
import {Option, program} from 'commander';
import {hopline, median} from './measure.js';
import {SECTIONS} from './sections.js';
import {generate} from './shapes/generate.js';
import {SHAPES} from './shapes/shapes.js';
import {heading} from './table.js';

program
  .name('npm run bench --')
  .description('Times hopline beside its peers. Needs tcpdump, tcptrace, tshark and tmux, and 7 GB of temporary space.')
  .argument('[load]', 'a folder of recorded NODE/INTERFACE.pcap files with their state (default: generated)')
  .addOption(new Option('--only <section...>', 'these sections').choices(Object.keys(SECTIONS)))
  .addOption(new Option('--shapes <shape...>', 'in that section, only these').choices(Object.keys(SHAPES)))
  .option('--scale <factor>', 'of the generated inputs; the goals are for 1', Number, 1)
  .option('--runs <count>', 'of hopline for each figure, of which the median counts', Number, 3)
  .parse();
const {only = Object.keys(SECTIONS), shapes = Object.keys(SHAPES), scale, runs} = program.opts();

const scratch = mkdtempSync(join(tmpdir(), 'hopline-bench-'));
process.on('exit', () => rmSync(scratch, {recursive: true, force: true}));
process.on('SIGINT', () => process.exit(130));

let load = program.args[0] && resolve(program.args[0]);
const bench = {
  runs,
  shapes,
  frames: 4_200_000 * scale,
  services: Math.max(2, Math.round(10_000 * scale)),
  seconds: Math.max(1, 5 * scale),
  explain: (folder, ...flags) => median(runs, () => hopline('explain', folder, ...flags)),
  load() {
    if (!load) {
      load = join(scratch, 'load');
      generate(load, bench.frames, SHAPES.web);
    }
    return load;
  },
  inScratch(work) {
    const folder = mkdtempSync(join(scratch, 'input-'));
    const result = work(folder);
    rmSync(folder, {recursive: true});
    return result;
  },
};

console.log(`${cpus().length} × ${cpus()[0].model}, Node.js ${process.version}; wall time, the median of ${runs}`);
for (const name of only) {
  heading(name);
  await SECTIONS[name](bench);
}
