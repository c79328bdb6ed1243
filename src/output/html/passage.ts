// What the page shows of a dump around a cited line. The page is for passing on, so a line is shown only if it is
// known to be of the same output: a terminal log also holds other commands, and what they printed.

import {createRequire} from 'node:module';
import type {Place} from '../../base/problem.ts';
import {FORMS, type Form} from '../../dumps/forms.ts';
import {sockets} from '../../dumps/linux/sockets.ts';
import {withoutRemark} from '../../dumps/paste/remarks.ts';
import {indentOf, type Survey, survey} from '../../dumps/paste/survey.ts';
import type {Evidence} from '../../input/evidence.ts';
import {asLine} from '../../input/text/command.ts';
import {parsePrompt} from '../../input/text/prompt.ts';

export type Line = ReturnType<Evidence['linesAround']>[number];

/** Lines of the file, or what hopline read of the objects that open on the cited one. */
export type Passage = {readonly lines: readonly Line[]} | {readonly objects: readonly string[]};

const REACH = 60;
const NEIGHBOURS = 6;
const OBJECT = '{"kind":';
const PACKET = /^\s*(0x[\da-f]{4}:|\d\d:\d\d:\d\d\.\d+ )/;
/** Settings such as tcp_fastopen_key, rules that match on payload, and comments that name a credential. */
const MAY_BE_SECRET =
  /(?:secret|token|key|credential|bearer|auth|pwd)s?(?![a-z])|passw|authoriz|--(?:hex-)?string|--u32|string match|@[it]h,/i;
const LEFT_OUT = '(left out, in case it holds a secret)';
const SAVED_CHAIN = /^\s*(?:(?:\[\d+:\d+] )?-[APN] |:)(\S+)/;
/** Of a chain, set, device or virtual server. */
const HEADING =
  /^\s*(?:(?:table|chain|set|map) .*\{|Chain |Name: |create |\d+: \S+: <|(?:TCP|UDP|SCTP|FWM) +\S|\*\w+$)/;

/** The lines that the same tool printed with the one at `index`, but for comments. `lines` are `saved`, repaired. */
function sameOutput(saved: readonly Line[], lines: readonly Line[], forms: Survey['forms'], index: number): Line[] {
  const [form, {text: own}] = [forms[index], lines[index]];
  // `ss -i` prints TCP's MD5 keys. Deep in a long chain of nft, no line in reach names the tool.
  const hasNeighbours = form
    ? (!form.content || form.grammar) && form.claims !== sockets.claims
    : own.startsWith('\t\t');
  const belongs = (at: number): boolean => {
    const {text} = lines[at];
    // The rest of a wrapped line has gone to its start.
    if (text.trim() === '') return saved[at].text.trim() !== '';
    return forms[at] === form && (!!form || indentOf(text) === indentOf(own)) && !parsePrompt(text)?.lead;
  };
  let [from, to] = [index, index + 1];
  while (hasNeighbours && from > 0 && belongs(from - 1)) from--;
  while (hasNeighbours && to < lines.length && belongs(to)) to++;
  return lines.slice(from, to).filter(({text}, at) => from + at === index || !/^\s*(?:#|define |$)/.test(text));
}

/** The nearest lines, below the heading of the one that is cited. Of `iptables-save`, those of its chain, if it has more. */
function neighbours(output: readonly Line[], own: Line): Line[] {
  const chainOf = ({text}: Line): string | undefined => SAVED_CHAIN.exec(text)?.[1];
  const chain = chainOf(own);
  const start = output.findLastIndex(({line, text}) => line <= own.line && HEADING.test(text));
  // What is indented below a chain of nft need not be nft's.
  const end = output.findIndex(({line, text}) => line > own.line && (chain ? HEADING : /^\s*}$/).test(text));
  const all = output.slice(chain ? start + 1 : 0, end < 0 ? undefined : end);
  const ofChain = all.filter(each => chainOf(each) === chain);
  const block = chain && ofChain.length > 1 ? ofChain : all;
  const at = Math.max(0, block.indexOf(own));
  const near = block.slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS + 1);
  return start < 0 || near.includes(output[start]) ? near : [output[start], ...near];
}

/** Without what someone wrote beside it. */
function discreet({line, text}: Line, form: Form | undefined): Line {
  const printed = form?.grammar ? text.slice(0, indentOf(text)) + withoutRemark(text.trim(), form.grammar) : text;
  return {line, text: MAY_BE_SECRET.test(printed) ? LEFT_OUT : printed};
}

/** A bare value, as `cat` prints a setting, means nothing without the command above it. */
function commandAbove(above: Line | undefined): Line[] {
  const command = above && parsePrompt(above.text)?.words.join(' ');
  return command && FORMS.some(form => form.command?.test(command)) ? [{...above, text: `$ ${command}`}] : [];
}

/** Undefined where the file has no lines, or the line is a packet's, which may hold payload. */
export function passageAt(evidence: Evidence, place: Place): Passage | undefined {
  const around = evidence.linesAround(place, REACH, REACH);
  const index = around.findIndex(({line}) => line === place.line);
  if (index < 0 || PACKET.test(around[index].text)) return undefined;
  const {text} = around[index];
  if (text.startsWith(OBJECT) || around[index + 1]?.line === place.line) return {objects: around.map(({text}) => text)};
  // What was typed before a command may be a password.
  const edits = parsePrompt(text)?.edits ?? [];
  if (edits.length > 0) return {lines: [{line: place.line, text: edits.map(asLine).join('; ')}]};
  const found = survey({file: place.file, firstLine: around[0].line, lines: around.map(({text}) => text)});
  const lines = around.map(({line}, at) => ({line, text: found.lines[at]}));
  const shown = neighbours(sameOutput(around, lines, found.forms, index), lines[index]);
  if (shown.length > 1)
    return {lines: shown.map(each => (each.line === place.line ? each : discreet(each, found.forms[index])))};
  return {lines: [...commandAbove(around[index - 1]), around[index]]};
}

const MOST_OBJECTS = 3;

/** As YAML. Of several that share a line, those that `about` names. */
export function objectsText(objects: readonly string[], about = ''): string[] {
  if (!objects[0].startsWith(OBJECT)) return [...objects];
  const {dump}: typeof import('js-yaml') = createRequire(import.meta.url)('js-yaml');
  const words = new Set(about.match(/[\w-]+(?:[./][\w-]+)*/g));
  const values = objects.map(text => JSON.parse(text));
  const named = values.filter(({metadata: {namespace, name} = {}}) =>
    words.has(namespace ? `${namespace}/${name}` : name),
  );
  const chosen = values.length === 1 ? values : named.slice(0, MOST_OBJECTS);
  const lines = chosen
    .map(value => dump(value, {flowLevel: 3, lineWidth: -1}))
    .join('---\n')
    .split('\n')
    .slice(0, -1);
  return values.length === 1 ? lines : [`# ${values.length} objects open on this line`, ...lines];
}
