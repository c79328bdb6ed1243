import {isStated, type Relay} from '../../analysis/relay/relay.ts';
import {groupBy} from '../../base/maps.ts';
import {countBefore} from '../../base/sorted.ts';
import type {Summary} from '../../correlate/connections/summary.ts';
import type {Tracker} from '../../correlate/connections/tracker.ts';
import {NONE} from '../../correlate/traffic.ts';
import {Col} from '../../packet/row.ts';

/** Connections in order of their starts, and for each the latest time at which it or an earlier one was in use. */
type Spans = {readonly starts: number[]; readonly reaches: number[]};

function spansOf(summaries: readonly Summary[]): Spans {
  const sorted = summaries.toSorted((a, b) => a.start - b.start);
  let reach = Number.NEGATIVE_INFINITY;
  const reaches = sorted.map(({closed, closing, last, moved}) => {
    const isWaiting = !closed && (closing.turn > 0 || Number.isNaN(moved));
    reach = Math.max(reach, isWaiting ? Number.POSITIVE_INFINITY : last);
    return reach;
  });
  return {starts: sorted.map(({start}) => start), reaches};
}

/**
 * A batch holds only some of the connections of its time. A link stands unless one that is left out, to the port of either
 * leg, was in use meanwhile. The batch's ids count from `firstId`.
 */
export function unrivalled(tracker: Tracker, batch: readonly Summary[], firstId: number): (relay: Relay) => boolean {
  const portOf = ({client}: Summary): number | undefined =>
    client.first === NONE ? undefined : tracker.kept.column(client.first, Col.Ports) & 0xffff;
  let absent: Map<number | undefined, Spans> | undefined;
  const findAbsent = (): Map<number | undefined, Spans> => {
    const present = new Set(batch);
    const others = tracker.summaries.filter((other): other is Summary => !!other && !present.has(other));
    return new Map([...groupBy(others, portOf)].map(([port, own]) => [port, spansOf(own)]));
  };
  return relay => {
    if (isStated(relay)) return true;
    absent ??= findAbsent();
    const [front, back] = [batch[relay.front - firstId], batch[relay.back - firstId]];
    return [front, back].every(leg => {
      const {starts = [], reaches = []} = absent?.get(portOf(leg)) ?? {};
      return !(reaches[countBefore(starts, start => start <= Math.max(front.last, back.start)) - 1] >= front.start);
    });
  };
}
