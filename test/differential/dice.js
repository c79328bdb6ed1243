import fc from 'fast-check';

/** Seeded choices. */
export function diceOf(seed) {
  const numbers = fc.sample(fc.noBias(fc.infiniteStream(fc.nat())), {seed, numRuns: 1})[0];
  const below = count => numbers.next().value % count;
  const pick = list => list[below(list.length)];
  return {
    below,
    pick,
    percent: share => below(100) < share,
    times: (least, most, make) => Array.from({length: least + below(most - least + 1)}, (_, at) => make(at)),
    /** Up to `most` different items. */
    some: (list, most) => [...new Set(Array.from({length: 1 + below(most)}, () => pick(list)))],
  };
}
