import {memo} from '../../base/maps.ts';
import {protocolNumber} from '../../base/protocols.ts';
import {not, type Wording} from './extension.ts';
import {MATCHES, TARGET_BY_NAME} from './extensions.ts';

// One row of `iptables -L`: [num] [pkts bytes] target prot opt [in out] source destination, then free text.

export type Row = {
  /** From `--line-numbers`. */
  readonly number?: number;
  readonly packets?: number;
  readonly target?: string;
  readonly protocol: string;
  /** Absent where old versions of ip6tables leave it blank. */
  readonly opt?: string;
  readonly interfaces?: readonly [string, string];
  readonly source: string;
  readonly destination: string;
  readonly rest: string;
};

const COUNTER = /^(\d+)([KMGT]?)$/;
const MOST_COLUMNS = 10;

export const isProtocol = (word = ''): boolean =>
  /^!?all$/.test(word) || protocolNumber(word.replace('!', '')) !== undefined;

function readCounter(word: string): number {
  const [, digits, unit] = COUNTER.exec(word) ?? [];
  return Number(digits) * 1000 ** (unit ? 'KMGT'.indexOf(unit) + 1 : 0);
}

export function readRow(line: string): Row | undefined {
  const text = line.replace(/^((?:\S+\s+){0,4}?!?[a-z][\w-]{3,15}?)(--|-f|!f)(?=\s)/, '$1 $2');
  const words = text.split(/\s+/, MOST_COLUMNS);
  const optAt = words.slice(0, 6).findIndex(word => word === '--' || word === '-f' || word === '!f');
  const firstName = words.findIndex(word => !COUNTER.test(word));
  const protocolAt = optAt >= 0 ? optAt - 1 : firstName + (isProtocol(words[firstName + 1]) ? 1 : 0);
  if (protocolAt < 0 || (optAt < 0 && !isProtocol(words[protocolAt]))) return undefined;
  const counters = Math.min(firstName, protocolAt);
  if (counters > 3 || protocolAt - counters > 1) return undefined;
  const verbose = counters >= 2;
  const sourceAt = protocolAt + (optAt < 0 ? 1 : 2) + (verbose ? 2 : 0);
  const [source, destination] = words.slice(sourceAt);
  if (!destination || (optAt < 0 && !/:|anywhere/.test(source + destination))) return undefined;
  let end = 0;
  for (const word of words.slice(0, sourceAt + 2)) end = text.indexOf(word, end) + word.length;
  return {
    number: counters % 2 === 1 ? Number(words[0]) : undefined,
    packets: verbose ? readCounter(words[counters - 2]) : undefined,
    target: protocolAt > counters ? words[counters] : undefined,
    protocol: words[protocolAt],
    opt: words[optAt],
    interfaces: verbose ? [words[sourceAt - 2], words[sourceAt - 1]] : undefined,
    source,
    destination,
    rest: text.slice(end).trim(),
  };
}

const asWholeWords = memo((listed: RegExp) => new RegExp(`(?:${listed.source})(?: +|$)`, 'y'));

/** The saved form of the first wording that stands at `at` as whole words, and where it ends. */
function reword(wordings: readonly Wording[], text: string, at: number): [saved: string, end: number] | undefined {
  for (const [listed, saved] of wordings) {
    const pattern = asWholeWords(listed);
    pattern.lastIndex = at;
    const groups = pattern.exec(text)?.map(group => group ?? '');
    if (!groups) continue;
    if (typeof saved !== 'string') return [saved(...groups.slice(1)), pattern.lastIndex];
    const filled = saved.replace(/\$(\d)(--)?/g, (_, n, dashes) => (dashes ? not(groups[n]) + dashes : groups[n]));
    return [filled, pattern.lastIndex];
  }
  return undefined;
}

const MATCH_WORDINGS = MATCHES.flatMap(extension => extension.listed);

function column(option: string, word: string | undefined, wildcard: RegExp): string[] {
  if (word === undefined || wildcard.test(word)) return [];
  return [word[0] === '!' ? `! ${option} ${word.slice(1)}` : `${option} ${word}`];
}

/** The row in the words of iptables-save, so that one compiler serves both. */
export function savedForm(row: Row): string {
  const anywhere = /^(anywhere|0\.0\.0\.0\/0|::\/0)$/;
  const matches = [
    ...column('-s', row.source.replace(/^!anywhere$/, '!0.0.0.0/0'), anywhere),
    ...column('-d', row.destination.replace(/^!anywhere$/, '!0.0.0.0/0'), anywhere),
    ...column('-i', row.interfaces?.[0], /^(\*|any)$/),
    ...column('-o', row.interfaces?.[1], /^(\*|any)$/),
    ...column('-p', row.protocol, /^(all|0)$/),
    ...(row.opt === '-f' ? ['-f'] : row.opt === '!f' ? ['! -f'] : []),
  ];
  // A script with Windows line ends leaves a CR in its comments.
  const rest = row.rest.replaceAll('\r', ' ');
  const isGoto = rest.startsWith('[goto]');
  const text = isGoto ? rest.slice('[goto]'.length).trim() : rest;
  const target = row.target ? [`${isGoto ? '-g' : '-j'} ${row.target}`] : [];
  const targetWordings = TARGET_BY_NAME.get(row.target ?? '')?.listed ?? [];
  const unread: string[] = [];
  for (let at = 0; at < text.length; ) {
    if (text.endsWith(`${row.target} [unsupported revision]`) && text.startsWith(`${row.target} [`, at)) break;
    const ofTarget = reword(targetWordings, text, at);
    // After words that nothing knows, only a comment or the target is certain to be what it looks like.
    const mayMatch = unread.length === 0 || text.startsWith('/*', at);
    const found = ofTarget ?? (mayMatch ? reword(MATCH_WORDINGS, text, at) : undefined);
    if (found) {
      (ofTarget ? target : matches).push(found[0]);
      at = found[1];
    } else {
      const end = text.indexOf(' ', at) + 1 || text.length;
      unread.push(text.slice(at, end));
      at = end;
    }
  }
  if (unread.length > 0) matches.push(`-p all --unlisted ${JSON.stringify(unread.join('').trim())}`);
  return [...matches, ...target].join(' ').trimEnd();
}
