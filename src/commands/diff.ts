import {Paths} from '../base/paths.ts';
import {UserError} from '../base/problem.ts';
import {printableJson} from '../base/words.ts';
import {gatherSides} from '../input/saved-state.ts';
import {diffText} from '../output/diff-text.ts';
import {diffOf} from '../view/diff.ts';
import {tellOf} from './saved-state.ts';
import {signalFault, textWidth} from './terminal.ts';

type Options = {nodes?: string; change?: string[]; all?: boolean; json?: boolean};

function twoNodes(text: string): [string, string] {
  const [one, another, third] = text.split(',').map(name => name.trim());
  if (!one || !another || third !== undefined) throw new UserError(`--nodes ${text}: name two, as in --nodes n1,n2`);
  return [one, another];
}

export async function diff(before: string, after: string | undefined, options: Options): Promise<void> {
  const nodes = options.nodes === undefined ? undefined : twoNodes(options.nodes);
  const query = {after: after ? [after] : undefined, nodes, changes: options.change};
  const states = await gatherSides([before], query);
  for (const state of after ? states : [states[1]]) tellOf(state);
  const result = diffOf(states, query);
  if (result.differences.some(({kind}) => kind === 'broken')) signalFault();
  if (options.json) return void process.stdout.write(`${printableJson(result)}\n`);

  const paths = after ? new Paths(states.flatMap(({inputFiles}) => inputFiles)) : states[0].paths;
  const title = after || nodes ? (nodes ?? [before, after]).join(' → ') : `${before} → with the change`;
  process.stdout.write(diffText(result, title, {width: textWidth(), paths}, options.all ?? false));
}
