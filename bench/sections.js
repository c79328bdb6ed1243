// A section gets the load's folder, the sizes asked for, `explain`, and `inScratch`, which lends it a folder.
import {closeSync, cpSync, mkdirSync, openSync, statSync} from 'node:fs';
import {dirname, join, relative} from 'node:path';
import {writeLargeSwitch} from './large-cluster/ovs.js';
import {writeLargeCluster} from './large-cluster.js';
import {writeConntrack, writePodsYaml} from './large-dumps.js';
import {capturesIn, HOPLINE, hopline, library, median, run, TOUR, tcpdump, tcptrace} from './measure.js';
import {generate} from './shapes/generate.js';
import {SHAPES} from './shapes/shapes.js';
import {cost, figure, memory, row, speed} from './table.js';

const TSHARK_FIELDS = ['frame.time_epoch', 'ip.src', 'ip.dst', 'ip.id', 'tcp.srcport', 'tcp.dstport', 'tcp.seq_raw'];
const START_UPS = 21;

const sizeOf = file => statSync(file).size;

/** Copies the load's state, and lets `convert` write each capture anew. */
function converted(load, folder, extension, convert) {
  cpSync(load, folder, {recursive: true, filter: file => !file.endsWith('.pcap')});
  for (const file of capturesIn(load)) {
    const target = join(folder, relative(load, file)).replace(/pcap$/, extension);
    mkdirSync(dirname(target), {recursive: true});
    convert(file, target);
  }
  return folder;
}

function tsharkOn(load) {
  const files = capturesIn(load).sort((a, b) => sizeOf(a) - sizeOf(b));
  const file = files[files.length >> 1];
  const {seconds} = run(['tshark', '-n', '-r', file, '-T', 'fields', ...TSHARK_FIELDS.flatMap(name => ['-e', name])]);
  return {seconds: (seconds * files.reduce((sum, each) => sum + sizeOf(each), 0)) / sizeOf(file)};
}

function printAsText(file, target) {
  const descriptor = openSync(target, 'w');
  run(['tcpdump', '-nn', '-r', file], descriptor);
  closeSync(descriptor);
}

const onShape = ({inScratch}, name, frames, measure) =>
  inScratch(folder => {
    generate(folder, frames, SHAPES[name]);
    return measure(folder);
  });

function growth(bench, name, frames, what) {
  const [small, large] = [frames / 10, frames].map(size => onShape(bench, name, size, bench.explain));
  cost(`${what} × 10`, large, 'a tenth', small, 11);
  return {small, large};
}

export const SECTIONS = {
  'start-up'() {
    const bare = median(START_UPS, () => run([process.execPath, '-e', '0']));
    const own = median(START_UPS, () => run([...HOPLINE, 'explain', TOUR]));
    const peer = `node -e 0 ${figure(bare)}`;
    row('a tour: time over bare node', {
      own: figure(own),
      peer,
      value: own.seconds - bare.seconds,
      unit: ' s',
      most: 0.15,
    });
  },

  load({load, explain}) {
    const own = explain(load());
    speed('explain', own, 'tcpdump', tcpdump(load()), 12);
    speed('explain', own, 'tcptrace', tcptrace(load()), 3.5);
    memory('explain', own, 300);
  },

  formats({load, explain, inScratch}) {
    const [own, peer] = [explain(load()), tcpdump(load())];
    speed('explain', own, 'tshark', tsharkOn(load()), 40);
    console.log('  (tshark reads the file of median size, and its time is scaled by bytes to all of them)');
    speed('--json', explain(load(), '--json'), 'tcpdump', peer, 6);
    memory('the library, one at a time', library(load()), 350);
    inScratch(folder => {
      const merging = hopline('explain', load(), '--pcapng', join(folder, 'merged.pcapng'));
      speed('--pcapng', merging, 'tcpdump', peer, 2);
      memory('--pcapng', merging, 400);
    });
    cost('--filter', explain(load(), '--filter', 'port 40000'), 'no filter', own, 1);
    inScratch(folder => {
      converted(load(), folder, 'pcapng', (file, target) => run(['editcap', '-F', 'pcapng', file, target]));
      cost('pcapng', explain(folder), 'pcap', own, 1.2);
    });
    inScratch(folder => speed('text', explain(converted(load(), folder, 'txt', printAsText)), 'tcpdump', peer, 3));
  },

  shapes(bench) {
    for (const name of bench.shapes) {
      const frames = name === 'full-size' ? bench.frames / 4 : bench.frames;
      onShape(bench, name, frames, folder => speed(name, bench.explain(folder), 'tcpdump', tcpdump(folder), 5));
    }
  },

  growth(bench) {
    memory('the load × 10', growth(bench, 'web', 10 * bench.frames, 'the load').large, 1500);
    const {small, large} = growth(bench, 'long', 2.4 * bench.frames, 'one long connection');
    const [own, peer] = [figure(large), `a tenth ${figure(small)}`];
    row('one long connection × 10: memory', {
      own,
      peer,
      value: large.megabytes / small.megabytes,
      unit: '×',
      most: 1.1,
    });
    growth(bench, 'flood', bench.frames / 2, 'one-packet connections');
    growth(bench, 'identity', bench.frames, 'packets with one identity');
  },

  cluster({services, frames, runs, explain, inScratch}) {
    for (const mode of ['iptables', 'nftables', 'ipvs', 'cilium'])
      inScratch(folder => {
        writeLargeCluster(folder, {mode, services});
        const query = ['--from', 'client', '--to', `svc-${services - 1}:80`];
        for (const [command, args, most] of [
          ['trace', query, mode === 'cilium' ? 2 : 1.5],
          ['check', [], 5],
        ]) {
          const own = median(runs, () => hopline(command, folder, ...args));
          row(`${command}, ${services} Services, ${mode}`, {own: figure(own), value: own.seconds, unit: ' s', most});
        }
        inScratch(after => {
          writeLargeCluster(after, {mode, services: services + Math.ceil(services / 100)});
          const own = median(runs, () => hopline('diff', folder, after));
          row(`diff, ${services} Services, ${mode}`, {own: figure(own), value: own.seconds, unit: ' s', most: 8});
        });
      });
    // The same pods talk in both clusters. Reading the rules is taken off by a run with hardly any traffic.
    const [few, many] = [2, services].map(count => {
      const [idle, busy] = [1, frames].map(size =>
        inScratch(folder => {
          generate(folder, size, {...SHAPES.web, services: count, busyServices: 2});
          return explain(folder);
        }),
      );
      return {seconds: busy.seconds - idle.seconds};
    });
    cost(`connections, ${services} Services`, many, '2 Services', few);
  },

  flows({services, runs, inScratch}) {
    inScratch(folder => {
      const query = writeLargeSwitch(folder, services * 20);
      const own = median(runs, () => hopline('trace', folder, ...query));
      row(`trace, ${services * 20} OpenFlow flows`, {own: figure(own), value: own.seconds, unit: ' s', most: 2});
    });
  },

  dumps({explain, inScratch}) {
    for (const [what, write, most] of [
      ['a million conntrack entries', folder => writeConntrack(join(folder, 'node1/all-conntrack.txt'), 1e6), 500],
      ['300 MB of YAML', folder => writePodsYaml(join(folder, 'pods.yaml'), 300), 1000],
    ])
      inScratch(folder => {
        cpSync(join(TOUR, '../policy-drop'), folder, {recursive: true});
        write(folder);
        const own = explain(folder);
        row(what, {own: figure(own), value: own.seconds, unit: ' s', most: 10});
        memory(what, own, most);
      });
  },

  async live({seconds}) {
    const {skipped, rates} = await (await import('./live.js')).measureLive({seconds});
    if (skipped) console.log(`skipped: ${skipped}`);
    else console.table(rates);
  },

  async ui({load}) {
    const {firstProgressMs, readyMs, keyMs, keyP95Ms} = await (await import('./tui.js')).measureUi(load());
    row('first progress', {value: firstProgressMs, unit: ' ms', most: 1000});
    row('ready', {value: readyMs, unit: ' ms'});
    row('a key, median', {value: keyMs, unit: ' ms', most: 50});
    row('a key, 95th percentile', {value: keyP95Ms, unit: ' ms', most: 50});
  },
};
