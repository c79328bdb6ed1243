import type {Side} from '../base/address.ts';
import {negated, parseExpression} from '../base/expression.ts';
import {UserError} from '../base/problem.ts';
import {protocolName} from '../base/protocols.ts';
import {suggest} from '../base/suggest.ts';
import {containersIn} from '../model/topology/containers.ts';
import {dns, finding, HOST_NAME, latency, loss, STATUS_CLASS, slow, status, tls} from './filter-course.ts';
import {address, container, node, pod, port, service} from './filter-ends.ts';
import {parseSpan} from './filter-moments.ts';
import {type Term, takeWord, unknown} from './filter-term.ts';
import {during, since, until} from './filter-times.ts';
import type {Survey} from './survey.ts';

/** Takes the words that follow its keyword. */
type Reader = (survey: Survey, words: string[], side?: Side) => Term;

const OUTCOMES = ['answered', 'refused', 'lost', 'stalled', 'reset', 'unknown'];
const PROTOCOLS = ['tcp', 'udp', 'sctp', 'icmp'];
const ENDS_OF_TERM = [undefined, 'and', 'or', ')'];

const outcome = (_: Survey, value: string): Term =>
  OUTCOMES.includes(value) ? ({kind}) => kind.outcome === value : unknown('outcome', value, OUTCOMES);

const withValue = (terms: Record<string, (survey: Survey, value: string, side?: Side) => Term>) =>
  Object.entries(terms).map(([keyword, term]): [string, Reader] => [
    keyword,
    (survey, words, side) => term(survey, takeWord(words, keyword), side),
  ]);

/** Those that may follow `src` or `dst`. */
const OF_ENDS = new Map<string, Reader>([
  ...withValue({host: address, net: address, pod, container, service, svc: service, node}),
  ['port', port],
]);

const KEYWORDS = new Map<string, Reader>([
  ...OF_ENDS,
  ...withValue({outcome, finding, dns, tls}),
  ...Object.entries({since, until, during, latency, status, http: status}),
  ['src', (survey, words) => ofSide(survey, words, 'src')],
  ['dst', (survey, words) => ofSide(survey, words, 'dst')],
]);

/** Those that need no value. */
const STATES = new Map<string, Reader>([
  ['fault', () => candidate => candidate.kind.hasFault],
  ['rst', () => candidate => candidate.summary.reset !== null],
  ['slow', slow],
  ['loss', loss],
]);

function read(reader: Reader, survey: Survey, words: string[], side?: Side): Term {
  return words[0] === '!=' && words.shift() ? negated(reader(survey, words, side)) : reader(survey, words, side);
}

function ofSide(survey: Survey, words: string[], side: Side): Term {
  const word = takeWord(words, side);
  const reader = OF_ENDS.get(word);
  return reader ? read(reader, survey, words, side) : (someEnd(survey, word, side) ?? unknownWord(survey, word, side));
}

/** An address, a port, or whatever has that name. */
function someEnd(survey: Survey, word: string, side?: Side): Term | undefined {
  if (/^\d+$/.test(word)) return port(survey, [word], side);
  if (/^[\d.]+([:/]\d*)?$|:/.test(word)) return address(survey, word, side);
  const terms = [service, pod, container, node].flatMap(term => {
    try {
      return [term(survey, word, side)];
    } catch (error) {
      if (error instanceof UserError) return [];
      throw error;
    }
  });
  return terms.length > 0 ? candidate => terms.some(term => term(candidate)) : undefined;
}

function namesIn({scene: {topology}}: Survey): string[] {
  const {nodes, objects} = topology.cluster;
  const named = [...objects.services, ...objects.pods];
  const containers = containersIn(topology.cluster).map(each => each.container.name);
  return [...nodes.keys(), ...containers, ...named.flatMap(({name, namespace}) => [name, `${name}.${namespace}`])];
}

function unknownWord(survey: Survey, word: string, side?: Side): never {
  const words = side ? OF_ENDS.keys() : [...KEYWORDS.keys(), ...STATES.keys(), ...PROTOCOLS, ...OUTCOMES];
  return unknown('word, pod, Service or node', word, [...words, ...namesIn(survey)]);
}

/** A word on its own is whatever it can be. */
function bare(survey: Survey, word: string): Term {
  if (PROTOCOLS.includes(word)) return ({summary}) => protocolName(summary.protocol) === word;
  if (OUTCOMES.includes(word)) return outcome(survey, word);
  if (STATUS_CLASS.test(word)) return status(survey, [word]);
  if (word.includes(':') && parseSpan(word))
    throw new UserError(`the filter lacks "since", "until" or "during" before "${word}"`);
  const end = someEnd(survey, word);
  if (end) return end;
  const isDomain = word.includes('.') && HOST_NAME.test(word) && !suggest(word, namesIn(survey));
  if (!isDomain) return unknownWord(survey, word);
  const terms = [dns(survey, word), tls(survey, word)];
  return candidate => terms.some(term => term(candidate));
}

export function parseFilter(survey: Survey, expression: string): Term {
  if (expression.trim() === '') return () => true;
  return parseExpression(expression.replace(/(?<![<>!])=+/g, ' '), words => {
    const word = words.shift() as string;
    const reader = STATES.get(word) ?? KEYWORDS.get(word);
    if (!reader) return bare(survey, word);
    if (STATES.has(word)) return reader(survey, words);
    if (!ENDS_OF_TERM.includes(words[0])) return read(reader, survey, words);
    // With no value after it, a keyword may be a name: Services are called "dns" and "status".
    const named = someEnd(survey, word);
    if (!['dns', 'http', 'tls'].includes(word)) return named ?? reader(survey, words);
    return candidate => candidate.summary.messages?.kind === word || !!named?.(candidate);
  });
}
