// The node's own addresses as Cilium's agent reports them, for where nobody has saved `ip addr`.

import {inRange, parsePrefix} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {devicesShown} from '../../model/cilium/mode.ts';
import type {NodeState} from '../../model/node.ts';
import {interfaceOf} from '../dialect.ts';
import {wordsOf} from '../words.ts';

/** The agent does not say how long a prefix is, so no subnet follows from one. */
function add(node: NodeState, device: string, text: string, place: Place): void {
  const prefix = parsePrefix(text);
  if (!prefix) return;
  const {addresses} = interfaceOf(node, device, place);
  if (addresses.some(each => each.prefix.address === prefix.address)) return;
  const scope = text.startsWith('fe80:') ? 'link' : 'global';
  addresses.push({prefix, scope, secondary: false, noPrefixRoute: true, place});
}

export function addAgentsAddresses(node: NodeState): void {
  const {cilium} = node;
  if (!cilium || node.allAddressesKnown) return;
  const {value = '', place: listed = cilium.place} = devicesShown(cilium) ?? {};
  for (const entry of value.split(',')) {
    const [device, ...words] = wordsOf(entry.trim());
    for (const word of words) add(node, device, word, listed);
  }
  for (const router of [4, 6].flatMap(family => cilium.status.get(`Router ${family}`) ?? []))
    add(node, 'cilium_host', router.value, router.place);
  const podRanges = cilium.nodes?.all.find(({isLocal}) => isLocal)?.podRanges ?? [];
  for (const {id, address, place} of cilium.localAddresses?.all ?? [])
    if (id === undefined && podRanges.some(range => inRange(range, address))) add(node, 'cilium_host', address, place);
}
