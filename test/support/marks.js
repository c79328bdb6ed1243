import assert from 'node:assert/strict';

function sums(pairs) {
  const totals = {};
  for (const [key, count] of pairs) if (count) totals[key] = (totals[key] ?? 0) + count;
  return totals;
}

const lossPair = (by, {after, before, packets}) => [`${by} lost ${JSON.stringify([after, before])}`, packets];

/** The marks on a connection's packets add up to its counts, for each sender and place. */
export function assertMarksAgree({packets, losses = [], irregular = {}}) {
  const marked = packets.flatMap(({by, lost = [], resent}) => [
    ...lost.map(loss => lossPair(by, loss)),
    [`${by} resent`, Number(resent !== undefined)],
    [`${by} needless`, Number(resent === 'needless')],
  ]);
  const counted = Object.entries(irregular).flatMap(([by, counts]) =>
    ['resent', 'needless'].map(key => [`${by} ${key}`, counts[key]]),
  );
  assert.deepEqual(sums(marked), sums([...losses.map(loss => lossPair(loss.by, loss)), ...counted]));
}
