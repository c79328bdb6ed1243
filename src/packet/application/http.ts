// RFC 9112, sections 3 and 4.
const REQUEST = /^((?:GET|HEAD|POST|PUT|DELETE|CONNECT|OPTIONS|TRACE|PATCH) [!-~]+)/;
const STATUS = /^(HTTP\/1\.[01] \d{3})/;

/** No more of a payload than this is looked at. */
export const HTTP_LABEL_BYTES = 120;

/** `GET /path` or `HTTP/1.1 200`, if the text starts as an HTTP message does. */
export function httpLabel(text: string): string | undefined {
  const start = text.slice(0, HTTP_LABEL_BYTES);
  return (REQUEST.exec(start) ?? STATUS.exec(start))?.[1];
}
