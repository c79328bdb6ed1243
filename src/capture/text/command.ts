// What the command line of tcpdump(8) or tshark(1) says about the text below it.
import {basename} from 'node:path/posix';
import {parseArgs} from 'node:util';
import {jointFilter} from '../capture.ts';

export type CaptureCommand = {
  readonly program: 'tcpdump' | 'tshark';
  readonly interface?: string;
  readonly filter?: string;
  /** tcpdump: how many times -t was given. */
  readonly timeFlags: number;
  /** tshark: the value of -t. */
  readonly timeFormat?: string;
  readonly absoluteSeq: boolean;
  readonly ascii: boolean;
  /** The packets went to a file, and are not printed. */
  readonly silent: boolean;
  /** Packets were left out by a means that cannot be known: a filter in a file, a display filter, a pipe into grep. */
  readonly sifted: boolean;
  /** It ended after so many packets, by -c; 0 if a pipe into `head` may have ended it after any. */
  readonly count?: number;
};

/** `long` lists names, each with its letter if it has one: `count/c`. */
function options(letters: string, long: string) {
  const names = [...letters, ...long.split(' ')].map(option => option.split('/'));
  const valued = {type: 'string', multiple: true} as const;
  return Object.fromEntries(names.map(([name, short]) => [name, short ? {...valued, short} : valued]));
}

const SHARED = 'interface/i count/c snapshot-length/s buffer-size/B linktype/y time-stamp-type';
/** The options that take a value. */
const VALUED = {
  tcpdump: options('CEFGjmMPrTVwWz', `${SHARED} direction/Q relinquish-privileges/Z time-stamp-precision`),
  tshark: options('bCdeEfFHjJKMNoOStTuwWXz', `${SHARED} autostop/a read-file/r read-filter/R display-filter/Y`),
};
const DIRECTIONS: Readonly<Record<string, string>> = {in: 'inbound', out: 'outbound'};
/** Every other program in a pipe may leave lines out. */
const KEEPS_LINES = /^(?:tee|cat|less|more|head)$/;
/** These leave lines out wherever they stand: also after a `;`, or reading a file. */
export const SELECTS_LINES = /^(?:[efz]?grep|rg|awk|sed|tail)$/;
const REDIRECTION = /^(?:&?>>?|>&|<)$/;

/** The words may begin with sudo, timeout, nsenter or the like, and go on through pipes, also into a second tcpdump. */
export function readCommand(words: readonly string[] = []): CaptureCommand | undefined {
  const stages = stagesOf(words);
  const commands = stages.map(stage => readStage(stage.words));
  const printing = commands.findLast(command => command !== undefined);
  if (!printing) return undefined;
  const capturing = commands.filter(command => command !== undefined);
  const first = commands.indexOf(capturing[0]);
  const others = stages.flatMap(({words: [program = ''], isPiped}, index) =>
    index > first && !commands[index] && (isPiped || SELECTS_LINES.test(program)) ? basename(program) : [],
  );
  const counts = capturing.flatMap(({count}) => count ?? []);
  return {
    ...printing,
    interface: capturing[0].interface,
    filter: jointFilter(capturing.map(({filter}) => filter)),
    sifted: capturing.some(({sifted}) => sifted) || others.some(program => !KEEPS_LINES.test(program)),
    // An earlier stage's count is of packets that a later one may not print.
    count: others.includes('head') || counts.length > Number(printing.count !== undefined) ? 0 : printing.count,
  };
}

/** Whether the capture stopped by itself at the last of so many packets. */
export const reachedCount = (command: CaptureCommand | undefined, packets: number): boolean =>
  packets > 0 && packets >= (command?.count ?? Number.POSITIVE_INFINITY);

/** The commands of a line. A redirection may stand anywhere among a command's words. */
function stagesOf(words: readonly string[]): {words: string[]; isPiped: boolean}[] {
  const stages = [{words: [] as string[], isPiped: false}];
  for (let index = 0; index < words.length; index++) {
    const word = words[index];
    const stage = stages[stages.length - 1].words;
    // The shell's splitting has lost whether this 2 touched the `>`.
    const isStderr =
      word === '2' && REDIRECTION.test(words[index + 1] ?? '') && !/^-\w*[cis]$/.test(stage.at(-1) ?? '');
    if (/^(?:\|&?|&&?|;)$/.test(word)) stages.push({words: [], isPiped: word.startsWith('|')});
    else if (REDIRECTION.test(word)) index++;
    else if (!isStderr) stage.push(word);
  }
  return stages;
}

function readStage(words: readonly string[]): CaptureCommand | undefined {
  // A pod, a container or the user of -Z may have the program's name too.
  const isProgram = (word: string, index: number): boolean =>
    /(?:^|[/=])(?:tcpdump|tshark)$/.test(word) && !/^-\w*[Zw]$/.test(words[index - 1] ?? '');
  const start = words.findLastIndex(isProgram);
  if (start < 0 || words.some(word => word === 'pkill' || word === 'killall')) return undefined;
  const program = words[start].endsWith('tshark') ? 'tshark' : 'tcpdump';
  const args = words.slice(start + 1);
  const {values, positionals, tokens} = parseArgs({args, options: VALUED[program], strict: false, tokens: true});
  const all = (name: string): string[] => [values[name] ?? []].flat().map(String);
  const has = (...names: string[]): boolean => names.some(name => name in values);
  const expression = positionals.join(' ') || undefined;
  const interfaces = all('interface');
  const count = Number(all('count').at(-1));
  const shared = {
    interface: /^\d+$/.test(interfaces.at(-1) ?? '') ? undefined : interfaces.at(-1),
    count: count > 0 ? count : undefined,
  };
  if (program === 'tcpdump') {
    const direction = DIRECTIONS[[...all('P'), ...all('direction')].at(-1) ?? ''];
    return {
      ...shared,
      program,
      filter: (direction && expression ? `${direction} and (${expression})` : direction) ?? expression,
      timeFlags: tokens.filter(token => token.kind === 'option' && token.name === 't').length,
      absoluteSeq: has('S', 'absolute-tcp-sequence-numbers'),
      ascii: has('A'),
      silent: has('w') && !has('print'),
      sifted: has('F'),
    };
  }
  // When tshark reads a file, the words after its options are a display filter.
  const reads = has('read-file');
  return {
    ...shared,
    program,
    interface: interfaces.length > 1 ? 'any' : shared.interface,
    filter: reads ? undefined : (all('f').at(-1) ?? expression),
    timeFlags: 0,
    timeFormat: all('t').at(-1),
    absoluteSeq: false,
    ascii: false,
    silent: has('q', 'Q') || (has('w') && !has('P', 'print')),
    sifted: has('display-filter', 'read-filter') || (reads && expression !== undefined) || all('f').length > 1,
  };
}
