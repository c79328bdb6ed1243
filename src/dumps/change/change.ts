import type {Place} from '../../base/problem.ts';
import {suggest} from '../../base/suggest.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import type {Excerpt} from '../dump.ts';
import type {ReadContext} from '../rules/source.ts';
import {Unreadable} from '../rules/steps.ts';

/** One command that somebody proposes to run on one node. It is only ever applied to the model. */
export type Change = {
  readonly node: NodeState;
  /** As the program gets them, its name first. */
  readonly words: readonly string[];
  readonly text: string;
  readonly place: Place;
};

/** The real tool would fail. Any other Unreadable is a limit of hopline's, or of the dumps. */
export class Refusal extends Unreadable {}

export const refused = (why: string): Refusal => new Refusal(`it would fail: ${why}`);
export const unmodelled = (what: string): Unreadable => new Unreadable(`${what} is not modelled`);
export const undumped = (what: string, command: string): Unreadable =>
  new Unreadable(`no dump shows ${what}; add the output of \`${command}\``);

export function orMeant(typed: string, names: Iterable<string>): string {
  const near = suggest(typed, [...names]);
  return near ? `; did you mean ${near}?` : '';
}

/** What a dump would pass over with a warning stops a change. */
export const STRICTLY: ReadContext = {
  skip(_excerpt, _index, why = 'it is not understood') {
    throw new Unreadable(why);
  },
  disagree() {},
  resolveHost: () => undefined,
};

/** Stands for the dump of what a command adds, so that its line is cited. */
export const excerptOf = ({place, text}: Change): Excerpt => ({file: place.file, firstLine: place.line, lines: [text]});

export function deviceNamed({interfaces, allAddressesKnown}: NodeState, name: string): Interface {
  const device = interfaces.get(name);
  if (device) return device;
  if (!allAddressesKnown) throw undumped(`a device ${name}`, 'ip -d addr');
  throw refused(`there is no device ${name}${orMeant(name, interfaces.keys())}`);
}

export const needed = <Value>(value: Value | undefined, why: string): Value => {
  if (value === undefined) throw refused(why);
  return value;
};
