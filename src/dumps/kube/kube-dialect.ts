import type {Excerpt, SkipLine} from '../dump.ts';
import type {Framing} from '../paste/framing.ts';
import type {KubeItem} from './item.ts';

/** One of kubectl's output formats. Each is turned into objects of the API's shape, which have one reader. */
export type KubeDialect = Pick<Framing, 'claims' | 'holds'> & {
  readonly name: string;
  readonly read: (excerpt: Excerpt, skip: SkipLine) => KubeItem[];
};

/** An object as a table or `describe` shows it. */
export type Abridged = Pick<KubeItem, 'value' | 'cut'> & Required<Pick<KubeItem, 'hidden'>>;

/** Labels or annotations from `key=value` or `key: value`. */
export const pairsOf = (texts: readonly string[]): Record<string, string> =>
  Object.fromEntries(texts.map(text => /^([^=:]*)[=:]? ?(.*)/.exec(text)?.slice(1) ?? []));

export const listOf = (text = ''): string[] => (/^(?:<|$)/.test(text) ? [] : text.split(',').map(each => each.trim()));

/** Endpoints from a list such as `10.0.0.1:80,[fd00::1]:80`. */
export const subsetsOf = (text: string | undefined, port: object = {}): object[] =>
  listOf(text?.split(' ')[0]).map(each => {
    const colon = each.lastIndexOf(':');
    const ip = each.slice(0, colon).replace(/[[\]]/g, '');
    return {addresses: [{ip}], ports: [{...port, port: each.slice(colon + 1)}]};
  });

/** kubectl shows three endpoints, and then `+ 2 more...`. */
export const isCutShort = (text: string): boolean => / \+ \d+ more/.test(text);
