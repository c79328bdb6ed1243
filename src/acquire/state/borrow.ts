// A node, or the image of hopline's pod, may lack a tool that one of the node's containers has.
// node-script.sh does the same for the containers that it can enter.
import type {Failure} from '../../input/manifest.ts';
import {type Agent, type AgentCommand, EACH, HIDDEN, HUNG_SECONDS, NOT_READ, PLAIN_NAME} from './agents.ts';
import {type Family, type Lent, type StateCommand, toolOf} from './command.ts';

/** A place to run commands in, with no shell, which kube-proxy's image lacks. The node itself has no name. */
export type Lender = {readonly name: string; run(command: string): Promise<string>};

/** The best first. It rejects if it can say why there is none. */
export type FindLenders = (tools: Lent) => Promise<readonly Lender[]>;

type Dump = {readonly file: string; readonly text: string};

/** `from` names the lenders. */
export type Borrowed = {
  readonly dumps: readonly Dump[];
  readonly from: readonly string[];
  readonly failures: readonly Failure[];
};

export const NOT_INSTALLED = 'not installed';
const LACKS_TOOL = new RegExp(`${NOT_INSTALLED}|executable file .*not found`);

const messageOf = (error: unknown): string => (error as Error).message;

/** The first of the commands that succeeds, in the first lender where one does. */
async function tryEach(lenders: readonly Lender[], commands: readonly string[]) {
  const reasons: string[] = [];
  for (const lender of lenders) {
    for (const command of commands) {
      try {
        return {lender, command, output: await lender.run(command)};
      } catch (error) {
        reasons.push(`${lender.name ? `in ${lender.name}: ` : ''}${messageOf(error)}`);
      }
    }
  }
  throw new Error(reasons.find(reason => !LACKS_TOOL.test(reason)) ?? reasons[0]);
}

/** Runs again the commands that failed in a node's first namespace. `cure` is added to a failure that stays. */
export async function borrow(
  find: FindLenders,
  families: readonly Family[],
  failures: readonly Failure[],
  cure?: string,
): Promise<Borrowed> {
  const [dumps, from, left]: [Dump[], Set<string>, Failure[]] = [[], new Set(), []];
  for (const failure of failures) {
    const behind = commandsBehind(failure, families);
    try {
      for (const [{file, command, heading}, tools] of behind) {
        const {lender, output} = await tryEach(await find(tools), [command]);
        dumps.push({file, text: heading ? `${heading}\n${output}` : output});
        from.add(lender.name);
      }
      if (behind.length === 0) left.push(failure);
    } catch (error) {
      left.push({...failure, message: [failure.message, messageOf(error), cure].filter(Boolean).join('; ')});
    }
  }
  return {dumps: dumps.filter(({text}) => text !== ''), from: [...from], failures: left};
}

/** A failure names one command, or the tool if that is not installed. */
const commandsBehind = ({command: failed}: Failure, families: readonly Family[]): [StateCommand, Lent][] =>
  families.flatMap(({commands, tools}) =>
    commands.flatMap((each): [StateCommand, Lent][] =>
      tools && [each.command, toolOf(each.command)].includes(failed) ? [[each, tools]] : [],
    ),
  );

/** Undefined if the agent is one that a node need not have, and was not found. */
export async function readAgent(find: FindLenders, agent: Agent, cure?: string): Promise<Borrowed | undefined> {
  const tool = toolOf(agent.probe);
  const probes = [tool, agent.formerly ?? []].flat().map(name => agent.probe.replace(tool, name));
  try {
    const {lender, command, output} = await tryEach(await find(agent), probes);
    const run = (words: string) => lender.run(words.replace(tool, toolOf(command)));
    return {...(await readAll(agent, run, output.split('\n').filter(Boolean))), from: [lender.name]};
  } catch (error) {
    const message = [messageOf(error), cure].filter(Boolean).join('; ');
    return agent.central ? undefined : {dumps: [], from: [], failures: [{command: tool, message}]};
  }
}

async function readAll({commands, probe}: Agent, run: Lender['run'], names: readonly string[]) {
  const [dumps, failures]: [Dump[], Failure[]] = [[], []];
  const expanded = commands.flatMap(each => (each.file.includes(EACH) ? names : [EACH]).map(name => ({each, name})));
  for (const {each, name} of expanded) {
    const [file, command] = [each.file, each.command].map(text => text.split(EACH).join(name));
    if (name !== EACH && !new RegExp(PLAIN_NAME).test(name)) {
      failures.push({command, message: NOT_READ.name});
      continue;
    }
    const started = Date.now();
    try {
      const text = await outputOf({...each, command}, run);
      if (text !== '') dumps.push({file, text});
    } catch (error) {
      if (Date.now() - started >= HUNG_SECONDS * 1000)
        return {dumps, failures: [...failures, {command: toolOf(probe), message: NOT_READ.hung}]};
      if (!each.mayFail) failures.push({command, message: messageOf(error)});
    }
  }
  return {dumps, failures};
}

async function outputOf({command, otherwise, secret}: AgentCommand, run: Lender['run']): Promise<string> {
  const first = run(command);
  const isEnough = !otherwise || (await first.catch(() => ''));
  const text = await (isEnough ? first : run(otherwise).catch(() => first));
  return secret ? text.replace(new RegExp(secret, 'gm'), `$1${HIDDEN}`) : text;
}
