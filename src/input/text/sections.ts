import {dedent} from '../../state/dump.ts';
import type {Excerpt} from '../../state/excerpt.ts';
import type {Target} from './command.ts';
import {type Prompt, parsePrompt} from './prompt.ts';

/** The lines between two prompts or fences. */
export type Section = {
  readonly excerpt: Excerpt;
  /** The host in the prompt. */
  readonly host?: string;
  readonly target?: Target;
  /** In a report, the last heading and the last line of prose above the fence. */
  readonly captions: readonly string[];
};

const OBJECT_START = /^( {0,8})(?:(?:- )?apiVersion: |Name: {2})/;
const FENCE = /^\s*(?:`{3,}|~{3,})[\w -]*$/;

/** Cuts a terminal log at its prompts and a Markdown report at its fences. Other text is one section. */
export function splitSections(file: string, lines: string[]): Section[] {
  const sections: Section[] = [];
  let prompt: Prompt | undefined;
  /** The command that opened a shell elsewhere, until its own prompt is back. */
  let session: Prompt | undefined;
  let captions: string[] = [];
  let heading = '';
  let fenced = false;
  let from = 0;
  let objectIndent = -1;
  const earlier = new Set<string>();

  function close(to: number): void {
    objectIndent = -1;
    const body = from === 0 && to === lines.length ? lines : lines.slice(from, to);
    const command = prompt?.words.length ? prompt.words : undefined;
    // Silence is evidence, unless the output went to a file or the command is only mentioned.
    const ran = prompt?.sure || lines.length === 1;
    const ranSilently = command && ran && !command.some(word => word[0] === '>' || word === '-w');
    if (ranSilently || body.some(line => line.trim() !== '')) {
      sections.push({
        excerpt: {file, firstLine: from + 1, lines: dedent(body), command},
        host: prompt?.host,
        target: prompt?.target,
        captions,
      });
    }
  }

  for (let index = 0; index < lines.length; index++) {
    // A Kubernetes object may hold a shell script, whose lines are no prompts.
    if (objectIndent >= 0 && (lines[index] === '' || lines[index].search(/\S/) > objectIndent)) continue;
    objectIndent = OBJECT_START.exec(lines[index])?.[1].length ?? objectIndent;
    const hasTicks = lines[index].includes('`');
    if ((hasTicks || lines[index].includes('~~~')) && FENCE.test(lines[index])) {
      const above = lines.slice(from, index).filter(line => line.trim() !== '');
      // A command may stand above the fence that holds its output.
      if (above.length > 0) {
        close(index);
        prompt = undefined;
      }
      captions = fenced ? [] : [above.at(-1) ?? '', heading];
      fenced = !fenced;
      from = index + 1;
      continue;
    }
    const start = index;
    let next = parsePrompt(lines[index], earlier);
    if (!next) {
      if (!fenced && lines[index][0] === '#') heading = lines[index];
      // Inline code around a whole paste leaves a backtick at its start and its end.
      if (hasTicks && /^`{0,3}[^`]+`{0,3}$/.test(lines[index])) lines[index] = lines[index].replaceAll('`', '');
      continue;
    }
    let typed = lines[index];
    while (typed.endsWith('\\') && index + 1 < lines.length && index < start + 20)
      typed = `${typed.slice(0, -1)} ${lines[++index].replace(/^> /, '')}`;
    if (index > start) next = parsePrompt(typed) ?? next;
    close(start);
    if (session?.lead === next.lead) session = undefined;
    prompt = session && !next.host && !next.target ? {...next, target: session.target} : next;
    if (next.target && /^(?:(?:ba|z|a)?sh)?$/.test(next.words.join(' '))) session = next;
    from = index + 1;
  }
  close(lines.length);
  return sections;
}
