// What `cilium-dbg monitor` and `hubble observe` print. Both tell of much else than packets, which is passed over.

import type {Place} from '../../base/problem.ts';
import type {CiliumEvent} from '../../model/cilium/state.ts';
import {type Dialect, startsWithAny} from '../dialect.ts';
import {objectOf} from '../json.ts';
import {FLOW_LINE, hubbleEvent, hubbleJsonEvent} from './hubble.ts';
import {MONITOR_LINES, monitorEvent, monitorJsonEvent} from './monitor.ts';
import {agentCommand, ciliumOf, whenLarge} from './table.ts';

const JSON_LINE =
  /^\{"(?:(?:flow|lost_events|node_status|agent_event)":\{|time":"[^"]+","(?:uuid|verdict)"|cpu":"CPU |type":"(?:drop|trace|logRecord|agent)")/;
const COMMAND = new RegExp(`${agentCommand('monitor').source}|^hubble observe`);

/** Throws SyntaxError. */
function jsonEvent(line: string, place: Place): CiliumEvent | undefined {
  const item = objectOf(JSON.parse(line));
  return monitorJsonEvent(item, place) ?? hubbleJsonEvent(objectOf(item.flow ?? item), place);
}

export const events: Dialect = {
  name: 'cilium-dbg monitor or hubble observe',
  claims: startsWithAny(...MONITOR_LINES, FLOW_LINE, JSON_LINE, /Listening for events on \d+ CPUs/),
  holds: /^(?:Press Ctrl-C|Received an interrupt|time=|level=|CPU \d+: |[<>]{2} |(?:->|<-) Re|-{20}|\w+\s+\{Contents=)/,
  command: COMMAND,
  printedBy: COMMAND,
  json: {claims: item => JSON_LINE.test(JSON.stringify(item).slice(0, 80)), print: item => [JSON.stringify(item)]},
  deferred: whenLarge('events'),
  open(node, source) {
    const cilium = ciliumOf(node, source.place);
    cilium.events ??= [];
    const all = cilium.events;
    return (line, place) => {
      try {
        const event = JSON_LINE.test(line)
          ? jsonEvent(line, place)
          : (monitorEvent(line, place) ?? hubbleEvent(line, place));
        if (event) all.push(event);
        return event !== undefined || !/^xx drop| DROPPED /.test(line);
      } catch {
        return 'this JSON is cut or damaged';
      }
    };
  },
};
