// `bpftool net` and `tc filter show`: where programs are attached. What they do is in no dump.

import {dialect, FIRST_WORD, startsWithAny} from '../dialect.ts';
import {after, wordsOf} from '../words.ts';

const BPFTOOL =
  /^(\S+)\(\d+\) (?:(?:clsact|tcx|netkit)\/(ingress|egress|peer|primary) (\S+) .*id \d|(?:generic|driver|offload) id \d)/;
const TC_FILTER = /^filter (?:parent \S+ )?protocol \S+ pref \d+ \w+/;

export const programs = dialect({
  name: 'bpftool net or tc filter',
  claims: startsWithAny(BPFTOOL, TC_FILTER, 'xdp:$'),
  printedBy: /^(?:bpftool net|tc .*filter)/,
  details: /^(?:\s|(?:tc|flow_dissector|netfilter):$)/,
  mark: FIRST_WORD,
  open:
    (node, {command}) =>
    (line, place) => {
      const [found, device, side = 'ingress', name] = BPFTOOL.exec(line) ?? [];
      if (found) node.programs.push({name, device, side: /egress|primary/.test(side) ? 'out' : 'in', place});
      // A filter that only sorts packets into queues has no action.
      if (/^filter .* bpf .*handle |^action order /.test(line)) {
        const words = wordsOf(command);
        const shown = words.includes('ingress') ? 'in' : words.includes('egress') ? 'out' : undefined;
        node.programs.push({name: after(wordsOf(line), 'name'), device: after(words, 'dev'), side: shown, place});
      }
      return true;
    },
});
