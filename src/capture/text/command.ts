// tcpdump(8).
import {parseArgs} from 'node:util';

/** What the command line says about the text below it. */
export type TcpdumpCommand = {
  readonly interface?: string;
  readonly filter?: string;
  /** How many times -t was given. */
  readonly timeFlags: number;
  readonly absoluteSeq: boolean;
  readonly ascii: boolean;
  /** The packets went to a file, and are not printed. */
  readonly silent: boolean;
  /** Packets were left out by a means that cannot be known: a filter in a file, or a pipe into grep. */
  readonly sifted: boolean;
};

const VALUED = {
  interface: 'i',
  direction: 'Q',
  count: 'c',
  'snapshot-length': 's',
  'buffer-size': 'B',
  linktype: 'y',
  'relinquish-privileges': 'Z',
  'time-stamp-type': 'j',
  'time-stamp-precision': undefined,
  ...Object.fromEntries([...'CEFGmMrTVwWz'].map(letter => [letter, letter])),
};
const OPTIONS = Object.fromEntries(
  Object.entries(VALUED).map(([name, short]) => [name, {type: 'string' as const, ...(short && {short})}]),
);
const DIRECTIONS: Readonly<Record<string, string>> = {in: 'inbound', out: 'outbound'};

/** The words may begin with sudo, timeout, nsenter or the like, and go on into a pipe. */
export function readCommand(words: readonly string[] = []): TcpdumpCommand | undefined {
  const start = words.findLastIndex(word => /(^|\/)tcpdump$/.test(word));
  if (start < 0) return undefined;
  const all = words.slice(start + 1);
  const stop = all.findIndex(word => /^(\||&$|;$|2>|>[^=>]|>$)/.test(word) && word !== '||');
  const args = stop < 0 ? all : all.slice(0, stop);
  const {values, positionals, tokens} = parseArgs({args, options: OPTIONS, strict: false, tokens: true});
  const expression = positionals.join(' ');
  const direction = DIRECTIONS[String(values.direction)];
  return {
    interface: typeof values.interface === 'string' && !/^\d+$/.test(values.interface) ? values.interface : undefined,
    filter: (direction && expression ? `${direction} and (${expression})` : direction) ?? (expression || undefined),
    timeFlags: tokens.filter(token => token.kind === 'option' && token.name === 't').length,
    absoluteSeq: 'S' in values || 'absolute-tcp-sequence-numbers' in values,
    ascii: 'A' in values,
    silent: 'w' in values && !('print' in values),
    sifted: 'F' in values || all.slice(args.length).some(word => /^([ef]?grep|rg|awk|sed|tail)$/.test(word)),
  };
}
