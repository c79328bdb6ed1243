// Draws what the built program shows in tmux as an SVG picture:
//   node docs/ui-picture.js 170x46 samples/service-tour j j j j j j > docs/ui.svg
import {setTimeout as sleep} from 'node:timers/promises';
import {hopline, Terminal} from '../test/tui/terminal.js';

const CELL = {width: 8.4, height: 17};
const MARGIN = 12;
const PAPER = '#16181d';
const INK = '#d7dae0';
const COLOURS = {31: '#f47067', 32: '#7ccf84', 33: '#e9c46a', 35: '#d2a8ff', 36: '#6cc7d9'};
const SWITCHES = {
  1: {bold: true},
  2: {dim: true},
  4: {underline: true},
  7: {inverse: true},
  22: {bold: false, dim: false},
  24: {underline: false},
  27: {inverse: false},
  39: {colour: undefined},
};

const styled = (style, code) =>
  code === 0 ? {} : {...style, ...SWITCHES[code], ...(code in COLOURS && {colour: COLOURS[code]})};

function shapes(text, column, row, {colour = INK, bold, dim, underline, inverse}) {
  const x = offset => ((column + offset) * CELL.width).toFixed(1);
  const length = ({length}) => (length * CELL.width).toFixed(1);
  const y = row * CELL.height;
  const look = [
    `fill="${inverse ? PAPER : colour}"`,
    bold && 'font-weight="bold"',
    dim && 'opacity=".6"',
    underline && 'text-decoration="underline"',
  ].filter(Boolean);
  const words = [...text.matchAll(/\S+( \S+)*/g)].map(({0: word, index}) => {
    const escaped = word.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
    return `<text x="${x(index)}" y="${y + 13}" textLength="${length(word)}">${escaped}</text>`;
  });
  const back = `<rect x="${x(0)}" y="${y}" width="${length(text)}" height="${CELL.height}" fill="${colour}"/>`;
  return (inverse && text ? back : '') + (words.length > 0 ? `<g ${look.join(' ')}>${words.join('')}</g>` : '');
}

function picture(screen, columns, rows) {
  let style = {};
  const drawn = screen.split('\n').map((line, row) => {
    let column = 0;
    return line.split('\x1b[').map((piece, index) => {
      const end = index === 0 ? -1 : piece.indexOf('m');
      if (end >= 0) style = piece.slice(0, end).split(';').map(Number).reduce(styled, style);
      const text = piece.slice(end + 1);
      column += text.length;
      return shapes(text, column - text.length, row, style);
    });
  });
  const [width, height] = [Math.ceil(columns * CELL.width) + 2 * MARGIN, rows * CELL.height + 2 * MARGIN];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" height="${height}">
<rect width="100%" height="100%" rx="8" fill="${PAPER}"/>
<g transform="translate(${MARGIN} ${MARGIN})" font-family="'DejaVu Sans Mono', Menlo, Consolas, monospace" font-size="14">
${drawn.map(parts => parts.join('')).join('\n')}</g></svg>`;
}

const [size, path, ...keys] = process.argv.slice(2);
const [columns, rows] = size.split('x').map(Number);
const terminal = new Terminal(columns, rows);
try {
  terminal.enter(hopline(path));
  await terminal.showing(/Enter |No faults/);
  for (const key of keys) {
    terminal.press(key);
    await sleep(200);
  }
  console.log(picture(terminal.screen({colours: true}), columns, rows));
} finally {
  terminal.close();
}
