import {counted, grouped, printable, printableJson} from '../base/words.ts';
import type {CaptureFacts} from '../capture/capture.ts';
import type {Contents, Flow} from '../capture/flows.ts';

export type FlowsAnswer = Omit<Contents, 'first' | 'timeBase'> & {
  /** The first packet's time in seconds since 1970, with nine decimals; null if the capture has no dates. */
  first: string | null;
};

const BILLION = 1_000_000_000n;
const LATEST_DATE = 8_640_000_000_000n * BILLION;

const fraction = (nanoseconds: bigint): string => String(nanoseconds % BILLION).padStart(9, '0');

const hasDates = (timeBase: Contents['timeBase']): boolean => (timeBase ?? 'date') === 'date';

export function flowsJson({first, timeBase, flows, ...totals}: Contents): string {
  const document: FlowsAnswer = {
    ...totals,
    first: first === null || first < 0n || !hasDates(timeBase) ? null : `${first / BILLION}.${fraction(first)}`,
    flows: flows.map(flow => (flow.a <= flow.b ? flow : {...flow, a: flow.b, b: flow.a})),
  };
  return `${printableJson(document)}\n`;
}

export function flowsTable(contents: Contents, facts: readonly CaptureFacts[]): string {
  const lines = [...summary(contents, facts), ...(contents.flows.length > 0 ? ['', ...table(contents.flows)] : [])];
  return `${lines.map(printable).join('\n')}\n`;
}

function summary(contents: Contents, facts: readonly CaptureFacts[]): string[] {
  const {packets, ipPackets, flows, tunnels, interfaces} = contents;
  const dropped = facts.reduce((total, each) => total + (each.droppedByKernel ?? 0), 0);
  const notIp = packets > ipPackets ? ` (${grouped(packets - ipPackets)} not IP)` : '';
  const rows = {
    packets: `${grouped(packets)}${notIp} in ${counted(flows.length, 'flow')}`,
    time: timeSpan(contents),
    interfaces: interfaces.length > 1 && interfaces.map(each => `${each.name} (${grouped(each.packets)})`).join(', '),
    tunnels: tunnels.join(', '),
    filter: [...new Set(facts.flatMap(each => each.filter ?? []))].join('; '),
    dropped: dropped > 0 && `${counted(dropped, 'packet')}, by the kernel while capturing`,
  };
  return Object.entries(rows).flatMap(([name, value]) => (value ? `${name.padEnd(11)} ${value}` : []));
}

function timeSpan({first, timeBase, seconds}: Contents): string | undefined {
  if (seconds === null) return undefined;
  const length = `${seconds.toFixed(seconds < 1 ? 6 : 3)} s`;
  if (first === null || first < 0n || first > LATEST_DATE || timeBase === 'start') return length;
  const [date, time] = new Date(Number(first / BILLION) * 1000).toISOString().split(/[T.]/);
  const start = `${time}.${fraction(first).slice(0, 6)}`;
  return `${length} from ${hasDates(timeBase) ? `${date} ${start} UTC` : start}`;
}

function table(flows: readonly Flow[]): string[] {
  const rows = [
    ['PROTO', 'FIRST SENDER', 'PEER', 'PACKETS', 'BYTES', flows.some(flow => flow.tunnels.length > 0) ? 'TUNNEL' : ''],
    ...flows.map(({proto, protocols, a, b, packets, bytes, tunnels}) => [
      protocols?.join(',') ?? proto,
      a,
      b,
      grouped(packets),
      bytes === null ? '-' : grouped(bytes),
      tunnels.join(', '),
    ]),
  ];
  const widths = rows[0].map((_, column) => rows.reduce((most, row) => Math.max(most, row[column].length), 0));
  const aligned = (cell: string, column: number): string =>
    column === 3 || column === 4 ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return rows.map(row => row.map(aligned).join('  ').trimEnd());
}
