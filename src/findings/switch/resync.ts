// Who is behind, where flows differ from the Services: the program that writes OVN's database, or the one that reads it.

import {type Drift, endOfStep} from '../../analysis/check/drift.ts';
import {endOfBackend} from '../../analysis/check/readings.ts';
import {formatEndpoint} from '../../base/address.ts';
import type {NodeState} from '../../model/node.ts';
import {vipAt} from '../../model/ovn/origin.ts';
import {controllerOf} from '../../model/ovn/owners.ts';
import {quoted, sh} from '../advice/command.ts';

/** Whether the load balancer in the database has the same flaw. Undefined if the dumps do not tell. */
function isInDatabase(node: NodeState, drift: Drift): boolean | undefined {
  if (drift.kind === 'left-over') return drift.offer.name ? true : undefined;
  if (drift.kind !== 'stale' && drift.kind !== 'unused') return undefined;
  const ends = vipAt(node, drift.step.before, drift.step.place)?.backends.map(({address, port}) =>
    formatEndpoint(address, port),
  );
  return (
    ends &&
    (drift.kind === 'unused' ? !ends.includes(endOfBackend(drift.backend)) : ends.includes(endOfStep(drift.step)))
  );
}

export function resyncFlows(node: NodeState, drift: Drift): string {
  const [controller, name] = [controllerOf(node), quoted(node.name)];
  const lead = 'If a second look shows the same,';
  if (controller === 'Antrea') return `${lead} read the log of antrea-agent on ${name}.`;
  if (!controller) return `${lead} mend the flows on ${name}, in whatever loads them.`;
  const ofPlugin = 'read the log of the plugin that writes it, such as ovnkube-controller';
  const ofNode = `read the logs of ovn-northd and of ovn-controller on ${name}`;
  const isThere = isInDatabase(node, drift);
  if (isThere === undefined)
    return `${lead} compare ${sh`ovn-nbctl lb-list`}. If that is wrong too, ${ofPlugin}. If not, ${ofNode}, and that of the plugin's agent, which writes the flows of the other bridges.`;
  return isThere
    ? `OVN's database is out of date too. ${lead} ${ofPlugin}.`
    : `OVN's database has it right, so the flows lag behind. ${lead} ${ofNode}.`;
}
