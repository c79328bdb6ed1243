import type {Family} from '../../../base/address.ts';

/** How one of iptables' ways to print a rule is read. */
export type Dialect = {
  /** Where two dumps show a chain, the one that hides less is used. */
  readonly exactness: number;
  readonly caveat?: string;
  /** The rule in the words of iptables-save, where its options begin, and its counter if that is not among them. */
  saved(text: string): {readonly text: string; readonly from: number; readonly packets?: number};
  target(text: string): string | undefined;
  family(text: string): Family | undefined;
};

export const nameStart = (text: string): number => (text[0] === '[' ? text.indexOf(' -A ') + 4 : 3);

export function nameEnd(text: string, start: number): number {
  const space = text.indexOf(' ', start);
  return space < 0 ? text.length : space;
}

const withoutComments = (text: string): string => text.replace(/"(?:[^"\\]|\\.){0,512}"/g, '');

export const SAVED: Dialect = {
  exactness: 3,
  saved: text => ({
    text,
    from: nameEnd(text, nameStart(text)) + 1,
    packets: text[0] === '[' ? Number.parseInt(text.slice(1), 10) : undefined,
  }),
  target: text => / -[jg] (\S+)/.exec(withoutComments(text))?.[1],
  family(text) {
    const bare = withoutComments(text);
    if (/ \d+\.\d+\.\d+\.\d|icmp-type| icmp-/.test(bare)) return 4;
    return /::|(?::[\da-f]{1,4}){7}|icmp6|ipv6-icmp/.test(bare) ? 6 : undefined;
  },
};
