import assert from 'node:assert/strict';
import {test} from 'node:test';
import {BACKEND_COLUMNS} from '../../src/view/verdict/backends.ts';
import {MS} from '../correlate/network.js';
import {day, printed} from './day.js';

const SERVICE = '10.96.0.10:80';
const [ONE, TWO, ODD] = [1, 2, 3].map(last => `10.244.2.${last}:8080`);

const besideHealthy = act =>
  day(traffic => {
    for (const server of [ONE, TWO]) traffic.served(SERVICE, {server, times: 20});
    act(traffic);
  });

const marksOf = ({backends: [{rows}]}) =>
  rows.flatMap(({name, cells}) =>
    cells.flatMap(({text, isOdd}, column) => (isOdd ? `${name} ${BACKEND_COLUMNS[column]} ${text}` : [])),
  );

const CASES = {
  'refuses all': [({refused}) => refused(SERVICE, {server: ODD, times: 4}), [`${ODD} failures 4`]],
  'answers half with 500': [
    ({served}) => [200, 500].map(status => served(SERVICE, {server: ODD, status, times: 10})),
    [`${ODD} 5xx 10`],
  ],
  'takes 200 ms': [
    ({served}) => served(SERVICE, {server: ODD, after: 200 * MS, times: 5}),
    [`${ODD} server time 200.2 ms`],
  ],
  'takes 10 ms where others take 1': [({served}) => served(SERVICE, {server: ODD, after: 10 * MS, times: 5}), []],
  'fails once in twenty, as chance may have it': [
    ({served, refused}) => [served(SERVICE, {server: ODD, times: 19}), refused(SERVICE, {server: ODD})],
    [],
  ],
};

for (const [name, [act, marks]] of Object.entries(CASES))
  test(`a backend that ${name} is ${marks.length > 0 ? '' : 'not '}marked`, async () => {
    assert.deepEqual(marksOf(await besideHealthy(act)), marks);
  });

test('the table counts every connection whatever the filter, and needs no colour', async () => {
  const {report} = await besideHealthy(({refused}) => refused(SERVICE, {server: ODD, times: 4}));
  assert.match(
    printed(report.filtered('fault')),
    /^backends of 10\.96\.0\.10:80 +connections +failures +5xx +server time +loss\n! 10\.244\.2\.3:8080 +4 +! 4 +– +– +0\n {2}10\.244\.2\.1:8080 +20 +0 +0 +1\.22 ms +0$/m,
  );
});
