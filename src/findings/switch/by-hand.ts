// Advice on flows that no known controller writes.

import {familyOf} from '../../base/address.ts';
import {hasPorts, protocolName} from '../../base/protocols.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {runnerUpOf} from '../../dataplane/ovs/runner-up.ts';
import type {Header} from '../../dataplane/walk.ts';
import {on, quoted, sh} from '../advice/command.ts';
import {IF_WANTED} from '../advice/terms/terms.ts';
import {isVerdict} from './flow-words.ts';

const HIGHEST_PRIORITY = 0xffff;
const OF_TUPLE = /^(?:eth_type|nw_proto|(?:nw|ipv6)_(?:src|dst)|tp_dst)$/;

function matchFor({protocol, src, dst, dport}: Header): string[] {
  const [ip, six] = familyOf(dst) === 6 ? ['ipv6', '6'] : ['nw', ''];
  const [kind, port] = hasPorts(protocol)
    ? [`${protocolName(protocol)}${six}`, dport === null ? [] : [`tp_dst=${dport}`]]
    : [`${six ? 'ipv6' : 'ip'},nw_proto=${protocol}`, []];
  return [kind, `${ip}_src=${src}`, `${ip}_dst=${dst}`, ...port];
}

/** A flow above the one that drops, for this client and port alone, which does what the table would do without that one. */
export function byHand(node: string, drop: Drop<'flow'>): string {
  const {bridge, table, flow} = drop.verdict;
  const where = `in whatever loads the flows of ${quoted(node)}`;
  if (!isVerdict(drop) && drop.reason !== 'miss')
    return `Compare that flow with ${sh`ovs-ofctl show ${bridge.name}`} and ${sh`ovs-ofctl dump-groups ${bridge.name}`}, and mend it ${where}.`;
  const next = runnerUpOf(drop.verdict);
  if (!flow || !next || next.actionsText === 'drop' || flow.priority === HIGHEST_PRIORITY || !drop.packet.src)
    return `${IF_WANTED} add a flow that passes it on to table ${quoted(table)} of ${quoted(bridge.name)}${flow ? `, above priority ${flow.priority}` : ''}, ${where}.`;
  const others = [...flow.tests, ...next.tests].flatMap(test =>
    test.kind === 'unknown' || !(OF_TUPLE.test(test.field) || test.field === 'conj_id') ? test.text : [],
  );
  const match = [...matchFor(drop.packet), ...new Set(others)].join();
  const added = `table=${table},priority=${flow.priority + 1},${match},actions=${next.actionsText}`;
  return `${IF_WANTED} let it past that flow. ${on(node, sh`ovs-ofctl -O OpenFlow15 add-flow ${bridge.name} ${added}`)} That lasts until the switch restarts or its flows are loaded again.`;
}
