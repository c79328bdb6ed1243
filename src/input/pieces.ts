import {LIMITS, UserError} from '../base/problem.ts';
import {binaryCapture, isBinaryCapture} from '../capture/binary.ts';
import type {Capture} from '../capture/capture.ts';
import {countPackets, looksLikeTcpdumpText, type TextSource, textCapture} from '../capture/text/text-capture.ts';
import {type Dump, type Excerpt, failureIn, jsonDump} from '../dumps/dump.ts';
import {formOf} from '../dumps/forms.ts';
import {isCaption, isSentence} from '../dumps/paste/prose.ts';
import {checkOutputCount} from '../dumps/paste/runs.ts';
import {ProblemList} from '../dumps/problem-list.ts';
import {type FoundDump, splitDumps} from '../dumps/split.ts';
import {readPart, readText} from './body.ts';
import {commandOfFile} from './bundles.ts';
import {bugtoolFailure, listsNothing} from './cilium.ts';
import type {InputFile} from './files.ts';
import {whyNotText} from './foreign.ts';
import {byNodeOfFlows} from './hubble.ts';
import {type Manifest, readManifest} from './manifest.ts';
import {isOwnSection} from './own-output.ts';
import {checkLineCount, checkLineLength, FileLines} from './text/batches.ts';
import {cleanLines} from './text/clean.ts';
import {parseCommands} from './text/command.ts';
import {parsePrompt} from './text/prompt.ts';
import {below, type Section, splitSections} from './text/sections.ts';

/** One capture or one dump, with what its surroundings say of where it was taken. */
export type Piece = {readonly input: InputFile; readonly section?: Section} & (
  | {readonly capture: Capture & {readonly interface?: string}; readonly dump?: undefined}
  | {readonly dump: Dump; readonly capture?: undefined}
);

type LoadCapture = (excerpt: Excerpt) => Capture;

/** Larger tcpdump text is read from disk as it is needed. */
const MOST_LOADED_CAPTURE = 2 ** 22;

/** Tells a file's kind by its content. Throws UserError if nothing in it can be used. `strict` turns every repair off. */
export function readPieces(input: InputFile, problems: ProblemList, {strict = false} = {}): Piece[] | Manifest {
  const {file, body, head} = input;
  if ('path' in body && isBinaryCapture(head)) return [{input, capture: binaryCapture(file, body.path)}];
  const command = commandOfFile(file);
  // A table without rows prints nothing.
  if ((command || /(?:^|\/)ovn-[ns]bctl[^/]*list[^/]*$/.test(file)) && head.length === 0) return [];
  const refusal = whyNotText(head);
  if (refusal) throw new UserError(refusal);
  const streamed = body.size > MOST_LOADED_CAPTURE && streamedCapture(input);
  if (streamed) return [streamed];
  if (body.size > LIMITS.dumpBytes)
    throw new UserError(`is larger than the limit of ${LIMITS.dumpBytes / 2 ** 20} MiB for a dump`);
  const text = readText(body);
  if (/^\ufeff?\s*[[{]\s*["{]/.test(text)) {
    const whole = (head.includes('hopline-collection') && readManifest(text)) || wholeJson(input, text);
    if (whole) return whole;
  }
  checkLineCount(text);
  const lines = cleanLines(text, strict);
  checkLineLength(lines);
  const failure = command && bugtoolFailure(lines, command);
  if (failure?.message) problems.report({file, message: failure.message});
  if (failure && !failure.before.some(line => formOf(line.trim()))) return [];
  const sections = command
    ? [
        {
          excerpt: {file, firstLine: 1, lines: failure?.before ?? lines, command, ...(failure && {picked: true})},
          captions: [],
          block: 0,
        },
      ]
    : splitSections(file, lines, isOwnSection);
  const load = captureLoader();
  const pieces: Piece[] = [];
  for (const section of sections.filter(({excerpt}) => !isOwnSection(excerpt))) {
    const toRead = strict ? {...section, excerpt: {...section.excerpt, strict}} : section;
    for (const piece of piecesOf(input, toRead, load, problems)) checkOutputCount(pieces.push(piece));
  }
  if (pieces.length === 0 && !command && !listsNothing(file, lines)) throw new UserError(whyUnrecognised(lines));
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

function piecesOf(input: InputFile, whole: Section, load: LoadCapture, problems: ProblemList): Piece[] {
  const {command, lines} = whole.excerpt;
  const ranCapture = command?.[0] === 'tcpdump' || command?.[0] === 'tshark';
  if (ranCapture && failureIn(lines.filter(line => /^(?:\S*sh|tcpdump|tshark|sudo): /.test(line)))) return [];
  const dumps = ranCapture ? splitCapture(whole.excerpt, problems) : splitDumps(whole.excerpt, problems);
  if (dumps.length === 0) dumps.push({kind: 'tcpdump', excerpt: whole.excerpt});
  let section = whole;
  return dumps.flatMap(({above, ...dump}): Piece[] => {
    if (above) section = below(section, above.prose, above.line);
    if (dump.kind !== 'tcpdump') return byNodeOfFlows({input, section, dump});
    return looksLikeTcpdumpText(dump.excerpt.lines, dump.excerpt.command)
      ? [{input, section, capture: load(withoutClosingProse(dump.excerpt))}]
      : [];
  });
}

/** A capture's output ends where prose announces a dump, unless it has payloads, which may look like both. */
function splitCapture(excerpt: Excerpt, problems: ProblemList): FoundDump[] {
  const {command = [], lines} = excerpt;
  const hasPayload = command.some(word => /^-[a-zA-Z]*[AXV]/.test(word));
  const end = hasPayload ? -1 : lines.findIndex((line, at) => lines[at - 1] === '' && speaks(line));
  if (end < 0) return [];
  const rest = {...excerpt, firstLine: excerpt.firstLine + end, lines: lines.slice(end), command: undefined};
  const dumps = splitDumps(rest, problems);
  // Prose between two packets does not end their capture.
  const resumes = dumps[0]?.kind === 'tcpdump' && !dumps[0].above?.prose.at(-1)?.endsWith(':');
  return resumes ? [] : [{kind: 'tcpdump', excerpt: {...excerpt, lines: lines.slice(0, end)}}, ...dumps];
}

const speaks = (line: string): boolean =>
  /^[^\s\d]/.test(line) && !/ [>→] /.test(line) && (isSentence(line) || isCaption(line, false));

/** What is said below the packets is about them, or about what comes next. */
function withoutClosingProse(excerpt: Excerpt): Excerpt {
  const last = excerpt.lines.findLastIndex(line => line.trim() !== '' && !speaks(line));
  return last < 0 ? excerpt : {...excerpt, lines: excerpt.lines.slice(0, last + 1)};
}

/** Any wrapper, such as `su -c` or `minikube ssh`, may be given the capture's command as one word. */
const spelledOut = (words: readonly string[] | undefined): string[] | undefined =>
  words?.flatMap(word =>
    /\b(?:tcpdump|tshark) /.test(word)
      ? parseCommands(word).flatMap((command, index) => (index > 0 ? [';', ...command.words] : command.words))
      : word,
  );

/** For the captures of one file, in order: their frames are numbered through. */
function captureLoader(): LoadCapture {
  let previous: TextSource | undefined;
  return ({file, firstLine, lines, command}) => {
    const framesBefore = previous ? (previous.framesBefore ?? 0) + countPackets(previous) : 0;
    const size = lines.reduce((sum, line) => sum + line.length + 1, 0);
    previous = {
      file,
      firstLine,
      framesBefore,
      command: spelledOut(command),
      size,
      read: () => [lines],
      lineAt: index => lines[index],
    };
    return textCapture(previous);
  };
}

/** A log with a prompt in it may hold other commands too, so it is loaded if it can be. */
function streamedCapture(input: InputFile): Piece | undefined {
  const {file, body} = input;
  const lines = cleanLines(readPart(body, 0, 2 ** 16).toString());
  const prompt = parsePrompt(lines[0]);
  if (body.size <= LIMITS.dumpBytes && lines.some(line => parsePrompt(line))) return undefined;
  const dumps = splitDumps({file, firstLine: 1, lines: lines.slice(0, -1)}, new ProblemList());
  if (dumps.some(({kind}) => kind !== 'tcpdump') || !looksLikeTcpdumpText(lines, prompt?.words)) return undefined;
  const source = {file, size: body.size, firstLine: 1, command: spelledOut(prompt?.words)};
  const all = new FileLines(body);
  return {input, capture: textCapture({...source, read: () => all.batches(), lineAt: index => all.at(index)})};
}

function whyUnrecognised(lines: readonly string[]): string {
  const first = lines.find(line => line.trim() !== '');
  if (first === undefined) return 'is empty';
  const failure = failureIn(lines);
  if (failure) return `holds only the message of a command that failed: ${failure.slice(0, 200)}`;
  if (/^\s*<(?:!doctype|html)/i.test(first)) return 'is a web page; save the raw text instead';
  return 'holds no capture or dump that hopline reads';
}
