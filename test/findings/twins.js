// What the rows are made of. A row is {told, faulty, healthy}: two functions that each give the findings of an input,
// and how the faulty one's finding is told, as in "likely fault on node1".
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {explain} from '../../src/index.ts';
import {auditOf} from '../../src/view/audit.ts';
import {traceOf} from '../../src/view/trace.ts';
import {explain as explainFiles} from '../correlate/network.js';
import {ROOT} from '../input/folder.js';

const explained = new Map();

async function findingsFrom(folder, port) {
  if (!explained.has(folder)) explained.set(folder, explain([join(ROOT, folder)]));
  const {connections} = await explained.get(folder);
  const connection = connections.find(({client}) => client.endsWith(`:${port}`));
  assert.ok(connection, `${folder} has no connection from port ${port}`);
  return connection.findings;
}

/** Two connections that were recorded side by side, by their clients' ports. */
export const beside = (told, folder, faulty, healthy) => ({
  told,
  faulty: () => findingsFrom(folder, faulty),
  healthy: () => findingsFrom(folder, healthy),
});

/** One input, which `findingsWith` makes with the cause and then with what is harmless in its place. */
export const varied = (told, [cause, harmless], findingsWith) => ({
  told,
  faulty: () => findingsWith(cause),
  healthy: () => findingsWith(harmless),
});

/** `loading` is a call of `recorded`, `router` or `bridged`. */
export const checked = async loading => auditOf((await loading).cluster).findings;

export const traced = async (loading, query) =>
  traceOf((await loading).cluster, query).branches.flatMap(({findings}) => findings);

/** Of the one connection in these files. A file may be a list of lines. */
export async function captured(files) {
  const texts = Object.entries(files).map(([name, file]) => [
    name,
    Array.isArray(file) ? `${file.join('\n')}\n` : file,
  ]);
  const {connections} = await explainFiles(Object.fromEntries(texts));
  assert.equal(connections.length, 1);
  return connections[0].findings;
}
