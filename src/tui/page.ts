import type {Outcome} from '../analysis/explain/outcome.ts';
import {type Address, formatEndpoint} from '../base/address.ts';
import type {Place} from '../base/problem.ts';
import type {Report} from '../view/report.ts';
import type {Action, Hint} from './keys.ts';
import {type Line, type Style, span} from './line.ts';

/** What fills the screen between the top and the bottom line. */
export type Page = {
  readonly title: string;
  /** At most `height` lines. */
  draw(width: number, height: number): Line[];
  act(action: Action): void;
  /** The keys that matter now, the most useful first. */
  hints(): Hint[];
};

/** What a page may ask of the UI around it. */
export type Host = {
  readonly showsNames: boolean;
  push(page: Page): void;
  /** Draws again once `work` is done, and shows why if it fails. */
  waitFor(work: Promise<unknown>): void;
};

/** A page keeps the report that it was opened on, while a live capture goes on. */
export type Context = {readonly report: Report; readonly host: Host};

export const OUTCOME_STYLES: Readonly<Record<Outcome, Style>> = {
  answered: 'good',
  refused: 'fault',
  lost: 'fault',
  stalled: 'fault',
  reset: 'fault',
  unknown: 'dim',
};

export function endpoint(
  {report, host}: Context,
  protocol: string,
  address: Address,
  port: number | null,
  at?: string,
): string {
  const name = host.showsNames ? report.nameOf(protocol, address, port, true, at) : undefined;
  if (name === undefined) return formatEndpoint(address, port);
  return port === null ? name : `${name}:${port}`;
}

/** The file's folder, which is usually its node, and its name. The excerpt's heading has the whole path. */
export const shortPlace = (place: Place | null | undefined): Line =>
  place ? [span(`${place.file.split('/').slice(-2).join('/')}:${place.line}`, 'dim')] : [];
