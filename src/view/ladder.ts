// A timeline laid out across lanes, for the terminal UI and the page to paint.

import {groupBy} from '../base/maps.ts';
import type {Port} from '../model/topology/topology.ts';
import type {HopLine, Section, StepLine} from './section.ts';

/** One for each interface, in the order of travel, with those of a node side by side. */
export function lanesOf(sections: readonly Section[]): Port[] {
  const points = sections.flatMap(({lines, byClient}) =>
    (byClient ? lines : lines.toReversed()).flatMap(line => (line.kind === 'hop' ? [line.sighting.point] : [])),
  );
  const distinct = [...groupBy(points, point => `${point.node}/${point.interface}`).values()].map(([point]) => point);
  return [...groupBy(distinct, point => point.node).values()].flat();
}

/** What one row draws over the lanes: a sign on one, and perhaps the arrow that leads there. */
export type Glyph = {
  readonly lane: number;
  readonly sign: string;
  readonly from?: number;
  /** The sign stands part of the way to the next lane, on the right (1) or the left (-1). */
  readonly beyond?: number;
  readonly stroke?: 'bare' | 'tunnel' | 'broken';
};

/** One row of a ladder. The first of a packet carries its section, for the heading. */
export type Rung = {
  readonly line: HopLine | StepLine;
  readonly glyph: Glyph;
  readonly opens?: Section;
  /** The packet's hop before. */
  readonly previous?: HopLine;
};

const SIGNS: Readonly<Record<StepLine['kind'], string>> = {
  nat: '◆',
  undo: '◇',
  route: '',
  lookup: '',
  relay: '◆',
  cipher: '▣',
  drop: '✕',
  lost: '✕',
  left: '?',
};

const laneOf = ({sighting: {point}}: HopLine, lanes: readonly Port[]): number =>
  lanes.findIndex(lane => lane.node === point.node && lane.interface === point.interface);

function hopGlyph(hop: HopLine, previous: HopLine | undefined, lanes: readonly Port[]): Glyph {
  const [before, {sighting}] = [previous?.sighting, hop];
  const crosses = before?.point.node !== sighting.point.node;
  // What has left a node does not come in again from there: that is a bridge's copy of it.
  const isCopy = !crosses && before?.direction === 'out' && sighting.direction === 'in';
  const tunnelled = crosses ? before?.tunnel || sighting.tunnel : before?.tunnel && sighting.tunnel;
  return {
    lane: laneOf(hop, lanes),
    sign: sighting.tunnel ? '■' : '●',
    from: previous && !isCopy ? laneOf(previous, lanes) : undefined,
    stroke: tunnelled ? 'tunnel' : 'bare',
  };
}

function stepGlyph(
  {kind, node}: StepLine,
  near: HopLine | undefined,
  lanes: readonly Port[],
  byClient: boolean,
): Glyph {
  const from = near ? laneOf(near, lanes) : 0;
  const own = lanes.flatMap((lane, index) => (lane.node === node ? [index] : []));
  const lane = own.sort((a, b) => Math.abs(a - from) - Math.abs(b - from))[0] ?? from;
  if (!['drop', 'lost', 'left'].includes(kind)) return {lane, sign: SIGNS[kind]};
  const onwards = byClient ? 1 : -1;
  return {lane, sign: SIGNS[kind], from, beyond: kind !== 'drop' && lane === from ? onwards : 0, stroke: 'broken'};
}

export function rungsOf(section: Section, lanes: readonly Port[]): Rung[] {
  const firstHop = section.lines.find(line => line.kind === 'hop');
  let last: HopLine | undefined;
  let isSealed = false;
  return section.lines.map((line, index) => {
    const [previous, wasSealed] = [last, isSealed];
    if (line.kind === 'hop') last = line;
    isSealed = line.kind === 'cipher' || (isSealed && line.kind !== 'hop');
    const glyph =
      line.kind === 'hop'
        ? {...hopGlyph(line, previous, lanes), ...(wasSealed && {stroke: 'tunnel' as const})}
        : stepGlyph(line, previous ?? firstHop, lanes, section.byClient);
    return {line, glyph, previous, opens: index === 0 ? section : undefined};
  });
}
