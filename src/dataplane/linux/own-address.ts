// Whether an address is the node's own, where the dumps may not list them all.

import {type Address, addressValue, familyOf, inRange} from '../../base/address.ts';
import {memo} from '../../base/maps.ts';
import {hasAddress, knowsAddresses, subnetOf} from '../../model/addresses.ts';
import {isBridge} from '../../model/devices.ts';
import type {NodeState} from '../../model/node.ts';
import {longestMatch} from '../../model/route-table.ts';
import {guessOnce, type Run} from '../engine/run.ts';

const virtualAddresses = memo((node: NodeState) => new Set(node.ipvs?.map(service => service.address)));

/** Undefined if nothing tells. */
export function knownLocal({node, options}: Pick<Run, 'node' | 'options'>, address: Address): boolean | undefined {
  if (options.localAddresses?.has(address) || hasAddress(node, address)) return true;
  if (knowsAddresses(node, familyOf(address))) return false;
  if (virtualAddresses(node).has(address)) return undefined;
  // A node has no address in a network that it routes to a gateway, and seldom two in one subnet.
  const route = longestMatch(node, 'main', address);
  const elsewhere = route && route.prefix.length > 0 && route.nextHops[0]?.via !== undefined;
  return elsewhere || subnetOf(node, address) ? false : undefined;
}

function isFirstOnBridge(node: NodeState, address: Address): boolean {
  const route = longestMatch(node, 'main', address);
  return !!route && isBridge(node, route.nextHops[0]?.device) && addressValue(address) === route.prefix.low + 1n;
}

/** A host sends what is for its own subnet straight to the owner of the address. */
function cameStraight({node, header, iif}: Run, address: Address): boolean {
  const route = longestMatch(node, 'main', address);
  const hop = route?.nextHops[0];
  if (!route || !iif || hop?.device !== iif || hop.via || isBridge(node, iif)) return false;
  return address === header.dst && route.prefix.length > 0 && inRange(route.prefix, header.src);
}

/** The far end of the node's own tunnel packet, or a client whose request came in from elsewhere. */
function isPeer({inner, iif, header, connection}: Run, address: Address): boolean {
  if (inner) return iif === '' && address === header.dst;
  const opener = connection.flow?.opening?.steps.find(step => step.kind === 'tap');
  return opener?.direction === 'in' && opener.interface !== 'lo' && address === opener.header.src;
}

export function isLocal(run: Run, address: Address): boolean {
  const {node} = run;
  return (
    knownLocal(run, address) ??
    (isPeer(run, address) ? false : undefined) ??
    guessOnce(
      run,
      {about: 'own-address', address},
      {
        key: `local ${address}`,
        usually:
          virtualAddresses(node).has(address) ||
          isFirstOnBridge(node, address) ||
          cameStraight(run, address) ||
          (run.inner !== undefined && run.iif !== '' && address === run.header.dst),
      },
    )
  );
}
