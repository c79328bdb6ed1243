import type {Place} from '../base/problem.ts';
import type {Interface, NodeState} from '../model/node.ts';
import type {ResolveHost} from './hosts.ts';
import type {Json, PrintedLine} from './json.ts';
import type {Framing} from './paste/framing.ts';
import type {Grammar} from './paste/remarks.ts';
import type {ProblemList} from './problem-list.ts';

/** What a dialect knows of the dump that it reads. */
export type Source = {
  /** The command that printed it, or '' if no prompt shows it. */
  readonly command: string;
  /** Lines were left out, by `...` or by a filter such as grep. */
  readonly partial: boolean;
  /** Lines were picked, and so may be missing from the middle of a record. */
  readonly filtered: boolean;
  readonly isJson: boolean;
  /** Where it begins. */
  readonly place: Place;
  readonly lines: readonly string[];
  readonly resolveHost: ResolveHost;
};

/** Takes one trimmed line into the node. False if it was not understood; a string says why it cannot be used. */
export type LineReader = (line: string, place: Place) => boolean | string;

/** What stands above a dump: the command that prints it, nothing but the start of the file, or prose. */
export type Above = 'command' | 'file' | 'prose';

/** For fields of a part of the node's state. Dialects that fill the same field are still read in their order. */
export type Deferral = {
  readonly of: (node: NodeState, place: Place) => object;
  readonly fields: readonly string[];
  /** Fewer lines than this are read at once, so that their problems are told in any case. */
  readonly from: number;
  /** Called when all the dialect's dumps of the node have been read. */
  readonly after?: (node: NodeState) => void;
};

/** One way in which a tool prints a part of a node's state. */
export type Dialect = Framing & {
  readonly name: string;
  /** Matches several lines that have run together, of which only the first would be read. */
  readonly runOn?: RegExp;
  /** Whether lines that nothing is known to have filtered are all that the tool printed. Absent: they are, outside prose. */
  readonly isWhole?: (lines: readonly string[], above: Above, node: NodeState) => boolean;
  /** The tool's JSON form is printed as its text form, so that both have one reader. */
  readonly json?: {
    readonly claims: (item: Json) => boolean;
    readonly header?: string;
    readonly print: (item: Json) => PrintedLine[];
  };
  /** The field that it fills, if that is often huge and seldom needed: it is then read on first use. */
  readonly deferred?: keyof NodeState | Deferral;
  /** Takes back the claim to know everything, after a line of data could not be read. */
  readonly doubt?: (node: NodeState) => void;
  /** Its file's name is part of what it says, so two files with the same content are no copies. */
  readonly isNamedByFile?: boolean;
  /** For a family whose dumps make sense only together. It is called once for each node, after all have been read. */
  readonly finish?: (node: NodeState, problems: ProblemList) => void;
  readonly open: (node: NodeState, source: Source) => LineReader;
};

/** Unless its grammar says otherwise, a line is whole without a remark if the dialect then claims it, or it is a detail. */
export function dialect(own: Omit<Dialect, 'grammar'> & {readonly grammar?: Partial<Grammar>}): Dialect {
  const isWhole = (head: string): boolean => own.claims.test(head) || (own.details?.test(head) ?? false);
  return {...own, grammar: {isWhole, ...own.grammar}};
}

export const ipCommand = (objects: string): RegExp =>
  new RegExp(String.raw`^ip (?:-\S+ (?:inet6? )?)*(?:${objects})(?: |$)`);
export const FIRST_WORD = /^\S+/;
export const MAC = '(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}';
export const IPV4 = String.raw`\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}`;
export const ADDRESS = String.raw`(?:${IPV4}|(?!${MAC}\s)[0-9a-f]{0,4}:[0-9a-f]{0,4}:[0-9a-f:.]{0,40})`;

/** A regular expression that matches any of the alternatives at the start of a line. */
export const startsWithAny = (...alternatives: (string | RegExp)[]): RegExp =>
  new RegExp(`^(?:${alternatives.map(each => (typeof each === 'string' ? each : each.source)).join('|')})`);

const WHOLE_MAC = new RegExp(`^${MAC}$`);
export const parseMac = (text = ''): string | undefined => (WHOLE_MAC.test(text) ? text.toLowerCase() : undefined);

export function interfaceOf(node: NodeState, name: string, place: Place): Interface {
  let found = node.interfaces.get(name);
  if (!found) {
    found = {name, place, addresses: []};
    node.interfaces.set(name, found);
  }
  return found;
}
