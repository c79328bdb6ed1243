// Counts right and wrong links between a proxy's legs under load. Needs root. docs/proxies.md has the method.
import {explain} from '../src/index.ts';
import {POORER, PROXIES, proxyLab, recordLoad, score, watchLoad} from '../test/traffic/proxies.js';

const [connections = 300, only = ''] = process.argv.slice(2);
const LOADS = [
  {atOnce: 1, areDistinct: false},
  {atOnce: 4, areDistinct: false},
  {atOnce: 32, areDistinct: false},
  {atOnce: 32, areDistinct: true},
  {atOnce: 4, areDistinct: false, keptAlive: 4},
  {atOnce: 32, areDistinct: true, keptAlive: 4},
];

const titleOf = ({atOnce, areDistinct, keptAlive}) =>
  `${atOnce}, ${areDistinct ? 'distinct' : 'identical'}${keptAlive ? ', keep-alive' : ''}`;
const printRow = cells => console.log(`| ${cells.join(' | ')} |`);

const printHead = cells => console.log(`| ${cells.join(' | ')} |\n${'|---'.repeat(cells.length)}|`);

const totals = new Map();
function add(name, counts) {
  const sum = totals.get(name) ?? {possible: 0, right: 0, wrong: 0};
  for (const key of Object.keys(sum)) sum[key] += counts[key];
  totals.set(name, sum);
  if (counts.wrong > 0) process.exitCode = 1;
  return counts;
}
const cellOf = ({right, possible, wrong}) => `${right} of ${possible}${wrong > 0 ? `, ${wrong} wrong` : ''}`;
const linksIn = async folder => (await explain([folder])).connections;

const lab = await proxyLab();
try {
  printHead(['Clients at once, requests', ...LOADS.map(titleOf)]);
  for (const proxy of Object.keys(PROXIES).filter(name => name.match(only))) {
    const cells = [];
    for (const load of LOADS) {
      const recording = await recordLoad(lab, proxy, {...load, connections: Number(connections)});
      cells.push(cellOf(add('as recorded', score(await linksIn(recording.folder), recording))));
      for (const [name, poorer] of Object.entries(POORER)) {
        const counts = add(name, score(await linksIn(poorer(recording.folder)), recording));
        if (counts.wrong > 0) console.error(`${proxy}; ${titleOf(load)}; ${name}: ${cellOf(counts)}`);
      }
    }
    const watched = await watchLoad(lab, proxy, {atOnce: 4, connections: Number(connections)});
    add('`live`, 4, identical', score(watched.connections, watched));
    printRow([proxy, ...cells]);
  }
  console.log();
  printHead(['Input', 'Possible', 'Right', 'Wrong']);
  for (const [name, counts] of totals) printRow([name, ...Object.values(counts)]);
} finally {
  lab.destroy();
}
