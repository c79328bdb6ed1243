// Counts false alarms in healthy traffic whose captures miss frames. Needs root. docs/connections.md has the method.
import {rmSync} from 'node:fs';
import {explain} from '../src/index.ts';
import {diceOf} from '../test/differential/dice.js';
import {rewritten} from '../test/support/rewritten.js';
import {alarmsIn} from '../test/traffic/answers.js';
import {cluster, HEALTHY_CLUSTERS, lostByKernel, SEED} from '../test/traffic/cluster.js';
import {everydayTraffic} from '../test/traffic/programs.js';
import {FORMS, GAPS, record} from '../test/traffic/recorder.js';

const [rounds = 5, draws = 40] = process.argv.slice(2).map(Number);
const dice = diceOf(SEED);
const counts = {runs: 0, alarmed: 0};

/** None if the kernel really lost packets. */
async function recordings(options) {
  const cleanups = [];
  try {
    const lab = cluster({after: cleanup => cleanups.push(cleanup)}, {...options, pick: dice.pick});
    const recorded = await record(lab, FORMS, () => everydayTraffic(lab));
    return lostByKernel(lab).length === 0 ? recorded : [];
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

async function count(title, folder) {
  const alarms = alarmsIn((await explain([folder])).connections);
  rmSync(folder, {recursive: true});
  counts.runs++;
  counts.alarmed += Number(alarms.length > 0);
  if (alarms.length > 0) console.log(`${title}: ${alarms.at(-1)}`);
}

for (const options of Array(rounds).fill(HEALTHY_CLUSTERS).flat()) {
  for (const {form, folder} of await recordings(options)) {
    for (const [how, gaps] of Array(draws).fill(Object.entries(GAPS)).flat())
      await count(`${Object.values(options).join(' ')} ${form}, ${how}`, rewritten(folder, gaps(dice)));
  }
}
console.log(`${counts.alarmed} of ${counts.runs} runs raised an alarm`);
