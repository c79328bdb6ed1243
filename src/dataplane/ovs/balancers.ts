import {memo} from '../../base/maps.ts';
import type {NodeState} from '../../model/node.ts';
import {flowsOn, mayTranslate} from '../../model/openflow/services.ts';
import {stepsOf} from '../steps.ts';
import type {Walk} from '../walk.ts';

const tablesOf = memo(
  (node: NodeState) =>
    new Set(
      flowsOn(node).flatMap(({bridge, flow}) =>
        mayTranslate(flow) && flow.matchText.includes('tp_dst=') ? `${bridge.name} ${flow.table}` : [],
      ),
    ),
);

/** The packet was looked up in a table that balances other addresses, and did not turn on a group that no dump shows. */
export function passesBalancers(node: NodeState, walk: Walk): boolean {
  const there = stepsOf(walk, 'lookup').filter(({lookup}) =>
    tablesOf(node).has(`${lookup.bridge.name} ${lookup.table}`),
  );
  return (
    there.length > 0 && !there.some(({lookup: {flow, bridge}}) => flow && mayTranslate(flow) && !bridge.groups.size)
  );
}
