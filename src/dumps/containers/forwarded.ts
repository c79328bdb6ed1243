import type {Address} from '../../base/address.ts';
import {groupBy} from '../../base/maps.ts';
import {addressesOfContainer} from '../../model/containers.ts';
import type {NodeState} from '../../model/node.ts';
import {lastAction, valuesOf} from '../../model/rule-parts.ts';

type Forward = {readonly key: string; readonly bound?: unknown; readonly to: Address};

function forwardsOf({rules}: NodeState): Forward[] {
  const all = rules.tables.flatMap(({chains}) => [...chains.values()].flatMap(chain => chain.rules));
  return all.flatMap(rule => {
    const action = lastAction(rule);
    if (action?.kind !== 'DNAT' || !action.to.address) return [];
    const [protocol, port, bound] = (['protocol', 'dport', 'daddr'] as const).map(field => valuesOf(rule, field)?.[0]);
    return {key: `${protocol} ${port} ${action.to.port}`, bound, to: action.to.address};
  });
}

/** `ps` shows no address. A container has the one to which the rules send the ports that it publishes, if they agree. */
export function addForwardedAddresses(node: NodeState): void {
  const containers = node.containers?.containers ?? [];
  const unplaced = containers.filter(({attachments, published}) => attachments.length === 0 && published.length > 0);
  if (unplaced.length === 0) return;
  const forwards = groupBy(forwardsOf(node), ({key}) => key);
  const taken = new Set(containers.flatMap(addressesOfContainer));
  for (const {published, attachments} of unplaced) {
    const targets = published.flatMap(({protocol, port, target, address}) =>
      (forwards.get(`${protocol} ${port} ${target}`) ?? []).flatMap(({bound, to}) =>
        (bound ?? address) === address && !taken.has(to) ? to : [],
      ),
    );
    const families = [...groupBy(new Set(targets), each => each.includes(':')).values()];
    const addresses = families.filter(each => each.length === 1).flat();
    if (addresses.length > 0) attachments.push({addresses});
  }
}
