// Keys of WireGuard and IPsec, as their tools print them. Public ones look like private ones, so they go too.
const HIDDEN = '(hidden)';

const WIREGUARD_KEY = /[A-Za-z\d+/]{43}=/g;
/** What follows its label is hidden whatever is left of it. */
const LABELLED =
  /((?:private|pre-?shared) ?key\s*[=:]\s*|\b(?:aead|enc|auth|auth-trunc) +\S+ +(?=0x|["'])|^\s*secret\s*=\s*|: PSK +)(?:"[^"]*"|\S+)/gi;
/** Not the 128 bits that an OpenFlow flow tests or sets. */
const LONG_HEX = /\b(?<!(?:set_field:|load:|xxreg\d=|ct_label=)(?:\w{1,34}\/)?)0x[\da-f]{32,}/gi;
/** A terminal has broken the line inside a key: this is its start, behind another key or a device's name, or its end. */
const HEAD = /(?<=\(hidden\)\s+|^\S+\t)[A-Za-z\d+/]{8,}$/;
const TAIL = /^\s*(?:[A-Za-z\d+/]{4,42}=(?=\s|$)|[\da-f]{8,}(?=(?: \(\d+ bits\))?(?: \d+)?\s*$))/;
const MAY_HAVE_KEY = /[=\t]|0x|key|PSK|aead |enc |auth|^\s*[\da-f]{8}/i;

export function withoutKeys(line: string): string {
  if (!MAY_HAVE_KEY.test(line)) return line;
  return line
    .replace(WIREGUARD_KEY, HIDDEN)
    .replace(LABELLED, `$1${HIDDEN}`)
    .replace(LONG_HEX, HIDDEN)
    .replace(TAIL, HIDDEN)
    .replace(HEAD, HIDDEN);
}
