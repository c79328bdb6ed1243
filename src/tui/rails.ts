import {groupBy} from '../base/maps.ts';
import type {Port} from '../model/topology/topology.ts';
import type {Glyph} from '../view/ladder.ts';
import {fit, gap, type Line, type Span, type Style, span, widthOf} from './line.ts';

const STROKES = {bare: '─', tunnel: '═', broken: '╌'};
const WIDEST = 13;
const NAMED_FROM = 8;

/** A rail for each lane. */
export class Rails {
  constructor(readonly lanes: readonly Port[]) {}

  /** Columns from one rail to the next, if all have to fit in `room`. */
  pitchFor(room: number): number {
    const pitch = Math.min(WIDEST, Math.floor(room / Math.max(1, this.lanes.length)));
    return pitch >= NAMED_FROM ? pitch : Math.max(2, Math.min(pitch, 4));
  }

  /** Wide enough that a sign beyond the last lane does not touch the text. */
  widthAt(pitch: number): number {
    return this.lanes.length * pitch + (pitch === 3 ? 1 : 0);
  }

  /** The nodes, and the interfaces if there is room for their names. */
  heading(pitch: number): Line[] {
    const groups = [...groupBy(this.lanes, lane => lane.node)];
    const nodes: Span[] = [];
    let start = 0;
    groups.forEach(([node, {length}], index) => {
      nodes.push(gap(start - widthOf(nodes)));
      start += length * pitch;
      // A long name may push the next one along, as far as that node's last lane.
      const next = groups[index + 1]?.[1].length;
      const room = next === undefined ? Number.POSITIVE_INFINITY : start + (next - 1) * pitch - widthOf(nodes) - 1;
      const name = span(node, 'bold');
      nodes.push(...fit([name], Math.min(name.width, room)), gap(1));
    });
    const interfaces = this.lanes.flatMap(lane => [...fit([span(lane.interface, 'lane')], pitch - 1), gap(1)]);
    return pitch >= NAMED_FROM ? [nodes, interfaces] : [nodes];
  }

  draw(pitch: number, style: Style, glyph?: Glyph): Line {
    const rails = '│'.padEnd(pitch).repeat(this.lanes.length).padEnd(this.widthAt(pitch));
    if (!glyph || this.lanes.length === 0) return [span(rails, 'dim')];
    const {lane, from = lane, beyond = 0} = glyph;
    const [sign, stroke] = [glyph.sign || '│', STROKES[glyph.stroke ?? 'bare']];
    const tail = from * pitch;
    const tip = Math.max(0, lane * pitch + (pitch > 2 ? beyond * Math.max(2, pitch >> 1) : 0));
    const shaft = stroke.repeat(Math.max(0, Math.abs(tip - tail) - 2));
    const [leftTail, rightTail] = stroke === '═' ? '╞╡' : '├┤';
    const [leftHead, rightHead] = stroke === '╌' ? '╌╌' : '◄►';
    const rightwards = leftTail + shaft + rightHead + sign;
    const drawing = tail === tip ? sign : tail < tip ? rightwards : sign + leftHead + shaft + rightTail;
    const start = Math.min(tail, tip);
    return [span(rails.slice(0, start), 'dim'), span(drawing, style), span(rails.slice(start + drawing.length), 'dim')];
  }
}
