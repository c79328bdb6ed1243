// What hopline itself wrote repeats the evidence, and is none. Users keep it beside the captures, under any name.
import {stripVTControlCharacters} from 'node:util';
import type {ReportProblem} from '../base/problem.ts';
import type {Capture} from '../capture/capture.ts';
import {startsWithAny} from '../dumps/dialect.ts';
import type {Excerpt} from '../dumps/dump.ts';
import {readText} from './body.ts';
import type {InputFile} from './files.ts';
import type {Piece} from './pieces.ts';
import {parseFileName} from './placement/file-name.ts';
import {probingContext} from './placement/sample.ts';
import {capturesOf, Firmness, type Site} from './placement/site.ts';
import {parsePrompt} from './text/prompt.ts';

const DOCUMENT = startsWithAny(
  /<!doctype html>[\s\S]*<title>hopline: /,
  /\{\s*"(?:clocks|findings|differences)":\s*\[/,
  /\{\s*"protocol":\s*"[^"]*",\s*"client":/,
  /\{\s*"packets":\s*\d+,\s*"ipPackets":/,
);
/** How the text of explain and live, of trace, of check, of diff and of flows begins. */
const PRINTED = startsWithAny(
  /[\d,]+ connections? at [\d,]+ points? on \d/,
  /[\w-]+ \S+ → \S+ {3}(?:answered|refused|lost|stalled|reset|unknown)/,
  /(?:clocks {3}|placed {3}|capture {2}|empty {4}|missing {2}|files {4})\S[\s\S]*\ntotal {4}\d|total {4}[\d,]+ connection/,
  /\S+ .+ → .+\n(?:starting on .*\n)?(?:changed {2}.*\n(?: {9}.*\n)*)?\n +1 +[<\d.]+%/,
  /(?:(?:likely )?fault|note) {2}[a-z-]+(?: on \S+)?\n {2}\S|not checked {2}\S|No fault found in \d/,
  /changed {2}as if these commands had been run/,
  /.+ → .+: (?:no difference|[\d,]+ differences?) in behaviour/,
  /packets {5}[\d,]+ in [\d,]+ flow/,
);
const WARNINGS = /^hopline: .*\n/gm;
/** A section without options, and an interface without a snap length, named NODE/INTERFACE, with times in nanoseconds. */
const MERGED =
  /^0a0d0d0a1c0000004d3c2b1a01000000f{16}1c00000001000000.{16}0{8}0200.{4}(?:..)+?2f(?:..)+?0900010009000000/;

function isPrinted(start: string): boolean {
  const plain = stripVTControlCharacters(start).replaceAll('\r', '');
  const printed = plain.replace(WARNINGS, '');
  // The last of a long run of warnings is cut.
  return PRINTED.test(printed.trimStart()) || (printed !== plain && /^(?:hopline: .*|[hopline:]*)$/.test(printed));
}

/** A page, JSON or printed text. Text that goes on with commands or fences is a log, which may hold dumps too. */
export function isOwnReport({head, body}: InputFile): boolean {
  const start = head.toString().replace(/^\ufeff/, '');
  if (DOCUMENT.test(start.replace(WARNINGS, '').trimStart())) return true;
  const isLogLine = (line: string): boolean => line.startsWith('```') || parsePrompt(line)?.sure === true;
  return isPrinted(start) && !readText(body).split('\n').some(isLogLine);
}

/** A part of a terminal log or report that hopline printed. */
export function isOwnSection({command = [], lines}: Excerpt): boolean {
  return command.slice(0, 2).includes('hopline') || isPrinted(`${lines.slice(0, 8).join('\n')}\n`);
}

export const isMergedCapture = ({head}: InputFile): boolean => MERGED.test(head.toString('hex'));

/**
 * A merged capture stands in for the captures that it was made from, where those are absent: in a folder if there is no
 * other capture, and as an argument if there is none of its nodes. Adds those to the sites, and returns the others.
 */
export function addMergedCaptures(merged: readonly Piece[], sites: Site[], report: ReportProblem): InputFile[] {
  const captured = new Set(sites.flatMap(site => (capturesOf(site).length > 0 ? site.name : [])));
  const hasOriginals = captured.size > 0;
  const unused: InputFile[] = [];
  // An export of a few connections gives way to one of all.
  for (const piece of merged.toSorted((a, b) => b.input.body.size - a.input.body.size)) {
    const {input} = piece;
    const nodes = nodesIn(piece.capture as Capture);
    const isArgument = input.depth < 0;
    if (nodes.length === 0 || nodes.some(node => captured.has(node)) || (hasOriginals && !isArgument)) {
      if (isArgument) reportOwn(input, report);
      unused.push(input);
      continue;
    }
    for (const node of nodes) captured.add(node);
    const member = {piece, interface: 'merged', name: parseFileName(input.file, new Set())};
    const site = sites.find(({name}) => name === nodes[0]);
    if (site) site.members.push(member);
    else sites.push({name: nodes[0], firmness: Firmness.Named, members: [member]});
  }
  return unused;
}

export const reportOwn = ({file}: InputFile, report: ReportProblem): void =>
  report({file, message: 'was written by hopline, and is no evidence; give the files that it was made from'});

function nodesIn(capture: Capture): string[] {
  const nodes = new Set<string>();
  const point = ({name = ''}): number => nodes.add(name.split('/')[0]).size;
  capture.open({...probingContext(), point}).read();
  return [...nodes];
}
