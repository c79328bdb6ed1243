// Lines that were broken in two. Each is joined in the place of its first part, so that numbers hold.
import {isElision, isNoise, isSentence} from './prose.ts';

const WIDTHS = {least: 60, usual: 80, most: 300};
const WARNING = /# Warning: (?:ip6?tables-legacy tables present|table \S+ \S+ is managed by iptables-nft)/;

function isInsideText(line: string): boolean {
  const bare = line.replace(/"(?:[^"\\]|\\.){0,1024}"|\/\* .* \*\//gs, '');
  return bare.includes('"') || bare.includes('/* ');
}

/** Whether a line that does not parse can be the rest of `head`. Inside a comment, it may read like anything. */
function mayEnd(head: string, line: string): boolean {
  const text = line.trim();
  if (isInsideText(head)) return true;
  return !isElision(text) && !isSentence(text) && !/^(?:#|[A-Z][a-z]+\b(?! +\d)|\^C)|[a-z][:.?]$/.test(text);
}

/**
 * Joins lines that a terminal broke at its edge. It takes the longest lines that parse to have one length, and most of
 * them to be followed by a line that does not.
 */
export function joinAtEdge(lines: string[], odd: ReadonlySet<number>, parsed: readonly number[]): void {
  const width = parsed.reduce((most, index) => Math.max(most, lines[index].length), 0);
  if (width < WIDTHS.least || width > WIDTHS.most) return;
  const longest = parsed.filter(index => lines[index].length === width);
  const broken = longest.filter(
    index => odd.has(index + 1) && !isNoise(lines[index + 1].trim()) && mayEnd(lines[index], lines[index + 1]),
  ).length;
  if (broken < (width === WIDTHS.usual ? 1 : 2) || broken * 2 <= longest.length) return;
  let [head, lastLength] = [0, 0];
  for (const index of odd) {
    const followsJoined = lines[index - 1] === '' && lastLength > 0 && odd.has(index - 1);
    if (!followsJoined) [head, lastLength] = [index - 1, lines[index - 1]?.length ?? 0];
    // A space in the last column is lost in copying.
    const reachesEdge = lastLength === width || lastLength === width - 1;
    if (!reachesEdge || !mayEnd(lines[head], lines[index])) continue;
    lines[head] += ' '.repeat(width - lastLength) + lines[index];
    lastLength = lines[index].length;
    lines[index] = '';
  }
}

const ENDS_IN_OPTION = / (?:-[sdiopmjg]|--(?:[sd]ports?|to-[a-z]+|c?t?state|comment|reject-with|match-set)|\\)$/;

/** Joins rules of iptables that a mail or an editor broke at a space, which shows by an option on either side of it. */
export function joinAtOptions(lines: string[], odd: ReadonlySet<number>): void {
  let head = -1;
  for (const index of odd) {
    if (!odd.has(index - 1) || lines[index - 1] !== '') head = index - 1;
    const [rule, rest] = [lines[head]?.trimEnd() ?? '', lines[index].trim()];
    if (rest === '' || !/^\s*(?:\[\d+:\d+] )?-[AI] /.test(rule)) continue;
    const awaitsValue = ENDS_IN_OPTION.test(rule);
    const startsOption = /^(?:! )?(?:-[a-z]|--[a-z][a-z-]+)(?: |$)/.test(rest) && !rule.endsWith('-');
    const closesComment = isInsideText(rule) && !isInsideText(`${rule} ${rest}`);
    if (!(awaitsValue && mayEnd(rule, rest)) && !startsOption && !closesComment) continue;
    lines[head] = `${rule.replace(/ \\$/, '')} ${rest}`;
    lines[index] = '';
  }
}

/** Where standard error went to the same file, a warning may have landed in the middle of a line. */
export const isTorn = (line = ''): boolean =>
  (line.endsWith('see them') || line.endsWith('do not touch!')) && line.trimStart().search(WARNING) > 0;

export function joinAroundWarnings(lines: readonly string[]): readonly string[] {
  if (!lines.some(isTorn)) return lines;
  const joined = [...lines];
  for (const [index, line] of joined.entries()) {
    if (!isTorn(line)) continue;
    let rest = index + 1;
    while (joined[rest]?.search(WARNING) === 0) rest++;
    const at = line.search(WARNING);
    joined[index] = line.slice(0, at) + (joined[rest] ?? '');
    if (rest < joined.length) joined[rest] = line.slice(at);
  }
  return joined;
}
