import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {join, relative} from 'node:path';
import {fileURLToPath} from 'node:url';
import {explain} from '../../src/index.ts';

const FAULTS = fileURLToPath(new URL('../fixtures/faults', import.meta.url));

/** The TCP and UDP connections of a recording by their client's port, explained without the files that match. */
export async function recording(name, without) {
  const folder = join(FAULTS, name);
  const files = readdirSync(folder, {recursive: true}).filter(file => /\.(txt|pcap|json)$/.test(file));
  const kept = without && files.filter(file => !without.test(file)).map(file => join(folder, file));
  const {connections, warnings} = await explain(kept ?? [folder]);
  assert.deepEqual(warnings, []);
  const ported = connections.filter(({protocol}) => protocol === 'tcp' || protocol === 'udp');
  return new Map(ported.map(connection => [Number(connection.client.split(':')[1]), connection]));
}

/** "code node", or "note code node", for each finding. */
export const codesOf = ({findings}) =>
  findings.map(({severity, code, node}) => [severity === 'note' && 'note', code, node].filter(Boolean).join(' '));

/** The lines that a finding cites, each behind its node and file. */
export const citedBy = ({evidence}) =>
  evidence
    .map(
      ({file, line}) => `${relative(join(file, '../..'), file)}: ${readFileSync(file, 'utf8').split('\n')[line - 1]}`,
    )
    .join('\n');

/** Asserts that the connections from these ports have these findings, and all others none. Returns the first's. */
export function onlyFaulty(connections, ports, codes) {
  for (const port of ports) assert.deepEqual(codesOf(connections.get(port)), codes, `port ${port}`);
  for (const [port, connection] of connections) {
    if (!ports.includes(port))
      assert.deepEqual([connection.outcome, ...codesOf(connection)], ['answered'], `port ${port}`);
  }
  return connections.get(ports[0]).findings;
}
