import {LIMITS} from '../base/limits.ts';
import {UserError} from '../base/problem.ts';
import {binaryCapture, isBinaryCapture} from '../capture/binary.ts';
import type {Capture} from '../capture/capture.ts';
import type {Dump} from '../state/dump.ts';
import {jsonDump} from '../state/json-dump.ts';
import type {ProblemList} from '../state/problem-list.ts';
import {splitDumps} from '../state/split.ts';
import {readText} from './body.ts';
import type {InputFile} from './files.ts';
import {whyNotText} from './foreign.ts';
import {type Manifest, readManifest} from './manifest.ts';
import {retinaCommand} from './retina.ts';
import {checkLineLength} from './text/batches.ts';
import {cleanLines} from './text/clean.ts';
import {type Section, splitSections} from './text/sections.ts';

/** One capture or one dump, with what its surroundings say of where it was taken. */
export type Piece = {readonly input: InputFile; readonly section?: Section} & (
  | {readonly capture: Capture & {readonly interface?: string}; readonly dump?: undefined}
  | {readonly dump: Dump; readonly capture?: undefined}
);

/** Tells a file's kind by its content. Throws UserError if nothing in it can be used. */
export function readPieces(input: InputFile, problems: ProblemList): Piece[] | Manifest {
  const {file, body, head} = input;
  if ('path' in body && isBinaryCapture(head)) return [{input, capture: binaryCapture(file, body.path)}];
  const command = retinaCommand(file);
  if (command && head.length === 0) return [];
  const refusal = whyNotText(head);
  if (refusal) throw new UserError(refusal);
  if (body.size > LIMITS.dumpBytes)
    throw new UserError(`is larger than the limit of ${LIMITS.dumpBytes / 2 ** 20} MiB for a dump`);
  const text = readText(body);
  if (/^\ufeff?\s*[[{]\s*["{]/.test(text)) {
    const whole = (head.includes('hopline-collection') && readManifest(text)) || wholeJson(input, text);
    if (whole) return whole;
  }
  const lines = cleanLines(text);
  checkLineLength(lines);
  const sections = command
    ? [{excerpt: {file, firstLine: 1, lines, command}, captions: []}]
    : splitSections(file, lines);
  const pieces = sections.flatMap(section => piecesOf(input, section, problems));
  if (pieces.length === 0 && !command) throw new UserError(whyUnrecognised(lines));
  return pieces;
}

/** A file that is one JSON document is never cut into lines. */
function wholeJson(input: InputFile, text: string): Piece[] | undefined {
  try {
    const dump = jsonDump(text.replace(/^\ufeff/, ''), {file: input.file, firstLine: 1});
    return dump && [{input, dump}];
  } catch {
    return undefined;
  }
}

const piecesOf = (input: InputFile, section: Section, problems: ProblemList): Piece[] =>
  splitDumps(section.excerpt, problems).flatMap(dump => (dump.kind === 'tcpdump' ? [] : {input, section, dump}));

function whyUnrecognised(lines: readonly string[]): string {
  const filled = lines.filter(line => line.trim() !== '');
  if (filled.length === 0) return 'is empty';
  const failure =
    filled.length < 6 && filled.find(line => /not found|denied|not permitted|No such|must be root|^error/i.test(line));
  if (failure) return `holds only the message of a command that failed: ${failure.trim().slice(0, 200)}`;
  if (/^\s*<(?:!doctype|html)/i.test(filled[0])) return 'is a web page; save the raw text instead';
  if (/^\{\s*"nftables"/.test(filled.slice(0, 2).join('')))
    return 'is JSON from nft -j; save nft list ruleset without -j';
  return 'holds no capture or dump that hopline reads';
}
