import {dedent, type Excerpt} from '../../dumps/dump.ts';
import {formOf} from '../../dumps/forms.ts';
import {isCaption, isNoise, isProse, isSentence} from '../../dumps/paste/prose.ts';
import {checkOutputCount} from '../../dumps/paste/runs.ts';
import {isTorn} from '../../dumps/paste/wrapped.ts';
import {announcesPart} from '../../dumps/split.ts';
import {FENCE} from './clean.ts';
import {asLine, isKnownCommand, type Target} from './command.ts';
import {type Prompt, parsePrompt} from './prompt.ts';

type Surroundings = {
  /** The last line of prose and the last heading above it, either of which may be empty. */
  readonly captions: readonly string[];
  /** The same for the sections and pieces of a file that no prose, heading or fence parts. */
  readonly block: number;
};

/** The lines between two prompts or fences. */
export type Section = Surroundings & {
  readonly excerpt: Excerpt;
  /** The host in the prompt. */
  readonly host?: string;
  readonly target?: Target;
};

const OBJECT_START = /^( {0,8})(?:(?:- )?apiVersion: |Name: {2})/;
const REFUSAL = /^(?:ip6?tables\S*(?: v[\d.]+[^:]*)?: |Bad argument|.*(?:command not found|Permission denied))/;
const MOST_CONTINUED = 20;

const isHeading = (line: string): boolean => /^#+ ?(?!Completed on )\p{L}/u.test(line) && !formOf(line);

/** The surroundings of what stands below more prose, from that line on. */
export function below<Place extends Surroundings>(place: Place, prose: readonly string[], line: number): Place {
  const heading = prose.findLast(isHeading) ?? place.captions[1] ?? '';
  return {...place, captions: [prose.at(-1) ?? '', heading], block: line};
}

class Sections {
  readonly all: Section[] = [];
  private prompt: Prompt | undefined;
  /** The command that opened a shell elsewhere, until its own prompt is back. */
  private session: Prompt | undefined;
  private place: Surroundings = {captions: [], block: 0};
  private fenced = false;
  private from = 0;
  /** Of commands that change rules: the sections of those behind a `#`, and whether any has no prompt, as in a script. */
  private readonly behindHash = new Set<Section>();
  private isScript = false;

  constructor(
    private readonly file: string,
    private readonly lines: readonly string[],
  ) {}

  fence(index: number): void {
    const above = this.lines.slice(this.from, index).filter(line => line.trim() !== '');
    // A command may stand above the fence that holds its output.
    if (above.length > 0) {
      this.close(index);
      this.prompt = undefined;
    }
    if (this.fenced) this.place = below(this.place, [], index + 1);
    else if (above.length > 0 || !this.prompt) this.place = below(this.place, above, index + 1);
    this.fenced = !this.fenced;
    this.from = index + 1;
  }

  /** The prompt stands on the lines from `start` to `end`. */
  enter(next: Prompt, start: number, end: number): void {
    this.close(start);
    const heading = this.fenced ? undefined : this.lines.slice(this.from, start).findLast(isHeading);
    const prose = [heading ?? [], this.proseAbove(start)].flat();
    if (next.lead === '' && next.edits.length === 0) prose.push(this.lines[start].trim());
    if (prose.length > 0) this.place = below(this.place, prose, start + 1);
    if (this.session?.lead === next.lead) this.session = undefined;
    this.prompt = this.session && !next.host && !next.target ? {...next, target: this.session.target} : next;
    if (next.target && /^(?:(?:ba|z|a)?sh)?$/.test(next.words.join(' '))) this.session = next;
    this.from = end + 1;
    if (!REFUSAL.test(this.lines[end + 1]?.trim() ?? '')) this.addEdits(this.prompt, start);
  }

  /** The first lines of the section that is open. */
  start(): Excerpt {
    const {file, lines, from, prompt} = this;
    return {file, firstLine: from + 1, lines: lines.slice(from, from + MOST_CONTINUED), command: prompt?.words};
  }

  /** In a script, a command behind `#` is switched off; elsewhere that is root's prompt. */
  end(): Section[] {
    this.close(this.lines.length);
    return this.isScript ? this.all.filter(section => !this.behindHash.has(section)) : this.all;
  }

  /** A command that changes rules says more than its output does. It has `command` only if a prompt shows that it ran. */
  private addEdits({edits, lead, host, target}: Prompt, index: number): void {
    for (const edit of edits) {
      const command = lead ? edit.words : undefined;
      const excerpt = {file: this.file, firstLine: index + 1, lines: [asLine(edit)], command};
      const section = {...this.place, excerpt, host, target: edit.target ?? target};
      this.all.push(section);
      if (lead.startsWith('#')) this.behindHash.add(section);
      this.isScript ||= lead === '';
    }
  }

  /** Any output may be words, so it takes a caption, or a sentence that is set off. */
  private proseAbove(index: number): string[] {
    const prose: string[] = [];
    for (let at = index - 1; at >= this.from; at--) {
      const text = this.lines[at].trim();
      if (isNoise(text)) continue;
      const isSetOff = at === 0 || this.lines[at - 1].trim() === '' || (at === this.from && !this.prompt);
      const speaks = isCaption(text, isSetOff) || isHeading(text) || (isSetOff && isSentence(text));
      if (!speaks || text === 'Members:' || formOf(text) || !isProse(text)) break;
      prose.unshift(text);
    }
    return prose;
  }

  private close(to: number): void {
    const {file, lines, from, prompt, place, fenced} = this;
    const body = from === 0 && to === lines.length ? lines : lines.slice(from, to);
    const command = prompt?.words.length ? prompt.words : undefined;
    // Silence is evidence, unless the output went to a file or the command is only mentioned.
    const ran = prompt?.sure || lines.length === 1;
    const ranSilently = command && ran && !command.some(word => word[0] === '>' || word === '-w');
    if (!ranSilently && body.every(line => line.trim() === '')) return;
    const excerpt: Excerpt = {
      file,
      firstLine: from + 1,
      lines: dedent(body),
      command,
      quoted: fenced && !command,
      picked: announcesPart(place.captions[0] ?? '') && place.block >= from - 1,
    };
    this.all.push({...place, excerpt, host: prompt?.host, target: prompt?.target});
  }
}

/** `# allow ssh` between two rules is a comment, even where `#` has been the prompt. */
function isComment({sure, words, lead}: Prompt, lines: readonly string[], index: number): boolean {
  if (sure || lead !== '# ' || isKnownCommand(words) || words[0] === 'cat') return false;
  const next = lines.slice(index + 1, index + MOST_CONTINUED).find(line => !/^\s*(?:#|$)/.test(line)) ?? '';
  const endsInComments = lines
    .slice(index + 1, lines.indexOf(next, index))
    .every(line => !isKnownCommand(parsePrompt(line)?.words ?? []));
  return endsInComments && (formOf(next.trim())?.grammar !== undefined || next.trim() === 'COMMIT');
}

/**
 * Cuts a terminal log at its prompts and a Markdown report at its fences. Other text is one section. `isOwn` tells by its
 * start that a section is hopline's output, whose advice holds commands that nobody ran.
 */
export function splitSections(file: string, lines: readonly string[], isOwn = (_start: Excerpt) => false): Section[] {
  const sections = new Sections(file, lines);
  const earlier = new Set<string>();
  let objectIndent = -1;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    // A Kubernetes object may hold a shell script, whose lines are no prompts.
    if (objectIndent >= 0 && (line === '' || line.search(/\S/) > objectIndent)) continue;
    objectIndent = OBJECT_START.exec(line)?.[1].length ?? objectIndent;
    if ((line.includes('```') || line.includes('~~~')) && FENCE.test(line)) {
      checkOutputCount(sections.all.length);
      sections.fence(index);
      objectIndent = -1;
      continue;
    }
    const prompt = parsePrompt(line, earlier);
    if (!prompt || isComment(prompt, lines, index)) continue;
    if (prompt.lead === '' && (isTorn(lines[index - 1]) || isOwn(sections.start()))) continue;
    checkOutputCount(sections.all.length);
    const start = index;
    let typed = line;
    while (typed.endsWith('\\') && index + 1 < lines.length && index < start + MOST_CONTINUED)
      typed = `${typed.slice(0, -1)} ${lines[++index].replace(/^> /, '')}`;
    sections.enter(index > start ? (parsePrompt(typed) ?? prompt) : prompt, start, index);
    objectIndent = -1;
  }
  return sections.end();
}
