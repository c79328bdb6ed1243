// One line of tshark, or of Wireshark's packet list as it is copied or exported.
import {withoutMarkedRemark} from '../prose.ts';

export type SummaryLine = {
  readonly frame?: number;
  readonly time?: string;
  readonly src: string;
  readonly dst: string;
  readonly protocol: string;
  /** Of the frame, link header included. Old versions have no such column. */
  readonly length?: number;
  readonly info: string;
};

/** Ethernet pads a shorter frame to this. */
export const PADDED = 60;
/** The rest of a longer line is payload. */
const LONGEST = 2000;
const GAP = String.raw`(?:\s{1,80}|",")`;
const TIME = String.raw`(?:\d{4}[-/](?:\d\d-\d\d|\d{3})[ T])?(?:\d\d:\d\d:\d\d(?:[.,]\d{1,9})?Z?|-?\d{1,10}[.,]\d{1,9})|\*REF\*`;
const HOST = String.raw`[\w.:*()-]{2,100}`;
/** Without an arrow between them, only addresses tell these columns from another table's. */
const ADDRESS = String.raw`(?:\d{1,3}\.){3}[\dx*]{1,3}|[\w.-]{0,30}:[\da-f.:]{2,40}|Broadcast`;
const ARROW = String.raw`→|->|â†’|\\342\\206\\222`;
const PROTOCOL = String.raw`[A-Z0][\w/.-]{1,30}`;
const LEAD = String.raw`^\s{0,16}"?(?:(?<frame>\d{1,10})${GAP})?`;
const REST = String.raw`${GAP}(?<protocol>${PROTOCOL})(?:${GAP}(?<length>\d{2,6})(?=[\s"]|$)(?!\s+(?:${ARROW}|>)))?(?:${GAP}|$)`;

const WITH_ARROW = new RegExp(
  String.raw`${LEAD}(?:(?<time>${TIME})${GAP})?(?<src>${HOST})\s{1,80}(?:${ARROW})\s{1,80}(?<dst>${HOST})${REST}`,
);
/** People add columns for the ports, after each address or after both. */
const PORTS = String.raw`(?:${GAP}\d{0,5}(?=[\s"])){0,2}`;
const COLUMNS = new RegExp(
  `${LEAD}(?<time>${TIME})${GAP}(?<src>${ADDRESS})${PORTS}${GAP}(?<dst>${ADDRESS})${PORTS}${REST}`,
);
export const PORT_ARROW = String.raw`\s{0,2}(?:${ARROW}|>)\s{0,2}`;

export const SUMMARY_BANNER =
  /^\s*(?:Capturing on |Running as user |"?No\."?[\s,]+"?Time|\*\* \(tshark|tshark: |\d+ packets? (?:captured|dropped))/;

export const numberIf = (text: string | undefined): number | undefined => (text ? Number(text) : undefined);

export function parseSummaryLine(whole: string): SummaryLine | undefined {
  const line = whole.slice(0, LONGEST).replace(/^\^C/, '');
  const found = WITH_ARROW.exec(line) ?? COLUMNS.exec(line);
  if (!found?.groups) return undefined;
  const {frame, time, src, dst, protocol, length} = found.groups;
  // Prose and other tools draw arrows between hosts too.
  if (time === undefined && (frame === undefined || length === undefined)) return undefined;
  const info = withoutMarkedRemark(line.slice(found[0].length)).replace(/"?\s?$/, '');
  return {frame: numberIf(frame), time, src, dst, protocol, length: numberIf(length), info};
}

export const startsSummary = (line: string): boolean =>
  /^Capturing on ['\w]/.test(line) || parseSummaryLine(line) !== undefined;
