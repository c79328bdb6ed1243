// conntrack -L and -E, /proc/net/nf_conntrack, and the entries that kube-proxy logs.
import {parseAddress} from '../../base/address.ts';
import {ConntrackTable} from '../../model/conntrack.ts';
import type {Tuple} from '../../model/node.ts';
import {dialect, startsWithAny} from '../dialect.ts';

const START =
  /^(?:\[[\d.]+\s*]\s+)?(?:\[([A-Z]+)]\s+)?(?:ipv[46]\s+\d+\s+)?[a-z][\w-]*\s+(\d+)\s+(?:\d+\s+)?(?:([A-Z][A-Z_2]+)\s+)?(?=src=)/;
const TUPLE = /src=(\S+) dst=(\S+)(?: sport=(\d+) dport=(\d+)| type=\d+ code=\d+ id=(\d+))?/y;
const SUMMARY = /^conntrack v[\d.]+ \(conntrack-tools\): /;

export const conntrack = dialect({
  name: 'conntrack',
  claims: startsWithAny(START, SUMMARY),
  command: /^conntrack -L$/,
  printedBy: /^conntrack /,
  remnant: /src=\S.* dst=/,
  grammar: {prints: /^(?:have )?been /},
  deferred: 'conntrack',
  open(node) {
    node.conntrack ??= new ConntrackTable();
    const entries = node.conntrack;
    // Events tell of one entry several times, and the last word stands.
    const announced = new Map<string, number>();
    return (line, place) => {
      const start = START.exec(line);
      if (!start) return SUMMARY.test(line);
      const [{length}, event, protocol, state] = start;
      const replyAt = line.indexOf('src=', length + 1);
      const original = tupleAt(line, length);
      const reply = replyAt < 0 ? undefined : tupleAt(line, replyAt);
      if (!original || !reply) return false;
      let index = entries.length;
      if (event) {
        const key = `${protocol} ${Object.values(original)}`;
        if (event !== 'NEW') index = announced.get(key) ?? index;
        announced.set(key, index);
      }
      const zone = Number(/ zone=(\d+)/.exec(line)?.[1] ?? 0);
      entries.put({protocol: Number(protocol), state, original, reply, zone, place}, index);
      return true;
    };
  },
});

function tupleAt(line: string, index: number): Tuple | undefined {
  TUPLE.lastIndex = index;
  const found = TUPLE.exec(line);
  if (!found) return undefined;
  const src = parseAddress(found[1]);
  const dst = parseAddress(found[2]);
  const id = found[5] ?? 0;
  return src && dst ? {src, sport: Number(found[3] ?? id), dst, dport: Number(found[4] ?? id)} : undefined;
}
