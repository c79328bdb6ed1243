import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {test} from 'node:test';
import fc from 'fast-check';
import {Paths} from '../../src/base/paths.ts';
import {UserError} from '../../src/base/problem.ts';
import {traceText} from '../../src/output/trace-text.ts';
import {auditOf} from '../../src/view/audit.ts';
import {traceOf} from '../../src/view/trace.ts';
import {folderOf, recorded} from '../kernel/saved-state.js';

const query = fc.record({
  from: fc.constantFrom('client', 'node1', 'node2', 'far', '198.51.100.77:5000'),
  to: fc.constantFrom(
    'web',
    'self',
    'sticky',
    'agent',
    'database',
    'kube-dns',
    'node1:30086',
    'node2:30087',
    '8.8.8.8:53',
  ),
});

for (const mode of ['iptables', 'nftables', 'ipvs']) {
  const dumps = readdirSync(folderOf(mode), {recursive: true}).filter(file => file.endsWith('.txt'));

  test(`${mode}: a healthy cluster shows no fault, whichever dumps are missing`, () =>
    fc.assert(
      fc.asyncProperty(
        fc.subarray(dumps, {maxLength: dumps.length - 1}),
        fc.array(query, {minLength: 4}),
        async (lost, queries) => {
          const {cluster} = await recorded(mode, Object.fromEntries(lost.map(file => [file, null])));
          assert.deepEqual(auditOf(cluster).findings, []);
          for (const one of queries) {
            let trace;
            try {
              trace = traceOf(cluster, one);
            } catch (error) {
              if (error instanceof UserError) continue;
              throw error;
            }
            assert.ok(Math.abs(trace.branches.reduce((sum, {probability}) => sum + probability, 0) - 1) < 1e-6);
            assert.doesNotMatch(traceText(trace, {width: 120, paths: new Paths()}, false), /undefined|NaN|null/);
            const shown = trace.branches
              .flatMap(({findings}) => findings)
              .filter(({certainty}) => certainty === 'shown');
            assert.deepEqual(shown, []);
          }
        },
      ),
      {seed: 11, numRuns: 40},
    ));
}
