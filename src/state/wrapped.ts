import {NOISE} from './dump.ts';
import {isElision} from './rules/source.ts';

const WIDTHS = {least: 60, usual: 80, most: 300};
const MOST_EXAMINED = 50;
/** What follows a whole line: an indented one, the end of a table or of a capture, or the payload that -A prints. */
const NO_FRAGMENT = /^(?:$|\t|\s{4}|COMMIT$|\d+ packets? |\d\d:\d\d:\d\d\.|[E`].*\.\.)/;

/**
 * Joins lines that a terminal broke at its edge, leaving blank lines so that numbers hold. Text is taken to be wrapped
 * when its longest lines have one length, begin as some tool's do, and are followed by lines that begin as no tool's.
 */
export function unwrapped(lines: readonly string[], isClaimed: (line: string) => boolean): readonly string[] {
  let width = 0;
  for (const line of lines) width = Math.max(width, line.length);
  if (width < WIDTHS.least || width > WIDTHS.most) return lines;
  const isFragment = (line = ''): boolean =>
    !NO_FRAGMENT.test(line) && !NOISE.test(line) && !isElision(line) && !isClaimed(line.trim());
  let [examined, claimed, broken] = [0, 0, 0];
  for (let index = 0; index < lines.length && examined < MOST_EXAMINED; index++) {
    if (lines[index].length < width) continue;
    examined++;
    if (!isClaimed(lines[index].trim())) continue;
    claimed++;
    if (isFragment(lines[index + 1])) broken++;
  }
  if (broken < (width === WIDTHS.usual ? 1 : 2) || broken * 2 <= claimed) return lines;
  const joined = [...lines];
  for (let index = lines.length - 2; index >= 0; index--) {
    // A space in the last column is lost in copying.
    if (lines[index].length < width - 1 || !isFragment(lines[index + 1])) continue;
    joined[index] = lines[index].padEnd(width) + joined[index + 1];
    joined[index + 1] = '';
  }
  return joined;
}
