// Undoes what terminals, chat and web pages do to pasted output. Every line stays a line, so that numbers hold.

import {stripVTControlCharacters} from 'node:util';
import {splitLines} from './split-lines.ts';

type Repair = {readonly signs: readonly string[]; readonly repair: (line: string) => string};

export const FENCE = /^\s*(?:`{3,}|~{3,}) ?[\w+-]*(?: script| session)?\s*$/;

const ENTITIES: Record<string, string> = {gt: '>', lt: '<', amp: '&', quot: '"', '#39': "'", '#x27': "'", nbsp: ' '};

/** In order. A clean text has none of the signs, and costs one fast search for each. */
const REPAIRS: readonly Repair[] = [
  {signs: ['\x1b'], repair: stripVTControlCharacters},
  {signs: ['\r'], repair: line => line.split('\r').findLast(part => part !== '') ?? ''},
  {signs: ['\b'], repair: withoutErased},
  {signs: ['\ufeff', '\u200b'], repair: line => line.replace(/[\ufeff\u200b]/g, '')},
  {signs: ['\u00a0', '\u202f'], repair: line => line.replace(/[\u00a0\u202f]/g, ' ')},
  {signs: ['“', '”', '‘', '’'], repair: line => line.replace(/[“”]/g, '"').replace(/[‘’]/g, "'")},
  {
    signs: ['–', '—'],
    repair: line =>
      line
        .replace(/(?<=^|\s)[–—](?=([A-Za-z]\w)?)/g, (_, long) => (long ? '--' : '-'))
        .replace(/(?<=\s)-(?=\s\s)/, '--'),
  },
  {
    signs: ['</', '<br', '<pre', '<details'],
    repair: line => line.replace(/<\/?(?:pre|code|details|summary|p|br|div|span|b|strong|a)(?: [^<>]*)?\/?>/g, ''),
  },
  {signs: ['&'], repair: line => line.replace(/&(gt|lt|amp|quot|#39|#x27|nbsp);/g, (_, name) => ENTITIES[name])},
  {
    signs: ['**'],
    repair: line => line.replace(/^\*\*( +\d.*)\*\*$/, '$1').replace(/\*\*(?=[^\s*.])((?:[^*]|\*(?!\*))+)\*\*/g, '$1'),
  },
  {signs: ['](http'], repair: line => line.replace(/\[([^[\]]+)]\(http[^()\s]*\)/g, '$1')},
  {signs: ['│', '┃', '║', '──', '══'], repair: withoutBox},
  // Inline code around a line or a whole paste leaves a backtick at its start and its end.
  {
    signs: ['`'],
    repair: line => (/^\s*`{0,3}[^`]+`{0,3}\s*$/.test(line) && !FENCE.test(line) ? line.replaceAll('`', '') : line),
  },
];

/** What tools print as it was typed: quoted strings, the comments of `iptables -L`, a device's alias. */
const FREE_TEXT = /"(?:[^"\\]|\\.){0,1024}"|\/\* .{0,256} \*\/|(?<=^\s+|\\ {4})alias .*/gs;
/** Where a tool introduces a chain, a set or a device, whose name may be spelled like any markup. */
const DECLARED = [
  /^ {0,8}(?::(\S+) - \[|-N (\S+)|Chain (\S+) \(\d|create (\S+) [a-z]+:|Name: (\S+).*\n *Type: )/gm,
  /^ {0,8}(?:\d+: ([^\s:@]+)(?:@(\S+))?(?:: <| +inet)|([^\s@]+)(?:@(\S+))? +(?:UP|DOWN|UNKNOWN) |(\S+): flags=)/gm,
];
/** Where a route, a neighbour or a rule names a device or a set. */
const MENTIONED = / (?:dev|[io]if|on|-[io]|-*match-set) (\S+)| -- +!?(\S+) +!?(\S+) +\S+\d| \d+ +\d+ (\S+)(?=$| {2})/gm;
/** At the end of a line, this may cling to a name. */
const CLOSING_MARKUP = /(?:<br ?\/?>|<\/(?:pre|code|p)>|`)$/;
/** Colours, window titles, a byte-order mark and NUL are no text, wherever they stand. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are terminal codes
const NO_TEXT = /\x1b\[[\d;]*[mK]|\x1b][^\x07\x1b\n]*(?:\x07|\x1b\\)|^\ufeff|\0/g;

function withoutErased(line: string): string {
  const kept: string[] = [];
  for (const character of line) {
    if (character === '\b') kept.pop();
    else kept.push(character);
  }
  return kept.join('');
}

function withoutBox(line: string): string {
  if (/^\s*[┌└╭╰╔╚├][─═]{2}/.test(line) && !line.includes('㉿')) return '';
  return line
    .trimEnd()
    .replace(/^\s*[│┃║]/, '')
    .replace(/[│┃║]$/, '')
    .trimEnd();
}

/** The declared names that have more than the usual characters. Bold is a person's, unless the name never stands without it. */
function oddNames(text: string): Set<string> {
  const namesBy = (shape: RegExp): string[] =>
    [...text.matchAll(shape)].flatMap(([, ...groups]) => groups.filter(name => name && /[^\w.:/*+-]|\*\*/.test(name)));
  const isEmphasis = (name: string): boolean => {
    if (!name.includes('**')) return false;
    const word = name.replaceAll('**', '');
    const isAlone = text.indexOf(name) === text.lastIndexOf(name) && !text.includes(`${name} (0 references)`);
    return isAlone || [` ${word} `, ` ${word}\n`, `\n${word} `].some(each => text.includes(each));
  };
  return new Set([
    ...[...new Set(DECLARED.flatMap(namesBy))].filter(name => !isEmphasis(name)),
    ...namesBy(MENTIONED).filter(name => !/\*\*|\//.test(name)),
  ]);
}

/**
 * A tool can print any sign, but only in its free text and in names. So a line is repaired only if it has one elsewhere.
 * `strict` leaves out every repair.
 */
export function cleanLines(text: string, strict = false): string[] {
  const unix = text.includes('\r') ? text.replaceAll(text.includes('\n') ? '\r\n' : '\r', '\n') : text;
  const plain = ['\x1b', '\ufeff', '\0'].some(sign => unix.includes(sign)) ? unix.replace(NO_TEXT, '') : unix;
  const lines = splitLines(plain);
  if (lines.at(-1) === '') lines.pop();
  if (strict) return lines;
  let names: Set<string> | undefined;
  const isName = (word: string): boolean => {
    names ??= oddNames(plain);
    const isPlain = (part: string): boolean => /^[\w.-]+$/.test(part) || (names as Set<string>).has(part);
    const parts = word.replace(/^[:!]|[:\\]$/g, '').split('@');
    return names.has(word) || parts.every(isPlain);
  };
  for (const {signs, repair} of REPAIRS) {
    const present = signs.filter(sign => plain.includes(sign));
    if (present.length === 0) continue;
    const hasSign = (part: string): boolean => present.some(sign => part.includes(sign));
    const isDamaged = (line: string): boolean =>
      hasSign(line) &&
      repair(line) !== line &&
      line
        .replace(FREE_TEXT, '')
        .split(/[ \t]+/)
        .some(word => hasSign(word) && !isName(word));
    let isInMarkup = false;
    for (const [index, line] of lines.entries()) {
      if (!isDamaged(line) && !(isInMarkup && hasSign(CLOSING_MARKUP.exec(line)?.[0] ?? ''))) continue;
      lines[index] = repair(line);
      isInMarkup ||= lines[index] !== line;
    }
  }
  unquote(lines, isName);
  return lines;
}

/** A lone line that starts with `>` may be the second half of a wrapped packet, so it takes two. */
function unquote(lines: string[], isName: (word: string) => boolean): void {
  let inQuote = false;
  for (let index = 0; index < lines.length; index++) {
    const mayBeQuoted = lines[index][0] === '>' && !isName(lines[index].split(' ', 1)[0]);
    inQuote = mayBeQuoted && (inQuote || lines.length === 1 || lines[index + 1]?.[0] === '>');
    if (inQuote) lines[index] = lines[index].replace(/^(?:> ?)+/, '');
  }
}
