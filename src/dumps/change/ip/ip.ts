import type {Family} from '../../../base/address.ts';
import {Unreadable} from '../../rules/steps.ts';
import {type Change, unmodelled} from '../change.ts';
import {changeAddress} from './address.ts';
import {type Command, spellings} from './arguments.ts';
import {changeLink} from './link.ts';
import {changeNeighbour} from './neighbour.ts';
import {changeRoute} from './route.ts';
import {changeRule} from './rule.ts';

const OBJECTS = spellings('a|ddress, r|oute, ru|le, n|eighbour neighbor, l|ink');
const EDITS = 'a|dd, d|elete, f|lush';
const VERBS: Record<string, readonly [verbs: string, apply: (command: Command) => void]> = {
  address: [`${EDITS}, r|eplace`, changeAddress],
  route: [`${EDITS}, r|eplace, c|hange chg, ap|pend, p|repend`, changeRoute],
  rule: ['a|dd, d|elete', changeRule],
  neighbour: [`${EDITS}, r|eplace, c|hange chg`, changeNeighbour],
  link: ['s|et c|hange', changeLink],
};

export function changeIp(change: Change): void {
  const line = change.words
    .slice(1)
    .join('\0')
    .replace(/^-f(?:amily)?\0inet(6?)/, (_, six) => `-${six || 4}`);
  const words = line.split('\0');
  let family: Family | undefined;
  for (; words[0]?.startsWith('-'); words.shift()) {
    if (/^-[46]$/.test(words[0])) family = words[0] === '-4' ? 4 : 6;
    else if (!/^-(?:s|stats|d|details|c|color)$/.test(words[0])) throw unmodelled(`ip ${words[0]}`);
  }
  const [typed = '', typedVerb = 'show', ...rest] = words;
  const object = OBJECTS.get(typed);
  if (!object) throw unmodelled(`ip ${typed}`);
  const [verbs, apply] = VERBS[object];
  const verb = spellings(verbs).get(typedVerb);
  const known = [...new Set(spellings(verbs).values())].join(', ');
  if (!verb) throw new Unreadable(`ip ${object} ${typedVerb} is not modelled; these are: ${known}`);
  apply({...change, verb, rest, family});
}
