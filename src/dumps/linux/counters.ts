// The kernel's counters.
import {dialect, FIRST_WORD, startsWithAny} from '../dialect.ts';
import {wordsOf} from '../words.ts';

const ROW = /^cpu=\d+\s+\w+=\d/;
const PROC_HEADER = /^entries\s+(?:searched|clashres)\s+found\s/;
const PROC_ROW = /^(?:[\da-f]{8}\s+){10}/;

/** Also /proc/net/stat/nf_conntrack. Both have one line for each CPU. */
export const conntrackStats = dialect({
  name: 'conntrack -S',
  claims: startsWithAny(ROW, PROC_HEADER),
  printedBy: /^conntrack /,
  details: PROC_ROW,
  mark: /^cpu=\d+/,
  open(node) {
    const sums = new Map<string, {sum: number; most: number}>();
    let columns: string[] = [];
    return (line, place) => {
      const words = wordsOf(line);
      if (PROC_HEADER.test(line)) {
        columns = words.map(word => word.replace('clashres', 'clash_resolve'));
        return true;
      }
      const isProc = PROC_ROW.test(line) && words.length === columns.length;
      if (!isProc && !ROW.test(line)) return false;
      // The first column is the CPU, or the size of the whole table.
      for (let index = 1; index < words.length; index++) {
        const [name, text] = isProc ? [columns[index], `0x${words[index]}`] : words[index].split('=');
        const count = Number(text);
        if (Number.isNaN(count)) return false;
        const before = sums.get(name) ?? {sum: 0, most: -1};
        sums.set(name, {sum: before.sum + count, most: Math.max(before.most, count)});
        const busiest = count > before.most ? place : (node.counters.get(`conntrack.${name}`)?.place ?? place);
        node.counters.set(`conntrack.${name}`, {value: String(before.sum + count), place: busiest});
      }
      return true;
    };
  },
});

const GROUPS = '(?:Ip|Icmp|Tcp|Udp|Sctp|MPTcp)';
const COUNTER = new RegExp(String.raw`^(${GROUPS}[A-Z6]\w+)\s+(\d+)(?:\s+[\d.]+)?$`);
const SNMP_ROW = new RegExp(String.raw`^${GROUPS}(?:Ext|Msg|Lite)?: \S+ \S`);

/** Also its sources /proc/net/snmp, snmp6 and netstat. */
export const nstat = dialect({
  name: 'nstat',
  claims: startsWithAny(COUNTER, SNMP_ROW, '#kernel$'),
  printedBy: /^nstat/,
  mark: FIRST_WORD,
  open(node) {
    let names: string[] = [];
    return (line, place) => {
      const [, name, value] = COUNTER.exec(line) ?? [];
      if (name) node.counters.set(name, {value, place});
      if (!SNMP_ROW.test(line)) return name !== undefined || line.startsWith('#');
      const [group, ...words] = wordsOf(line);
      if (!/^-?\d/.test(words[0])) names = words.map(word => group.slice(0, -1) + word);
      else if (names.length !== words.length) return false;
      else for (const [index, each] of names.entries()) node.counters.set(each, {value: words[index], place});
      return true;
    };
  },
});
