import {withoutKeys} from './keys.ts';

// The parts of a URL are those of RFC 3986, section 3.
const HIDDEN = '…';

/** Where a query, a fragment or a path's parameters (`;jsessionid=`) start, also in a URL that another one carries. */
const TAIL = /([?#;&]|%(?:3[FB]|23)).+/i;
/** A password may hold `/`, `?` or `@` that nobody escaped, so it runs to the last `@`. A port is no password. */
const USER = /(^|:\/\/|%3A%2F%2F)(?:[^/?#:@[\]]*:(?!\/\/|\d+[/?#]).{0,2000}|[^/?#]{1,2000})(?:@|%40)/gi;
/** ASP.NET keeps a session in the path: `/(S(id))/page`. */
const SESSION_SEGMENT = /\/\([A-Z]\([^/]*/g;
/** A host whose end is not there may be the start of `user:password@`. */
const UNFINISHED_HOST = /(^|:\/\/)[^/?#]+$/;

const METHOD = /(?:^|[^A-Za-z])(?:GET|HEAD|POST|PUT|DELETE|CONNECT|OPTIONS|TRACE|PATCH|[Ll]ocation:|[Rr]eferer:) $/;
const LONGEST_METHOD = ' Location: '.length;
const HAS_PARAMETER = /[?#;][\w.%[\]-]{1,100}=/;
/** Spares the comments of a large cluster's rules. */
const MAY_HAVE_URL = /:\/\/|[?#;]|[TDESH:] /;
const CLOSING = /["'>)\],]{1,8}$/;

/** A URL, or the target of a request, down to its host and path. `cut` says that the capture lacks its end. */
export function publicTarget(target: string, cut = false): string {
  const shown = target
    .replace(USER, `$1${HIDDEN}@`)
    .replace(TAIL, `$1${HIDDEN}`)
    .replace(SESSION_SEGMENT, `/${HIDDEN}`);
  return cut ? shown.replace(UNFINISHED_HOST, `$1${HIDDEN}`) : shown;
}

/** A line of any text, with each URL in it down to its host and path, and with no key. */
export function withoutSecrets(line: string): string {
  const text = withoutKeys(line);
  if (!MAY_HAVE_URL.test(text)) return text;
  return text.replace(/\S+/g, (word, at: number) => {
    const isUrl =
      word.includes('://') || HAS_PARAMETER.test(word) || METHOD.test(text.slice(Math.max(0, at - LONGEST_METHOD), at));
    if (!isUrl) return word;
    const closing = CLOSING.exec(word)?.[0] ?? '';
    return publicTarget(word.slice(0, word.length - closing.length)) + closing;
  });
}
