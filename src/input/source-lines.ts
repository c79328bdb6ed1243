import {groupBy, memo} from '../base/maps.ts';
import {withoutSecrets} from '../base/url-secrets.ts';
import type {Dump} from '../dumps/dump.ts';
import {formOf} from '../dumps/forms.ts';
import {fieldsRead, isKind} from '../dumps/kube/fields.ts';
import {ProblemList} from '../dumps/problem-list.ts';
import type {Evidence} from './evidence.ts';
import type {InputFile} from './files.ts';
import {whyNotText} from './foreign.ts';
import {type Piece, readPieces} from './pieces.ts';
import {FileLines} from './text/batches.ts';
import {mayBeEngineOutput, showsEngineOutput} from './text/engine-secrets.ts';

type Line = ReturnType<Evidence['linesAround']>[number];

/** A page cites lines all over a dump, so one of up to this size is kept whole. */
const MOST_KEPT_BYTES = 2 ** 26;

const publicText = (_name: string, value: unknown): unknown =>
  typeof value === 'string' ? withoutSecrets(value) : value;

/** The line on which an object opens says nothing, and those below it may hold secrets. */
function objectLines(dump: Dump | undefined): Line[] {
  if (dump?.kind === 'state')
    return (dump.lineNumbers ?? []).map((line, index) => ({line, text: withoutSecrets(dump.excerpt.lines[index])}));
  // A table's row speaks for itself.
  const items = dump?.kind === 'kube' ? dump.items.filter(({unnamedPorts: isRow}) => !isRow) : [];
  return items.flatMap(({place: {line}, value, value: {kind}}) =>
    isKind(kind) ? {line, text: JSON.stringify({kind, ...fieldsRead(kind, value)}, publicText)} : [],
  );
}

const hasEngineOutput = memo((lines: readonly string[]) => lines.some(showsEngineOutput));

const objectsIn = memo((input: InputFile) => {
  const pieces = readPieces(input, new ProblemList());
  return groupBy(Array.isArray(pieces) ? pieces.flatMap(({dump}) => objectLines(dump)) : [], ({line}) => line);
});

/**
 * Reads a file again when one of its lines is to be shown, and keeps the last stretch that it read. Packets' text may
 * hold their payload, so it is left out unless it is the very line asked for. A line on which objects open gives only
 * those: each of Kubernetes as one line of JSON with the fields that hopline reads, and those of `ip -j` as `ip` prints them.
 * In a file with anything of docker's or podman's, only lines that the cited dump's own tool printed are given.
 */
export function sourceLines(files: readonly InputFile[], pieces: readonly Piece[]): Evidence['linesAround'] {
  const captures = pieces.filter(({capture}) => capture);
  const capturesIn = groupBy(captures, ({input}) => input.file);
  const isPacketText = (file: string, line: number): boolean =>
    (capturesIn.get(file) ?? []).some(({section}) => {
      const {firstLine = 1, lines} = section?.excerpt ?? {};
      return line >= firstLine && (!lines || line < firstLine + lines.length);
    });
  const withObjects = new Set(
    pieces.flatMap(({input, dump}) =>
      dump?.kind === 'kube' || (dump?.kind === 'state' && dump.lineNumbers) ? input.file : [],
    ),
  );
  // Parsed objects are large, and would be kept for as long as the evidence is.
  const piecesIn = groupBy(
    pieces.filter(({dump}) => dump?.kind !== 'kube'),
    ({input}) => input.file,
  );
  const isOfSameDump = (file: string, cited: number, {line, text}: Line): boolean =>
    !mayBeEngineOutput(text) &&
    (piecesIn.get(file) ?? []).some(({dump}) => {
      if (!dump || dump.kind === 'kube' || (dump.kind === 'state' && dump.lineNumbers)) return false;
      const {firstLine, lines} = dump.excerpt;
      const isOwn = [cited, line].every(each => each >= firstLine && each < firstLine + lines.length);
      return isOwn && (formOf(lines[line - firstLine].trim()) !== undefined || /^\s*}?$/.test(text));
    });
  const inputs = new Map(files.map(input => [input.file, input]));
  const kept = new Map<string, {first: number; lines: string[]; reachesEnd: boolean}>();
  return ({file, line}, before, after) => {
    const input = inputs.get(file);
    if (!input || whyNotText(input.head)) return [];
    const objects = withObjects.has(file) && objectsIn(input).get(line);
    if (objects) return objects;
    const [from, to] = [Math.max(1, line - before), line + after];
    let stretch = kept.get(file);
    if (!stretch || from < stretch.first || (to >= stretch.first + stretch.lines.length && !stretch.reachesEnd)) {
      stretch = {first: 1, lines: [], reachesEnd: true};
      const isLarge = input.body.size > MOST_KEPT_BYTES;
      for (const batch of new FileLines(input.body).batches()) {
        if (isLarge && stretch.first + stretch.lines.length > to) {
          stretch.reachesEnd = false;
          break;
        }
        if (isLarge && stretch.lines.length === 0 && stretch.first + batch.length <= from)
          stretch.first += batch.length;
        else stretch.lines = stretch.lines.concat(batch);
      }
      kept.set(file, stretch);
    }
    const {first, lines} = stretch;
    const isGuarded = hasEngineOutput(lines);
    return lines
      .slice(Math.max(0, from - first), Math.max(0, to - first + 1))
      .map((text, index) => ({line: from + index, text: withoutSecrets(text)}))
      .filter(
        each =>
          each.line === line || (!isPacketText(file, each.line) && (!isGuarded || isOfSameDump(file, line, each))),
      );
  };
}
