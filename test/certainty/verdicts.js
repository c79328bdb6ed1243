import {readdirSync} from 'node:fs';
import {join} from 'node:path';
import {explain} from '../../src/index.ts';
import {faultsOf} from '../agreement/cases.js';
import {ROOT} from '../input/folder.js';

const FAULTS = join(ROOT, 'test/fixtures/faults');

export const RECORDINGS = readdirSync(FAULTS);
export const recording = name => join(FAULTS, name);

/** By the client of each TCP and UDP connection: its outcome, then each fault with its node. */
export async function verdictsOf(folder) {
  const {connections} = await explain([folder], {filter: 'tcp or udp'});
  return Object.fromEntries(
    connections.map(connection => [
      connection.client,
      [connection.outcome, ...faultsOf(connection).map(({code, node}) => (node ? `${code} on ${node}` : code))],
    ]),
  );
}
