// Short names for those whom a line of the first screen is about.

import {type Address, type Ends, formatEnd} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import type {Report, Story} from '../report.ts';

const clientsNode = ({traffic}: Report, {members: [id]}: Story): string | undefined =>
  traffic.hops(traffic.summaries[id].client.first)[0]?.point.node;

export const targetKey = ({protocol, target}: Story): string => `${protocol} ${formatEnd(target, 'dst')}`;

export const storiesByTarget = memo(({stories}: Report) => groupBy(stories, targetKey));

export const clientsOf = memo(({figures}: Story): readonly Address[] => [
  ...new Set(figures.map(({client}) => client)),
]);

/** `story` is one in which the address is a client's. */
export const hostName = (report: Report, address: Address, story?: Story): string =>
  report.nameOf('', address, null, true, story && clientsNode(report, story)) ?? (address || '?');

export function targetName(report: Report, story: Story): string {
  const {protocol, target} = story;
  const name = report.nameOf(protocol, target.dst, target.dport, true, clientsNode(report, story));
  const end = name === undefined ? formatEnd(target, 'dst') : target.dport === null ? name : `${name}:${target.dport}`;
  return protocol === 'tcp' ? end : `${end}/${protocol}`;
}

export function backendName(report: Report, final: Ends): string {
  const name = report.nameOf('', final.dst, null, true);
  return name ? `${name} (${formatEnd(final, 'dst')})` : formatEnd(final, 'dst');
}

/** "a", "a, b" or "12 clients". */
export const someOf = <Item>(items: readonly Item[], nameOf: (item: Item) => string, noun: string): string =>
  items.length > 2 ? counted(items.length, noun) : [...new Set(items.map(nameOf))].join(', ');
