// RFC 9112, sections 3 and 4.
import {publicTarget} from '../../base/url-secrets.ts';

const METHOD = '(?:GET|HEAD|POST|PUT|DELETE|CONNECT|OPTIONS|TRACE|PATCH)';
const STATUS = 'HTTP/1\\.[01] \\d{3}';
const START = new RegExp(`^(?:(${METHOD}) ([!-~]+)( ?)|${STATUS})`);
const WHOLE_LINE = new RegExp(`${METHOD} \\S{1,2000} HTTP/|${STATUS}`);

/** No more of a payload than this is looked at. */
export const HTTP_LABEL_BYTES = 120;

/** `GET /path` or `HTTP/1.1 200`, if the text starts as an HTTP message does. */
export function httpLabel(text: string): string | undefined {
  const [status, method, target, space] = START.exec(text.slice(0, HTTP_LABEL_BYTES)) ?? [];
  return method ? `${method} ${publicTarget(target, space === '')}` : status;
}

/** The same for a message that starts anywhere in the text, up to `latest`. */
export function findHttpLabel(text: string, latest = text.length): string | undefined {
  const start = text.search(WHOLE_LINE);
  return start < 0 || start > latest ? undefined : httpLabel(text.slice(start));
}
