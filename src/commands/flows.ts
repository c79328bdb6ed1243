import {formatProblem, UserError} from '../base/problem.ts';
import {readContents} from '../capture/flows.ts';
import {gatherEvidence} from '../input/gather.ts';
import {flowsJson, flowsTable} from '../output/flows.ts';
import {tellProblems} from './terminal.ts';

export async function flows(file: string, {json}: {json?: boolean}): Promise<void> {
  const evidence = await gatherEvidence([file]);
  const {captures, points, problems} = evidence;
  if (captures.length === 0)
    throw new UserError(`${file} holds no capture: flows reads pcap, pcapng and tcpdump's text`);
  const contents = readContents(captures, points);
  if (contents.packets === 0 && problems.some(problem => problem.offset !== undefined)) {
    throw new UserError(problems.map(formatProblem).join('\n'));
  }
  tellProblems(evidence);
  const facts = captures.map(({capture}) => capture.facts);
  process.stdout.write(json ? flowsJson(contents) : flowsTable(contents, facts));
}
