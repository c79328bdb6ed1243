const WIDTHS = [44, 18, 24, 12, 12];

const print = cells =>
  console.log(
    cells
      .map((cell, at) => cell.padEnd(WIDTHS[at] ?? 0))
      .join(' ')
      .trimEnd(),
  );

const rounded = value => (value >= 100 ? Math.round(value).toLocaleString('en') : value.toPrecision(3));

export const figure = ({seconds, megabytes}) => `${rounded(seconds)} s${megabytes ? `, ${rounded(megabytes)} MB` : ''}`;

export function heading(title) {
  console.log();
  print([title.toUpperCase(), 'hopline', 'beside', 'result', 'goal']);
}

/** `own` and `peer` are the figures that `value` was worked out from. */
export function row(what, {own = '', peer = '', value, unit, least, most}) {
  const goal = least ? `≥ ${least}${unit}` : most ? `≤ ${most}${unit}` : '';
  const verdict = value < least || value > most ? 'MISSED' : goal && 'met';
  print([what, own, peer, `${rounded(value)}${unit}`, goal, verdict]);
}

export const speed = (what, own, name, peer, least) =>
  row(`${what}: speed`, {
    own: figure(own),
    peer: `${name} ${figure({seconds: peer.seconds})}`,
    value: peer.seconds / own.seconds,
    unit: '×',
    least,
  });

export const cost = (what, own, name, peer, most) =>
  row(`${what}: time`, {
    own: figure(own),
    peer: `${name} ${figure({seconds: peer.seconds})}`,
    value: own.seconds / peer.seconds,
    unit: '×',
    most,
  });

export const memory = (what, {megabytes}, most) => row(`${what}: peak memory`, {value: megabytes, unit: ' MB', most});
