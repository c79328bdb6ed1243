import assert from 'node:assert/strict';
import {mkdtempSync, readdirSync, rmSync, statSync, truncateSync} from 'node:fs';
import {availableParallelism, tmpdir} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {generate} from '../../bench/shapes/generate.js';
import {SHAPES} from '../../bench/shapes/shapes.js';
import {explain} from '../../dist/index.js';

const skip = availableParallelism() < 2 && 'needs two cores';

test('captures large enough for a second thread keep their interfaces, addresses and problems', {
  skip,
  timeout: 120_000,
}, async context => {
  const folder = mkdtempSync(join(tmpdir(), 'hopline-'));
  context.after(() => rmSync(folder, {recursive: true}));
  const written = generate(folder, 400_000, SHAPES.ipv6);
  const files = readdirSync(folder, {recursive: true})
    .filter(name => name.endsWith('.pcap'))
    .map(name => join(folder, name));
  assert.ok(files.reduce((sum, file) => sum + statSync(file).size, 0) > 48 * 2 ** 20);
  truncateSync(files[0], statSync(files[0]).size - 5);

  const {connections, warnings} = await explain([folder]);
  assert.equal(connections.length, written.connections);
  const whole = ({outcome, request, client, server, target}) =>
    outcome === 'answered' && request.hops.length === 8 && client.startsWith('[') && server !== target;
  assert.deepEqual(
    connections.filter(connection => !whole(connection)),
    [],
  );
  assert.deepEqual(
    warnings.map(warning => warning.startsWith(files[0])),
    [true],
  );
});
