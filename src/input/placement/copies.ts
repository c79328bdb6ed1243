import {createHash} from 'node:crypto';
import {groupBy} from '../../base/maps.ts';
import type {ReportProblem} from '../../base/problem.ts';
import type {Capture} from '../../capture/capture.ts';
import type {Dump} from '../../dumps/dump.ts';
import {readPart} from '../body.ts';
import type {InputFile} from '../files.ts';
import type {Piece} from '../pieces.ts';
import {parseFileName} from './file-name.ts';
import {sampleOf} from './sample.ts';
import type {Member} from './site.ts';

/** A glance tells most files of one size apart. */
const COMPARED_BYTES = {glance: 2 ** 12, most: 2 ** 20};
const LONGEST_BY_CHANCE = 100;

/** Both ends of a long capture hold times to the microsecond, so its middle need not be read. */
function fingerprint({body}: InputFile, bytes: number): string {
  const hash = createHash('sha1').update(readPart(body, 0, bytes));
  return hash.update(readPart(body, Math.max(0, body.size - bytes), bytes)).digest('hex');
}

/** The sets of files with the same content. The first of each, given by argument or else named shortest, is the original. */
function alikeFiles(inputs: Iterable<InputFile>): InputFile[][] {
  const several = (groups: Map<unknown, InputFile[]>) => [...groups.values()].filter(group => group.length > 1);
  const alikeIn = (bytes: number) => (files: InputFile[]) => several(groupBy(files, file => fingerprint(file, bytes)));
  return several(groupBy(new Set(inputs), ({body}) => body.size))
    .flatMap(alikeIn(COMPARED_BYTES.glance))
    .flatMap(alikeIn(COMPARED_BYTES.most))
    .map(alike => alike.sort((a, b) => Number(!a.given) - Number(!b.given) || a.file.length - b.file.length));
}

function reportCopy(copy: InputFile, original: InputFile, report: ReportProblem): InputFile {
  report({file: copy.file, message: `is a copy of ${original.file}, and used once`});
  return copy;
}

/** Of the files of one node. Short ones, such as a setting's value, are alike by chance. */
export function withoutCopiedDumps(members: readonly Member[], report: ReportProblem): Dump[] {
  const pieces = members.flatMap(({piece}) => (piece.dump ? piece : []));
  const compared = pieces.filter(({dump}) => !(dump.kind === 'state' && dump.dialect.isNamedByFile));
  const sets = alikeFiles(compared.map(({input}) => input).filter(({body}) => body.size > LONGEST_BY_CHANCE));
  const copies = new Set(sets.flatMap(([original, ...rest]) => rest.map(copy => reportCopy(copy, original, report))));
  return pieces.flatMap(({input, dump}) => (copies.has(input) ? [] : dump));
}

/** Two captures are alike by chance if they have no frames or no times, or are of a bridge and its only busy port. */
export function withoutCopiedCaptures(
  pieces: readonly Piece[],
  interfaces: ReadonlySet<string>,
  report: ReportProblem,
): Piece[] {
  const captures = new Map(pieces.flatMap(({input, capture}) => (capture ? [[input, capture] as const] : [])));
  const copies = new Set<InputFile>();
  for (const alike of alikeFiles(captures.keys())) {
    if (!Number.isFinite(sampleOf(captures.get(alike[0]) as Capture)[0]?.microseconds)) continue;
    const originals = new Map<string | undefined, InputFile>();
    for (const input of alike) {
      const device =
        input.given?.interface ?? captures.get(input)?.interface ?? parseFileName(input.file, interfaces).interface;
      const original = device ? (originals.get(device) ?? originals.get(undefined)) : originals.size > 0 && alike[0];
      if (original) copies.add(reportCopy(input, original, report));
      else originals.set(device, input);
    }
  }
  return pieces.filter(({input}) => !copies.has(input));
}
