import type {Place} from '../../../base/problem.ts';
import {
  type Action,
  type Bucket,
  DEFAULT_PRIORITY,
  type Flow,
  type Group,
  type TableId,
  type Test,
} from '../../../model/openflow/flow.ts';
import {parseActions} from './actions.ts';
import {parseMatch} from './match.ts';
import {nameAndValue, parseNumber, parsePort, parseTable, splitList} from './values.ts';

export const REPLY_HEADER = /^(?:NXST|OFPST)_(?:FLOW|GROUP_DESC) reply\b/;
export const GROUP_LINE = /^group_id=\d+,type=/;
/** Words without blanks, but for those after a comma or a flag, and then the actions. */
export const FLOW_LINE = /^(?!group_id=|recirc_id\()(?:(?!actions=)[a-z]\S*\s+){0,20}(?:|[a-z]\S*,)actions=\S/;

const ONE_ADDRESS = /,(nw_(?:src|dst)=(?:(?:0|[1-9]\d*)\.){3}(?:0|[1-9]\d*))(?:,|$)/;
const CUT = 'it is cut short';

/** What comes before the match, in the order in which the tools print it. */
const HEAD = new RegExp(
  String.raw`^(?:cookie=(0x[\da-f]+|\d+),?\s*)?(?:duration=[\d.]+s,\s*)?(?:table(?:_id)?=("[^"]*"|[^,\s]+),?\s*)?` +
    String.raw`(?:duration=[\d.]+s,\s*)?(?:n_packets=(\d+|\?),\s*)?` +
    String.raw`((?:(?:n_bytes|n_offload_\w+|(?:idle|hard)_(?:timeout|age)|importance)=[\d?]+,?\s*|` +
    String.raw`(?:send_flow_rem|check_overlap|reset_counts|no_(?:packet|byte)_counts),?\s+)*)(?:priority=(\d+),?)?`,
);

/** A bridge can have 200,000 flows, of which a packet meets a few hundred. */
class ListedFlow implements Flow {
  readonly place: Place;
  readonly table: TableId;
  readonly priority: number;
  readonly packets: number | undefined;
  readonly expires: boolean;
  readonly matchText: string;
  readonly actionsText: string;
  readonly #cookie: string | undefined;
  #tests: Test[] | undefined;
  #actions: Action[] | undefined;

  constructor(place: Place, table: TableId, head: RegExpExecArray, matchText: string, actionsText: string) {
    this.place = place;
    this.table = table;
    this.priority = head[5] ? Number(head[5]) : DEFAULT_PRIORITY;
    this.packets = parseNumber(head[3]);
    this.expires = head[4].includes('_timeout=');
    this.matchText = matchText;
    this.actionsText = actionsText;
    this.#cookie = head[1];
  }

  get cookie(): bigint {
    return BigInt(this.#cookie ?? 0);
  }

  get isClause(): boolean {
    return /^(?:note:[^,]*,)*conjunction\(/.test(this.actionsText);
  }

  get address(): string | undefined {
    return ONE_ADDRESS.exec(this.matchText)?.[1];
  }

  get tests(): Test[] {
    this.#tests ??= parseMatch(this.matchText);
    return this.#tests;
  }

  get actions(): Action[] {
    this.#actions ??= parseActions(this.actionsText);
    return this.#actions;
  }
}

function countOf(text: string, mark: string): number {
  let count = 0;
  for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, at + 1)) count++;
  return count;
}

const isCut = (actions: string): boolean =>
  ',:=->.…'.includes(actions.slice(-1)) || countOf(actions, '(') !== countOf(actions, ')');

/** Reads a trimmed line. A string says why a flow cannot be used; undefined: it is no flow. */
export function parseFlow(line: string, place: Place): Flow | string | undefined {
  const head = HEAD.exec(line) as RegExpExecArray;
  const start = head[0].length;
  const at = line.indexOf('actions=', start);
  if (at < 0) return start > 0 ? CUT : undefined;
  if (at > start && !' \t,'.includes(line[at - 1])) return undefined;
  const matchText = line.slice(start, Math.max(start, at - 1)).trim();
  const table = head[2] === undefined ? 0 : parseTable(head[2]);
  if (table === undefined || /\s|^group_id=|\b(?:priority|table|duration|n_packets)=/.test(matchText)) return undefined;
  const actionsText = line.slice(at + 'actions='.length);
  if (isCut(actionsText)) return CUT;
  if (/\s/.test(actionsText) && /\s/.test(actionsText.replace(/"[^"]*"/g, ''))) return 'other text follows its actions';
  return new ListedFlow(place, table, head, matchText, actionsText);
}

function parseBucket(text: string, type: Group['type']): Bucket {
  const at = text.search(/(?<=^|,)actions=/);
  const options = new Map(splitList(at < 0 ? text : text.slice(0, at)).map(nameAndValue));
  const actionsText = at < 0 ? '' : text.slice(at + 'actions='.length);
  return {
    weight: parseNumber(options.get('weight')) ?? Number(type === 'select'),
    watchPort: parsePort(options.get('watch_port') ?? ''),
    watchGroup: parseNumber(options.get('watch_group')),
    actionsText,
    actions: parseActions(actionsText),
  };
}

/** The same for a group. */
export function parseGroup(line: string, place: Place): Group | string | undefined {
  if (!GROUP_LINE.test(line)) return undefined;
  const [, id, name] = /^group_id=(\d+),type=(all|select|indirect|ff)(?:,|$)/.exec(line) ?? [];
  if (!name) return 'its type is not known';
  if (isCut(line) || line.lastIndexOf('bucket=') > line.lastIndexOf('actions=')) return CUT;
  const type = name as Group['type'];
  let buckets: Bucket[] | undefined;
  return {
    place,
    id: Number(id),
    type,
    text: line,
    get buckets() {
      buckets ??= line
        .split(',bucket=')
        .slice(1)
        .map(text => parseBucket(text, type));
      return buckets;
    },
  };
}
