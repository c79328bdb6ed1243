import {InvalidArgumentError, Option} from 'commander';

/** A cooked header, Geneve over IPv6 with options, inner IPv6, TCP with options, and 100 bytes for DNS or HTTP. */
const SNAP_LENGTH = 320;

const SECONDS: Record<string, number> = {'': 1, s: 1, m: 60, h: 3600};
const LONGEST_SECONDS = 7 * 24 * 3600;

function parseDuration(text: string): number {
  const [, number, unit] = /^(\d+(?:\.\d+)?)([smh]?)$/.exec(text) ?? [];
  const seconds = Number(number) * SECONDS[unit];
  if (seconds > 0 && seconds <= LONGEST_SECONDS) return seconds;
  throw new InvalidArgumentError('Give a time such as 30s, 5m or 2h, of at most a week.');
}

export const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

export const durationOption = (description: string): Option =>
  new Option('-d, --duration <time>', description).argParser(parseDuration);

export const repeated = (name: string, earlier: string[] = []): string[] => [...new Set([...earlier, name])];

export const interfaceOption = (): Option =>
  new Option('-i, --interface <name>', 'capture only here; may be repeated').argParser((name, earlier?: string[]) => {
    if (!/^[^\s/]{1,15}$/.test(name)) throw new InvalidArgumentError('No interface can have that name.');
    return repeated(name, earlier);
  });

export const containerOption = (): Option =>
  new Option('--container <name>', 'also capture inside this container or named namespace').argParser(
    (name, earlier?: string[]) => {
      if (!/^\w[\w.-]*$/.test(name)) throw new InvalidArgumentError('No container can have that name.');
      return repeated(name, earlier);
    },
  );

export const maxNetnsOption = (): Option =>
  new Option('--max-netns <n>', "of a host's other network namespaces to read unasked")
    .default(20)
    .argParser(wholeNumber(0, 1000));

export const snapLengthOption = (): Option =>
  new Option('--snap-length <n>', 'bytes kept of each frame').default(SNAP_LENGTH).argParser(wholeNumber(96, 65535));

export const maxSizeOption = (description: string): Option =>
  new Option('--max-size <MB>', description).default(100).argParser(wholeNumber(1, 100_000));

export const BPF_WARNING =
  'a BPF filter sees each packet only as it is at that point, so it hides the halves after NAT and inside tunnels';
