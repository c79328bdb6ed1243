import {parseAddress} from '../../base/address.ts';
import {isRole, looksLikeHost} from './words.ts';

/** A caption with one of these says where traffic goes or something runs, or speaks of several hosts. */
const OF_OTHER_THINGS = /\b(?:to|between|both|all|each|every|same|runs|running|scheduled|(?:pod|service) on)\b/i;
/** At the start, or after a word for what is shown. */
const OPENING =
  /(?<=^|^\w+ |(?:tables\S*|output|capture[ds]?|dump|rules|routes?) )(?:on|in|inside) (?!the same)[^,:]+/i;
const CLOSING = /\b(?:on|in|inside|of|from) ((?:\S+ ?){1,4})$/i;
/** Chinese and Japanese put the word for "node" before the name, or that for "on" after it. */
const CJK = /(?:节点|主机|ノード)\s*([\w.-]+)|([\w.-]+)\s*(?:节点|主机)?\s*上/g;
const GENERIC = /^(?:node|host|machine|vm|side)$/;
const QUALIFIER = /^(?:other|another|remote|first|second|source|destination|target|sending|receiving|control-plane)$/;
const PART_OF_POD = /\b(?:pod|container)(?:['’]s| (?:interface|veth|network|ip|side))/i;

/**
 * The host that the text above a dump says it is from: `On worker-2:`, `## Client side`, `routes of 10.0.0.7`. Empty for
 * just "the host"; undefined if it does not say.
 */
export function hostInCaption(caption: string, known: ReadonlySet<string>): string | undefined {
  const sentences = caption
    .slice(-300)
    .replace(/[`*#=()[\]]|--+/g, ' ')
    .split(/[.!?] +/);
  const sentence = (sentences.findLast(each => each.trim()) ?? '').replace(/\s+/g, ' ').replace(/^ |[ :：.]+$/g, '');
  const cjk = [...sentence.matchAll(CJK)].map(found => found[1] ?? found[2]);
  const isShort = sentence.split(' ').length <= 3;
  const phrases = [cjk.length === 1 ? `on ${cjk[0]}` : undefined, OPENING.exec(sentence)?.[0]];
  if (!OF_OTHER_THINGS.test(sentence)) phrases.push(CLOSING.exec(sentence)?.[0], isShort ? sentence.split('/')[0] : '');
  return phrases.map(phrase => (phrase ? hostInPhrase(phrase, known) : undefined)).find(host => host !== undefined);
}

function hostInPhrase(phrase: string, known: ReadonlySet<string>): string | undefined {
  const words = phrase
    .split(' ')
    .filter(word => !/^(?:the|my|our)$/i.test(word))
    .slice(0, 4);
  const lower = words.map(word => word.toLowerCase());
  if (/^(?:curl|ping|telnet|wget|nc)$/.test(lower[0]) || PART_OF_POD.test(phrase)) return undefined;
  const isIntroduced = (at: number): boolean =>
    words.length === 1 || lower[at - 1] === 'on' || isRole(lower[at - 1] ?? '');
  const isName = (word: string, at: number): boolean =>
    !isRole(word) ? isIntroduced(at) && (looksLikeHost(word) || parseAddress(word) !== undefined) : /\d/.test(word);
  const name = words.find(word => known.has(word)) ?? lower.find(word => known.has(word)) ?? lower.find(isName);
  if (name) return name;
  const at = lower.findIndex(word => isRole(word) || word === 'side');
  if (at < 0) return undefined;
  const [before = '', role, after = ''] = [lower[at - 1], lower[at], lower[at + 1]];
  if (/^\d{1,2}$/.test(after)) return role + after;
  if (/^[a-h]$/.test(after)) return `${role}-${after}`;
  if (after !== '' && !GENERIC.test(after) && !/^(?:on|in|inside)$/.test(lower[0])) return undefined;
  return QUALIFIER.test(before) ? `${before}-${role}` : GENERIC.test(role) ? '' : role;
}
