// tc qdisc, also with -s, -d and -j, and of one device.

import type {NodeState, Queue} from '../../model/node.ts';
import {dialect, interfaceOf, startsWithAny} from '../dialect.ts';
import {type Json, objectOf, printFields} from '../json.ts';
import {after, wordsOf} from '../words.ts';

const HEADER = /^qdisc (\w+) [\da-f]{1,4}: (?:dev (\S+) )?(root|parent \S+)(?: refcnt \d+)?(?: offloaded)? ?(.*)/;
const SENT = /^Sent \d+ bytes (\d+) pkts? \(dropped (\d+), overlimits (\d+)/;
const BACKLOG = /\bbacklog \S+ (\d+)p\b/;
const MILLISECONDS: Readonly<Record<string, number>> = {s: 1000, ms: 1, us: 1e-3, ns: 1e-6};

export const qdisc = dialect({
  name: 'tc qdisc',
  claims: startsWithAny(HEADER, SENT),
  printedBy: /^tc .*\bq/,
  // Each kind of queue prints further statistics of its own.
  details: /^(?:\s|backlog \d|rate \d|maxpacket \d|new_flows_len \d)/,
  mark: /^qdisc \S+ \S+ (?:dev \S+ )?(?:root|parent \S+)/,
  json: {claims: item => 'kind' in item && 'handle' in item && ('root' in item || 'parent' in item), print},
  open(node, {command, partial}) {
    let device = after(wordsOf(command), 'dev');
    let queue: Queue | undefined;
    return (line, place) => {
      const [, kind, named, parent, options] = HEADER.exec(line) ?? [];
      if (!kind) {
        // After grep, the header above these counts may be another queue's.
        if (queue && !(partial && place.line > queue.place.line + 2)) readCounts(queue, line);
        return true;
      }
      queue = undefined;
      device = named ?? device ?? onlyDeviceWith(node, kind);
      if (!device) return 'tc does not name the device when it is given one; save all of `tc -s qdisc`';
      const owner = interfaceOf(node, device, place);
      queue = {kind, parent, options, ...(kind === 'netem' && impairmentsOf(options)), place};
      owner.queues = [...(owner.queues ?? []).filter(other => other.parent !== parent), queue];
      if (parent === 'root') owner.qdisc ??= kind;
      return true;
    };
  },
});

function onlyDeviceWith(node: NodeState, kind: string): string | undefined {
  const devices = [...node.interfaces.values()].filter(device => device.qdisc === kind);
  return devices.length === 1 ? devices[0].name : undefined;
}

function readCounts(queue: Queue, line: string): void {
  const sent = SENT.exec(line);
  if (sent) [queue.sent, queue.dropped, queue.overlimits] = sent.slice(1).map(Number);
  const backlog = BACKLOG.exec(line);
  if (backlog) queue.backlog = Number(backlog[1]);
}

function impairmentsOf(options: string): Pick<Queue, 'loss' | 'delayMs'> {
  const [, delay, unit] = /\bdelay ([\d.e+]+)([mun]?s)/.exec(options) ?? [];
  const [, percent] = /\bloss (?:random )?([\d.e+-]+)%/.exec(options) ?? [];
  return {
    ...(percent && {loss: Number(percent) / 100}),
    ...(delay && {delayMs: Number(delay) * MILLISECONDS[unit]}),
  };
}

const scaled = (value: unknown, factor: number): number => Number((Number(value) * factor).toPrecision(6));

/** JSON has seconds, fractions and bytes a second, and netem wraps each in an object. */
function printOption([name, value]: [string, unknown]): string {
  const word = name.replace('loss-random', 'loss');
  const amount = objectOf(value)[word] ?? value;
  if (amount === false) return '';
  if (amount === true || typeof amount === 'object') return ` ${word}`;
  if (word === 'rate') return ` rate ${scaled(amount, 8e-3)}Kbit`;
  if (amount === value) return ` ${word} ${amount}`;
  return word === 'delay' ? ` delay ${scaled(amount, 1000)}ms` : ` ${word} ${scaled(amount, 100)}%`;
}

function print(item: Json): string[] {
  const {kind, handle, root, parent, bytes, packets, drops, overlimits, backlog, qlen} = item;
  const options = Object.entries(objectOf(item.options)).map(printOption).join('');
  const header = `qdisc ${kind} ${handle}${printFields(item, 'dev')} ${root ? 'root' : `parent ${parent}`}${options}`;
  const sent = `Sent ${bytes} bytes ${packets} pkt (dropped ${drops}, overlimits ${overlimits})`;
  return drops === undefined ? [header] : [header, sent, `backlog ${backlog}b ${qlen}p`];
}
