import {existsSync, readFileSync} from 'node:fs';
import {resolve} from 'node:path';
import {formatPlace, type Place, UserError} from '../../base/problem.ts';
import {withoutSecrets} from '../../base/url-secrets.ts';
import {applyChange, isTool} from '../../dumps/change/apply.ts';
import {Refusal} from '../../dumps/change/change.ts';
import {reasonOf} from '../../dumps/rules/steps.ts';
import {type Cluster, requireState} from '../../model/cluster.ts';
import type {NodeState} from '../../model/node.ts';
import type {AppliedChange, Evidence} from '../evidence.ts';
import {describeFailure} from '../files.ts';
import {cleanLines} from '../text/clean.ts';
import {asLine} from '../text/command.ts';
import {nodesFor} from './nodes.ts';
import {readScript, type Step} from './script.ts';

/** What stands for a file's name where a command was given as an argument. Its lines are those of all the arguments. */
const ARGUMENTS = '--change';

function linesOfFile(path: string): string[] {
  try {
    return cleanLines(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new UserError(`${ARGUMENTS} ${path}: ${describeFailure(error)}; give commands, or a file of them`);
  }
}

/** Unlike a dump's line, it keeps its pipe or redirection. */
const textOf = ({words}: Step): string => words.map(word => asLine({words: [word]}) || word).join(' ');

function attempt<Result>(step: Step, node: NodeState | undefined, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    const message = `cannot try \`${textOf(step)}\`${node ? ` on ${node.name}` : ''}: ${reasonOf(error)}`;
    throw new UserError(`${formatPlace(step.place)}: ${withoutSecrets(message)}`);
  }
}

/** The commands that somebody would run, to be tried on the saved state. */
export class Proposal {
  readonly files: string[] = [];
  private readonly linesOf = new Map<string, readonly string[]>();
  private readonly steps: Step[] = [];

  /** Each value is commands, or the path of a file of them. */
  constructor(values: readonly string[]) {
    const typed: string[] = [];
    for (const value of values) {
      const isFile = /^\S+$/.test(value) || existsSync(value);
      const lines = isFile ? linesOfFile(value) : cleanLines(value);
      const [file, firstLine] = isFile ? [value, 1] : [ARGUMENTS, typed.length + 1];
      const steps = readScript(lines, file, firstLine);
      // Where nothing else is, what looks like a comment is a root prompt.
      if (steps.length === 0 && !isFile)
        steps.push(...readScript(lines, file, firstLine, true).filter(({words}) => isTool(words[0])));
      if (steps.length === 0) throw new UserError(`${isFile ? file : `${file}:${firstLine}`}: it holds no command`);
      for (const step of steps) this.steps.push(step);
      typed.push(...(isFile ? [value] : lines));
      if (isFile) this.files.push(value);
      this.linesOf.set(file, isFile ? lines : typed);
    }
  }

  /** A file of commands is no dump, even if it lies among them. */
  isIn(file: string): boolean {
    return this.files.some(own => resolve(own) === resolve(file));
  }

  /** Changes the nodes in place. */
  applyTo(nodes: Cluster['nodes']): AppliedChange[] {
    requireState({nodes});
    const applied: AppliedChange[] = [];
    let failed = new Set<NodeState>();
    for (const [at, step] of this.steps.entries()) {
      const {words, place, isFallback} = step;
      const text = textOf(step);
      const targets = isFallback && text === 'true' ? [] : attempt(step, undefined, () => nodesFor(step, nodes));
      const due = targets.filter(node => !isFallback || failed.has(node));
      failed = new Set();
      for (const node of due) {
        attempt(step, node, () => {
          try {
            applyChange({node, words, text, place: {...place}});
            applied.push({node: node.name, command: withoutSecrets(text), place});
          } catch (error) {
            if (!(error instanceof Refusal && this.steps[at + 1]?.isFallback)) throw error;
            failed.add(node);
          }
        });
      }
    }
    return applied;
  }

  /** Undefined for a place in any other file. */
  linesAround({file, line}: Place, before: number, after: number): ReturnType<Evidence['linesAround']> | undefined {
    const from = Math.max(1, line - before);
    const lines = this.linesOf.get(file)?.slice(from - 1, line + after);
    return lines?.map((text, index) => ({line: from + index, text: withoutSecrets(text)}));
  }
}
