// Undoes what terminals, chat and web pages do to pasted output. Every line stays a line, so that numbers hold.
import {stripVTControlCharacters} from 'node:util';

type Repair = {readonly signs: readonly string[]; readonly repair: (line: string) => string};

const ENTITIES: Readonly<Record<string, string>> = {
  gt: '>',
  lt: '<',
  amp: '&',
  quot: '"',
  '#39': "'",
  '#x27': "'",
  nbsp: ' ',
};

/** In order. A clean text has none of the signs, and costs one fast search for each. */
const REPAIRS: readonly Repair[] = [
  // A window title may hold spaces, which the library's pattern stops at.
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are terminal codes
  {signs: ['\x1b'], repair: line => stripVTControlCharacters(line.replace(/\x1b][^\x07\x1b]*(?:\x07|\x1b\\)/g, ''))},
  {signs: ['\r'], repair: line => line.split('\r').findLast(part => part !== '') ?? ''},
  {signs: ['\b'], repair: withoutErased},
  {signs: ['\ufeff', '\u200b', '\0'], repair: line => line.replace(/[\ufeff\u200b\0]/g, '')},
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
  {signs: ['**'], repair: line => line.replace(/\*\*(?=[^\s*.])([^*]+)\*\*/g, '$1')},
  {signs: ['](http'], repair: line => line.replace(/\[([^[\]]+)]\(http[^()\s]*\)/g, '$1')},
  {signs: ['│', '┃', '║', '──', '══'], repair: withoutBox},
];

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

export function cleanLines(text: string): string[] {
  const unix = text.includes('\r') ? text.replaceAll(text.includes('\n') ? '\r\n' : '\r', '\n') : text;
  const lines = unix.split('\n');
  if (lines.at(-1) === '') lines.pop();
  for (const {signs, repair} of REPAIRS) {
    const present = signs.filter(sign => unix.includes(sign));
    if (present.length === 0) continue;
    for (const [index, line] of lines.entries())
      if (present.some(sign => line.includes(sign))) lines[index] = repair(line);
  }
  unquote(lines);
  return lines;
}

/** A lone line that starts with `>` may be the second half of a wrapped packet, so it takes two. */
function unquote(lines: string[]): void {
  let inQuote = false;
  for (let index = 0; index < lines.length; index++) {
    inQuote = lines[index][0] === '>' && (inQuote || lines.length === 1 || lines[index + 1]?.[0] === '>');
    if (inQuote) lines[index] = lines[index].replace(/^(?:> ?)+/, '');
  }
}
