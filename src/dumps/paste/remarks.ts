// Remarks that people add to a tool's line: `<-- who added this?`, `# this one`, `(!)`.
import type {Excerpt} from '../dump.ts';
import {isArrow, isName, isSpeech, maySpeak} from './prose.ts';

/** What a reader knows of its lines. */
export type Grammar = {
  /** Whether `head` is a line of the tool even without `rest`. */
  readonly isWhole: (head: string, rest: string) => boolean;
  /** Matches the rest of a line from a word on that would pass for a remark, and that the tool prints. */
  readonly prints?: RegExp;
  /** Matches a line that has more words than the tool's can have. Its group is the tool's part. */
  readonly surplus?: RegExp;
  /** A backslash keeps a quote inside a string. */
  readonly escapes?: boolean;
  /** Matches a line that surely has no remark, where the tool's own punctuation would have each line searched for one. */
  readonly plain?: RegExp;
  /** Its columns hold bare names, so that only a mark can begin a remark. */
  readonly marksOnly?: boolean;
};

const WORD = {plain: /"[^"]*"|\S+/g, escaping: /"(?:[^"\\]|\\.){0,1024}"|\S+/g};
const MARK = /^(?:#|\/\/|[(?*^]|![!?]|\[[!*?<]|[-<;]+$)/;
/** Comparisons and sums, which tools print too. */
const OPERATOR = /^(?:<[=<]?|>>|[-^]) \d/;
/** An arrow with no space before it. */
const GLUED = /(?<=\w)(?:<-+|<<+|[←⬅]\S*)$/;
const MAY_BE_MARKED = /\s(?:[#/(*^;]|![!?]|\[[!*]|[-=]+[>\s])|[<?\u0080-\uffff]|>>/;
const MOST_TRIED = 8;

/** The trimmed line without its remarks. Quoted text, comments and names are the tool's, whatever they hold. */
export function withoutRemark(line: string, grammar: Grammar): string {
  if (grammar.plain?.test(line)) return line;
  const mayHaveOne = MAY_BE_MARKED.test(line) || (!grammar.marksOnly && maySpeak(line));
  const text = mayHaveOne ? withoutMarked(line, grammar) : line;
  return grammar.surplus?.exec(text)?.[1] ?? text;
}

function withoutMarked(line: string, grammar: Grammar): string {
  const words = grammar.escapes ? WORD.escaping : WORD.plain;
  const commentEnd = line.includes('/* ') ? line.lastIndexOf(' */') + 1 : 0;
  let text = line;
  let previous = '';
  words.lastIndex = commentEnd;
  for (let found = words.exec(text), tried = 0; found && tried < MOST_TRIED; found = words.exec(text)) {
    const [word] = found;
    const isValue = isName(previous) && text[found.index - 2] !== ' ' && !/^--[a-z]/.test(word);
    const mayBegin = previous !== '' && word[0] !== '"' && !isValue;
    previous = isValue ? '""' : word;
    if (!mayBegin) continue;
    const begins = MARK.test(word) || isArrow(word) || (!grammar.marksOnly && isSpeech(word));
    const offset = begins ? 0 : word.search(GLUED);
    if (offset < 0) continue;
    const [head, rest] = [text.slice(0, found.index + offset).trimEnd(), text.slice(found.index + offset)];
    if (OPERATOR.test(rest) || grammar.prints?.test(rest)) continue;
    tried++;
    // The line may go on after a parenthesis.
    const after = /^\([^()]*\)( .*)/.exec(rest)?.[1];
    if (!grammar.isWhole(head, after === undefined ? rest : '')) continue;
    if (after === undefined) return head;
    text = head + after;
    words.lastIndex = head.length;
  }
  return text;
}

/** A line of an excerpt as the tool wrote it, trimmed. */
export const toolText = ({strict}: Excerpt, line: string, grammar: Grammar): string =>
  strict ? line.trim() : withoutRemark(line.trim(), grammar);
