import {availableParallelism} from 'node:os';
import {compare} from './compare.js';
import {planTrial, playTrial} from './trial.js';

/** Plays the trials of `sets` seeds from `seed` on, and adds up what they show. */
export async function runTrials(seed, sets) {
  const total = {};
  const failures = [];
  const seeds = Array.from({length: sets}, (_, at) => seed + at).values();
  const work = async () => {
    for (const each of seeds) {
      const {tally, disagreements} = await compare(await playTrial(planTrial(each)));
      for (const [name, value] of Object.entries(tally)) total[name] = (total[name] ?? 0) + value;
      failures.push(...disagreements.map(text => `seed ${each}: ${text}`));
    }
  };
  await Promise.all(Array.from({length: availableParallelism()}, work));
  return {total, failures};
}
