import type {Sighting} from '../../correlate/sighting.ts';
import type {Report} from '../../explain/report.ts';
import type {Layer} from '../../packet/detail.ts';
import {gap, type Line, rule, sideBySide, span, wrap} from '../line.ts';
import {count} from '../words.ts';

const BYTES_PER_ROW = 16;
const HEX_WIDTH = 73;
const LAYERS_WIDTH = 70;

function layerLines({name, fields}: Layer, width: number): Line[] {
  const lines: Line[] = [[span(` ${name}`, 'lane')]];
  const nameWidth = Math.max(0, ...fields.map(([field]) => field.length)) + 2;
  for (const [field, value] of fields)
    lines.push(...wrap([gap(3), span(field.padEnd(nameWidth), 'dim'), span(value)], width, nameWidth + 3));
  return lines;
}

function hexLines(bytes: Uint8Array): Line[] {
  const lines: Line[] = [];
  for (let at = 0; at < bytes.length; at += BYTES_PER_ROW) {
    const row = Buffer.from(bytes.subarray(at, at + BYTES_PER_ROW));
    const hex = row
      .toString('hex')
      .replace(/../g, '$& ')
      .replace(/^.{24}/, '$& ');
    const text = row.toString('latin1').replace(/[^ -~]/g, '.');
    lines.push([span(` ${at.toString(16).padStart(4, '0')}  `, 'dim'), span(hex.padEnd(50)), span(text, 'dim')]);
  }
  return lines;
}

/** One frame's layers, outermost first, and its bytes or tcpdump's own lines. */
export function frameLines(report: Report, sighting: Sighting, width: number): Line[] {
  const {layers, bytes, wireLength, text = []} = report.detail(sighting);
  const {point, frame} = sighting;
  const beside = width >= LAYERS_WIDTH + 3 + HEX_WIDTH;
  const decoded = layers.flatMap(layer => layerLines(layer, beside ? LAYERS_WIDTH : width));
  const cut = bytes && wireLength !== null && wireLength > bytes.length ? ` of ${wireLength}` : '';
  const raw = bytes
    ? [[span(` ${count(bytes.length, 'byte')}${cut}`, 'lane')], ...hexLines(bytes)]
    : [[span(' as tcpdump printed it', 'lane')], ...text.flatMap(line => wrap([gap(3), span(line)], HEX_WIDTH, 5))];
  const title = [
    span(`${point.node} ${point.interface}`, 'bold'),
    span(`  frame ${frame} of ${point.placed.capture.file}`),
  ];
  return [rule(title, width), ...(beside ? sideBySide(decoded, LAYERS_WIDTH, raw) : [...decoded, [], ...raw])];
}
