import type {ReportProblem} from '../../base/problem.ts';
import {readPart} from '../body.ts';
import type {InputFile} from '../files.ts';
import type {Piece} from '../pieces.ts';
import {parseFileName} from './file-name.ts';
import {sampleOf} from './sample.ts';

const COMPARED_BYTES = 2 ** 20;

/** Both ends of a long capture hold times to the microsecond, so its middle need not be read. */
function isSame({body: a, head}: InputFile, {body: b, head: other}: InputFile): boolean {
  const offsets = [0, Math.max(0, a.size - COMPARED_BYTES)];
  return (
    head.equals(other) && offsets.every(at => readPart(a, at, COMPARED_BYTES).equals(readPart(b, at, COMPARED_BYTES)))
  );
}

/** The files that repeat another of the list. Of each set, the one with the shortest name counts as the original. */
export function findCopies(
  inputs: Iterable<InputFile>,
  report: ReportProblem,
  mayBeCopy: (input: InputFile, original: InputFile) => boolean,
): Set<InputFile> {
  const copies = new Set<InputFile>();
  const bySize = new Map<number, InputFile[]>();
  for (const input of [...new Set(inputs)].sort(
    (a, b) => Number(!a.given) - Number(!b.given) || a.file.length - b.file.length,
  )) {
    const peers = bySize.get(input.body.size) ?? [];
    bySize.set(input.body.size, peers);
    const original = peers.find(peer => isSame(peer, input) && mayBeCopy(input, peer));
    if (original) {
      copies.add(input);
      report({file: input.file, message: `is a copy of ${original.file}, and used once`});
    } else peers.push(input);
  }
  return copies;
}

/** Two captures are alike by chance if they have no frames or no times, or are of a bridge and its only busy port. */
export function withoutCopiedCaptures(
  pieces: readonly Piece[],
  interfaces: ReadonlySet<string>,
  report: ReportProblem,
): Piece[] {
  const captures = new Map(pieces.flatMap(({input, capture}) => (capture ? [[input, capture] as const] : [])));
  const copies = findCopies(captures.keys(), report, (input, original) => {
    const [mine, theirs] = [input, original].map(
      each => each.given?.interface ?? captures.get(each)?.interface ?? parseFileName(each.file, interfaces).interface,
    );
    if (mine && theirs && mine !== theirs) return false;
    const capture = captures.get(input);
    return capture !== undefined && sampleOf(capture)[0]?.microseconds !== undefined;
  });
  return pieces.filter(({input}) => !copies.has(input));
}
