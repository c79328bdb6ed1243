import {spawnSync} from 'node:child_process';
import {readdirSync} from 'node:fs';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';

const pathOf = relative => fileURLToPath(new URL(relative, import.meta.url));

export const TOUR = pathOf('../samples/service-tour');
export const HOPLINE = [process.execPath, pathOf('../dist/cli.js')];

export const capturesIn = folder =>
  readdirSync(folder, {recursive: true})
    .filter(file => file.endsWith('.pcap'))
    .map(file => join(folder, file));

/** Runs a program with its output thrown away, or sent to a descriptor. A failure ends the benchmark. */
export function run([program, ...args], output = 'ignore') {
  const start = performance.now();
  const result = spawnSync(program, args, {stdio: ['ignore', output, 'pipe', 'pipe'], maxBuffer: 2 ** 28});
  if (result.status !== 0) throw new Error(`${program} ${args.join(' ')}: ${result.error?.message ?? result.stderr}`);
  return {seconds: (performance.now() - start) / 1000, megabytes: Number(result.output[3]) / 1024};
}

/** The run with the median time. */
export function median(runs, measure) {
  return Array.from({length: runs}, () => measure()).sort((a, b) => a.seconds - b.seconds)[runs >> 1];
}

/** Under the usual limit of open files. */
function script(file, ...args) {
  const limited = ['sh', '-c', 'ulimit -n 1024 && exec "$@"', 'sh'];
  return run([...limited, process.execPath, '--require', pathOf('peak-memory.cjs'), file, ...args]);
}

export const hopline = (...args) => script(HOPLINE[1], ...args);
export const library = folder => script(pathOf('library.js'), folder);

/** One file after another, as the peers follow no packet from one to the next. */
const onEachCapture =
  (...command) =>
  folder => ({seconds: capturesIn(folder).reduce((sum, file) => sum + run([...command, file]).seconds, 0)});

export const tcpdump = onEachCapture('tcpdump', '-nn', '-r');
export const tcptrace = onEachCapture('tcptrace', '-n', '-b');
