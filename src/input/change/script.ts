// Reads a proposed change as a shell would, but runs nothing and expands nothing.
import {parse} from 'shell-quote';
import {formatPlace, type Place, UserError} from '../../base/problem.ts';
import {reasonOf, Unreadable} from '../../dumps/rules/steps.ts';
import {type Command, type Target, unwrap} from '../text/command.ts';
import {behindPrompt} from '../text/prompt.ts';

export type Step = Command & {
  readonly place: Place;
  /** What stands in front of it, or of a line above it: `n1`, `n1,n2` or `all`. */
  readonly label?: string;
  /** The host in its prompt. */
  readonly host?: string;
  /** It follows `||`. */
  readonly isFallback: boolean;
};

/** No argument can hold a NUL, so these tell an operator from a quoted `;`. */
const [THEN, ELSE] = ['\0;', '\0||'];
const LABEL = /^(?:On )?([\w*][\w.:@-]*?(?:, ?[\w.:@-]+?)*):(?:\s+|$)/;
const QUOTED = /\\[^\n]|\\\n|'[^']*'|"(?:[^"\\]|\\[\s\S])*"|(?<=^|\s)#.*/g;
const DISCARDED = /(?<=^|\s)(?:[12&]?> ?\/dev\/null|2>&1)(?=[\s;&|]|$)/g;
/** What `sysctl -w` answers, and the frame of a script. */
const NO_COMMAND = /^(?:net\.\S+ = .*|set -[a-z]+(?: pipefail)?|```\w*)?$/;

const withoutQuoted = (text: string): string => text.replace(QUOTED, found => (found[0] === '#' ? '' : '_'));
const goesOn = (text: string): boolean => /['"]|(?:\\|&&|\|)\s*$/.test(withoutQuoted(text));

function wordsOf(text: string): string[] {
  if (/[`]|\$\(/.test(text.replace(QUOTED, found => (found[0] === '"' ? found : ''))))
    throw new Unreadable('hopline runs nothing; write out what the inner command prints');
  const plain = text.replace(new RegExp(`${QUOTED.source}|${DISCARDED.source}|\\n|#`, 'g'), (found, at: number) => {
    if (found === '#' && /\S/.test(text[at - 1] ?? '')) return '\\#';
    return found === '\n' ? ';' : /^(?:\\\n|[#12&>])/.test(found) ? '' : found;
  });
  const variable = (name: string): string => {
    if (name === '') return '$';
    throw new Unreadable(`$${name} has no value here; write it out`);
  };
  return parse(plain, variable).flatMap(entry => {
    if (typeof entry === 'string') return entry;
    if ('comment' in entry) return [];
    if ('pattern' in entry) return entry.pattern;
    return entry.op === ';' || entry.op === '&&' ? THEN : entry.op === '||' ? ELSE : entry.op;
  });
}

type Part = Command & Pick<Step, 'isFallback'>;

/** The command that ssh or `sh -c` is given may be several again. */
function partsOf(words: readonly string[], target?: Target, isFallback = false): Part[] {
  const end = words.findIndex(word => word === THEN || word === ELSE);
  if (end >= 0) {
    const rest = words.slice(end + 1);
    const isElse = words[end] === ELSE || (end === 0 && isFallback);
    return [...partsOf(words.slice(0, end), target, isFallback), ...partsOf(rest, target, isElse)];
  }
  if (words.length === 0) return [];
  const command = unwrap(words, target, text => [THEN, ...wordsOf(text)]);
  if (command.words.length === 0) throw new Unreadable('it holds no command');
  return command.words[0] === THEN ? partsOf(command.words, command.target, isFallback) : [{...command, isFallback}];
}

/** `firstLine` is the number of `lines[0]`. With `hashIsPrompt`, a line that begins with `#` is no comment. */
export function readScript(lines: readonly string[], file: string, firstLine: number, hashIsPrompt = false): Step[] {
  const steps: Step[] = [];
  let label: string | undefined;
  for (let index = 0; index < lines.length; index++) {
    const place = {file, line: firstLine + index};
    const line = lines[index].trim();
    const labelled = behindPrompt(line) ? null : LABEL.exec(line);
    label = labelled?.[1] ?? label;
    const rest = line.slice(labelled?.[0].length);
    const prompt = behindPrompt(rest);
    let text = prompt?.text ?? (hashIsPrompt ? rest.replace(/^# /, '') : rest);
    if (NO_COMMAND.test(text)) continue;
    // As hopline's own advice has it.
    text = text.replace(/^`([^`]+)`\.?$/, '$1');
    while (goesOn(text) && index + 1 < lines.length) text = `${text.trimEnd()}\n${lines[++index].replace(/^> /, '')}`;
    try {
      if (goesOn(text)) throw new Unreadable('it is cut short, or a quote is never closed');
      for (const part of partsOf(wordsOf(text))) steps.push({...part, place, label, host: prompt?.host});
    } catch (error) {
      throw new UserError(`${formatPlace(place)}: cannot try \`${line}\`: ${reasonOf(error)}`);
    }
  }
  return steps;
}
