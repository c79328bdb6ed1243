// The files of a rotated capture, read as one. A Position counts bytes through all of them; a Frame is that of its own file.
import {Col, Rows} from '../packet/row.ts';
import {BATCH_ROWS, type Capture, type CaptureFacts, jointFilter, type ReadContext, type RowReader} from './capture.ts';

type Part = {readonly capture: Capture; readonly start: number};

/** `captures` are binary, and in order of time. `known` is what holds of the series and of no single file. */
export function joinedCapture(captures: readonly Capture[], known: CaptureFacts): Capture {
  let size = 0;
  const parts = captures.map(capture => {
    size += capture.size;
    return {capture, start: size - capture.size};
  });
  function partAt(position: number): Part {
    let [low, high] = [0, parts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (parts[middle].start <= position) low = middle;
      else high = middle - 1;
    }
    return parts[low];
  }
  const facts: CaptureFacts = {...captures[0].facts, ...known};
  return {
    file: captures[0].file,
    size,
    facts,
    open: context => readJoined(parts, facts, context),
    fileAt: position => partAt(position).capture.file,
    detail(position, context) {
      const {capture, start} = partAt(position);
      return capture.detail(position - start, context);
    },
    frame(position) {
      const {capture, start} = partAt(position);
      return (capture as Required<Capture>).frame(position - start);
    },
  };
}

function readJoined(parts: readonly Part[], facts: CaptureFacts, context: ReadContext): RowReader {
  const rows = new Rows(BATCH_ROWS);
  let index = 0;
  let reader = parts[0].capture.open(context);
  return {
    rows,
    get progress() {
      return parts[index].start + reader.progress;
    },
    read() {
      let count = reader.read();
      while (count === 0 && index + 1 < parts.length) {
        reader = parts[++index].capture.open(context);
        count = reader.read();
      }
      if (count === 0) Object.assign(facts, factsOfAll(parts.map(({capture}) => capture.facts)));
      rows.words.set(reader.rows.words);
      const {start} = parts[index];
      for (let at = 0; at < count * Col.Stride; at += Col.Stride) rows.floats[(at + Col.Position) >> 1] += start;
      return count;
    },
  };
}

function factsOfAll(all: readonly CaptureFacts[]): CaptureFacts {
  const drops = all.flatMap(({droppedByKernel}) => droppedByKernel ?? []);
  return {
    filter: jointFilter(all.map(({filter}) => filter)),
    droppedByKernel: drops.length > 0 ? drops.reduce((sum, count) => sum + count) : undefined,
    tunnels: all.reduce((bits, {tunnels = 0}) => bits | tunnels, 0),
  };
}
