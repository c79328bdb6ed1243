const BLOCK_LENGTH = 2 ** 20;

/**
 * `text.split('\n')`, but equal indented lines near each other are one string. YAML has millions of short lines and few
 * different ones, and a string for each would take more memory than the text.
 */
export function splitLines(text: string): string[] {
  const blocks: string[][] = [];
  for (let from = 0; from <= text.length; ) {
    const found = text.indexOf('\n', from + BLOCK_LENGTH);
    const to = found < 0 ? text.length : found;
    blocks.push(withSharedStrings(text.slice(from, to).split('\n')));
    from = to + 1;
  }
  return ([] as string[]).concat(...blocks);
}

function withSharedStrings(lines: string[]): string[] {
  const firsts = new Map<string, string>();
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index];
    if (line[0] !== ' ') continue;
    const first = firsts.get(line);
    if (first === undefined) firsts.set(line, line);
    else lines[index] = first;
  }
  return lines;
}
