// `explain` keeps the walk that fits the captures, so `trace`, which prints them all, must have it too.
import assert from 'node:assert/strict';
import {isDeepStrictEqual} from 'node:util';
import {parseEndpoint} from '../../src/base/address.ts';
import {CATALOGUE} from '../../src/findings/catalogue.ts';
import {explain} from '../../src/index.ts';
import {gatherEvidence} from '../../src/input/gather.ts';
import {traceOf} from '../../src/view/trace.ts';
import {faultsOf, onEveryCase} from './cases.js';

const TRACEABLE = ['tcp', 'udp', 'sctp', 'icmp'];
/** The ways for a walk to end, which the dumps alone can show. */
const FROM_DUMPS = CATALOGUE.filter(({drops, ofDrop}) => drops || ofDrop).map(({code}) => code);

/** The port that a source gets is drawn when the packet comes. */
const resultOf = ({kind, node, to}) =>
  `${node} ${kind === 'SNAT' || kind === 'MASQUERADE' ? parseEndpoint(to).address : to}`;
const stepOf = translation => [translation.kind, resultOf(translation), translation.rule, translation.path];

function branchesOf(cluster, {protocol, translations}, from, to) {
  const traced = traceOf(cluster, {from, to, protocol});
  // Where no dump says whose the addresses are, only the captures tell where the packet comes in.
  const node = traced.nodeReason?.includes('--node') && translations.find(({rule}) => rule)?.node;
  return (node ? traceOf(cluster, {from, to, protocol, node}) : traced).branches;
}

function translatesAlike({translations, outcome}, branch) {
  const [seen, predicted] = [translations, branch.translations].map(each => each.map(stepOf));
  // A request that was lost may not have come as far as the later translations.
  return isDeepStrictEqual(seen, outcome === 'lost' ? predicted.slice(0, seen.length) : predicted);
}

/** The branches of `trace` that go the connection's way. */
function ownBranches(cluster, connection) {
  const {client, target, seenAs, server, translations} = connection;
  const branches = branchesOf(cluster, connection, client, target);
  const unexplained = translations.filter(({rule}) => !rule).map(resultOf);
  if (unexplained.length === 0) return branches.filter(branch => translatesAlike(connection, branch));
  const explained = branches.flatMap(branch => branch.translations.map(resultOf));
  assert.deepEqual(
    unexplained.filter(one => explained.includes(one)),
    [],
    `${client}: only trace finds the rule`,
  );
  // No dump has that rule, so the two can be compared only from there on.
  return branchesOf(cluster, connection, seenAs, server);
}

const isShown = ({certainty}) => certainty === 'shown';
const sameFault = (one, other) =>
  one.code === other.code && one.node === other.node && isDeepStrictEqual(one.evidence[0], other.evidence[0]);

const hasDumps = ({cluster}) =>
  [...cluster.nodes.values()].some(({rules, routes}) => rules.tables.length > 0 || routes);

async function assertTraced(folder) {
  const {cluster} = await gatherEvidence([folder]);
  const connections = (await explain([folder])).connections.filter(({protocol}) => TRACEABLE.includes(protocol));
  assert.ok(connections.length > 0);
  for (const connection of connections) {
    const name = `${connection.client} → ${connection.target}`;
    const branches = ownBranches(cluster, connection);
    assert.ok(branches.length > 0, `${name}: no branch has ${JSON.stringify(connection.translations)}`);
    const predicted = branches.flatMap(faultsOf);
    for (const fault of faultsOf(connection).filter(one => isShown(one) && FROM_DUMPS.includes(one.code)))
      assert.ok(
        predicted.some(one => sameFault(one, fault)),
        `${name}: no branch has "${fault.message}"`,
      );
    if (connection.outcome === 'answered')
      assert.ok(
        branches.some(branch => !faultsOf(branch).some(isShown)),
        `${name} is answered, yet every branch fails`,
      );
  }
}

await onEveryCase('trace has the translations, rules and faults that explain shows', assertTraced, hasDumps);
