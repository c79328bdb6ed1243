// The values that `list TABLE` of ovs-vsctl, ovn-nbctl and ovn-sbctl prints: atoms, [sets] and {maps}. See ovs-vsctl(8).

export const COLUMN = /^([a-z_][a-z\d_]*) *:(?: (.*))?$/;

const ATOM = /"(?:[^"\\]|\\.)*"|[^\s",=[\]{}]+/g;

const unquoted = (atom: string): string =>
  atom.startsWith('"')
    ? atom.slice(1, -1).replace(/\\(.)/g, (_, escaped) => ('nt'.includes(escaped) ? ' ' : escaped))
    : atom;

export const setOf = (text = ''): string[] => (text.match(ATOM) ?? []).map(unquoted);

/** Undefined for `[]`, which is how a column without a value is printed. */
export const atomOf = (text?: string): string | undefined => setOf(text)[0];

export function mapOf(text?: string): Map<string, string> {
  const atoms = setOf(text);
  return new Map(atoms.flatMap((key, index) => (index % 2 === 0 ? [[key, atoms[index + 1] ?? '']] : [])));
}

/** Whether a value ends as it begins. */
export const isClosed = (text: string): boolean => /^(?:[^"[{]|$)|^".*"$|^\[.*]$|^\{.*}$/.test(text);
