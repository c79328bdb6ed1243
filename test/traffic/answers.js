// What hopline says of a recording, and what is asserted of it in more than one test.
import assert from 'node:assert/strict';
import {cpSync, mkdtempSync, readFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {basename, join, resolve} from 'node:path';
import {runHopline} from '../support/hopline.js';

export function explain(path) {
  const {stdout, stderr} = runHopline(['explain', '--json', path]);
  return JSON.parse(stdout || assert.fail(stderr)).connections;
}

/** Has `check` look at the connections in a recording. No seed brings the same timing back, so one that fails is kept. */
export function judge(t, path, check) {
  try {
    check(explain(path));
  } catch (error) {
    const kept = join(mkdtempSync(join(tmpdir(), 'hopline-failed-')), basename(path));
    cpSync(path, kept, {recursive: true});
    t.diagnostic(`the recording is kept in ${kept}`);
    throw error;
  }
}

export const sum = numbers => numbers.reduce((total, number) => total + number, 0);
export const faultsOf = ({findings}) => findings.filter(({severity}) => severity === 'fault');
export const toPort = (connections, port) => connections.filter(({target}) => target.endsWith(`:${port}`));
export const lostIn = connections => sum(connections.flatMap(({losses = []}) => losses.map(loss => loss.packets)));
export const resentIn = connections =>
  sum(connections.flatMap(({irregular = {}}) => Object.values(irregular).map(({resent}) => resent)));

/** The lines that a finding cites in dumps of rules. */
export const rulesCitedBy = ({evidence}, folder = '.') =>
  evidence
    .filter(({file}) => /(ip6?tables.*|nft)\.txt$/.test(file))
    .map(({file, line}) => readFileSync(resolve(folder, file), 'utf8').split('\n')[line - 1]);

/** Each sign of trouble in these connections, as a line. */
export function alarmsIn(connections) {
  return connections.flatMap(connection => {
    const {protocol, client, target, outcome, losses = []} = connection;
    return [
      ...(['answered', 'unknown'].includes(outcome) ? [] : [outcome]),
      ...faultsOf(connection).map(({code, message}) => `${code}: ${message}`),
      ...losses.map(loss => JSON.stringify(loss)),
    ].map(alarm => `${protocol} ${client} → ${target} ${alarm}`);
  });
}

export const assertNoAlarm = connections => assert.deepEqual(alarmsIn(connections), []);

const DROPPING = /-j DROP$| drop$/;

/** Asserts that all that the fault dropped, and nothing else, is found at its place, and blamed on its rule if that was dumped. */
export function assertLoss(connections, fault, {hasInterfaces = true, folder} = {}) {
  const {by, after, before, host, tool} = fault;
  const nameOf = point => point && (hasInterfaces ? `${point.node} ${point.interface}` : point.node);
  const placeOf = loss => `by the ${loss.by}, after ${nameOf(loss.after)}, before ${nameOf(loss.before)}`;
  const counts = {};
  for (const loss of connections.flatMap(({losses = []}) => losses)) {
    counts[placeOf(loss)] = (counts[placeOf(loss)] ?? 0) + loss.packets;
  }
  const [place, dropped] = [placeOf({by, after, before}), fault.dropped()];
  assert.deepEqual(Object.keys(counts), [place]);
  const isApproximate = connections.some(({losses = []}) => losses.some(loss => loss.approximate));
  const slack = isApproximate ? Math.max(3, dropped / 2) : 0;
  assert.ok(Math.abs(counts[place] - dropped) <= slack, `${counts[place]} ± ${slack} found, ${dropped} dropped`);
  assertNoAlarm(connections.filter(({losses}) => !losses));

  const isOnNode = host === after.node;
  for (const connection of connections.filter(({losses}) => losses)) {
    const [cause] = connection.findings;
    const told = `${connection.client}: ${JSON.stringify(connection.findings)}`;
    assert.ok(['packet-loss', 'rule-drop'].includes(cause?.code), told);
    if (before) assert.equal(cause.node, isOnNode ? host : null, told);
    const blamed = rulesCitedBy(cause, folder).map(line => DROPPING.test(line));
    assert.deepEqual(blamed, isOnNode && tool !== 'tbf' ? [true] : [], told);
  }
}
