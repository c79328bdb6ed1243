// Connections share walks and are told in groups. Neither may change the answer for any one of them.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gatherEvidence} from '../../src/input/gather.ts';
import {connectionAnswer} from '../../src/output/answers.ts';
import {reportText} from '../../src/output/report-text.ts';
import {explainEvidence, reportOf} from '../../src/view/explain.ts';
import {GATE} from '../advice/texts.js';
import {Network, SECOND, SYN, way} from '../correlate/network.js';
import {enter} from '../input/folder.js';
import {saved} from '../kernel/router.js';
import {runHopline} from '../support/hopline.js';
import {faultsOf, onEveryCase} from './cases.js';

/** A report on one connection, with those that proxies opened for it, has no walk of another to reuse. */
function explainedAlone(report, id) {
  const legs = [id];
  while (report.connection(legs.at(-1)).relay)
    legs.push(report.ids.find(other => report.connection(other).frontId === legs.at(-1)));
  const alone = reportOf(report.evidence, report.traffic, legs);
  return JSON.parse(JSON.stringify(connectionAnswer(alone, alone.connection(id))));
}

const hasFault = answer => faultsOf(answer).length > 0;
const verdictOf = answer => [answer.outcome, ...faultsOf(answer).map(({code, node}) => `${code} ${node}`)];

function assertGroups({stories, ids}, alone) {
  assert.deepEqual(stories.flatMap(({members}) => members).sort(), ids.toSorted());
  for (const story of stories) {
    for (const answer of story.members.map(id => alone.get(id))) {
      assert.deepEqual(verdictOf(story.example), verdictOf(answer), answer.client);
      assert.deepEqual([story.outcome, story.hasFault], [answer.outcome, hasFault(answer)], answer.client);
    }
  }
}

function assertFilters(report, alone) {
  const selects = (filter, fits) =>
    assert.deepEqual(
      report.filtered(filter).ids,
      report.ids.filter(id => fits(alone.get(id))),
      filter,
    );
  selects('fault', hasFault);
  selects('not fault', answer => !hasFault(answer));
  for (const {outcome, findings} of alone.values()) {
    selects(`outcome ${outcome}`, answer => answer.outcome === outcome);
    for (const {code} of findings) selects(`finding ${code}`, answer => answer.findings.some(one => one.code === code));
  }
}

function assertTotal(report, answers) {
  const text = [...reportText(report, {width: 200})].join('');
  const total = /total +(\d+) connections?, (\d+|none) with a fault(?:, (\d+) could not be judged)?/.exec(text);
  const unjudged = answers.filter(answer => !hasFault(answer) && answer.outcome === 'unknown');
  assert.deepEqual(
    total.slice(1).map(count => Number(count) || 0),
    [answers.length, answers.filter(hasFault).length, unjudged.length],
  );
}

function assertCommand(folder, answers) {
  const {status, stdout} = runHopline(['explain', '--json', '--fail-on-fault', folder]);
  assert.deepEqual(JSON.parse(stdout).connections, answers);
  assert.equal(status, answers.some(hasFault) ? 1 : 0);
}

/** Returns the answers, one by one. */
async function assertAgreement(folder) {
  const evidence = await gatherEvidence([folder]);
  const report = await explainEvidence(evidence);
  const alone = new Map(report.ids.map(id => [id, explainedAlone(report, id)]));
  const answers = [...alone.values()];
  assert.ok(answers.length > 0);
  assertGroups(report, alone);
  assertFilters(report, alone);
  assertTotal(report, answers);
  assertCommand(folder, answers);
  return answers;
}

await onEveryCase('groups, filters, total, JSON and exit status agree with each connection alone', assertAgreement);

const ODD_PORT = 40031;

/** Sixty connections that differ only in the client's port, which is enough to be told in groups. */
function crowd(oddOne) {
  const network = new Network();
  for (let port = 40000; port < 40060; port++) {
    const taps = way({client: `10.7.1.2:${port}`, target: '10.7.2.2:80', nodes: ['gate']});
    const flow = network.flow(taps.map((tap, index) => ({...tap, at: `gate/lan${index}`})));
    if (port === ODD_PORT)
      oddOne(flow, () => {
        flow.segment('client', SYN, 0, {reach: 1});
        network.now += SECOND;
      });
    else flow.open().talk().close();
  }
  return network.files();
}

for (const [code, filter, oddOne] of [
  ['syn-lost', [], (flow, loseSyn) => [loseSyn(), flow.open().talk().close()]],
  ['rule-drop', [`FORWARD -p tcp --sport ${ODD_PORT} -j DROP`], (_, loseSyn) => [loseSyn(), loseSyn()]],
]) {
  test(`one ${code} does not hide among connections that are otherwise like it`, async _context => {
    const dumps = Object.entries(GATE).map(([name, lines]) => [name, `${lines.join('\n')}\n`]);
    enter({...Object.fromEntries(dumps), 'gate/rules.txt': saved({filter}), ...crowd(oddOne)});
    const answers = await assertAgreement(process.cwd());
    assert.deepEqual(
      answers.flatMap(answer => faultsOf(answer).map(fault => `${answer.client} ${fault.code}`)),
      [`10.7.1.2:${ODD_PORT} ${code}`],
    );
  });
}
