// The flows and groups of Open vSwitch. Counters, cookies, order, dialect and the numbers of ports and groups are no change.

import {parsePrefix} from '../../../base/address.ts';
import {groupBy, memo} from '../../../base/maps.ts';
import type {NodeState} from '../../../model/node.ts';
import {briefly} from '../../../model/openflow/brief.ts';
import type {Action, Flow, Group, PortId, Test} from '../../../model/openflow/flow.ts';
import {flowsOn, mayTranslate, servedBy} from '../../../model/openflow/services.ts';
import {controllerOf} from '../../../model/ovn/owners.ts';
import type {OvsBridge} from '../../../model/ovs.ts';
import {type Both, both, other} from '../both.ts';
import {type Aim, need, type Trait} from '../needs.ts';
import {type Door, joined, type Line, type LineSource, type Reword, unmatched} from './line.ts';

const NUMBERS: Readonly<Partial<Record<string, Trait>>> = {nw_proto: 'protocol', tp_src: 'sport', tp_dst: 'dport'};
const IPV6 = 0x86ddn;

function needOf(test: Test): Aim {
  if (test.kind !== 'bits') return [];
  const [, side, address] = /^(?:nw|ipv6)_(src|dst)=(.*)/.exec(test.text) ?? [];
  if (side && test.field.endsWith(side)) return need(side === 'src' ? 'saddr' : 'daddr', parsePrefix(address));
  if (test.field === 'eth_type') return need('family', test.value === IPV6 ? 6 : 4);
  const trait = NUMBERS[test.field];
  return trait ? need(trait, Number(test.value)) : [];
}

const aimAt = ({tests}: Flow): Aim => tests.flatMap(needOf);

const LONGEST_PORT_NAME = 15;

const portName = ({ports}: OvsBridge, port: PortId): PortId =>
  `${ports.find(({number}) => number === port)?.name ?? port}`.slice(0, LONGEST_PORT_NAME);

function gistOfTest(bridge: OvsBridge, test: Test): string {
  if (test.kind === 'unknown') return test.text;
  if (test.kind === 'port') return `${test.field} ${portName(bridge, test.name)}`;
  if (test.field === 'in_port') return `in_port ${portName(bridge, Number(test.value))}`;
  // OVN derives the number of a conjunction from a UUID.
  return test.field === 'conj_id' ? test.field : `${test.field} ${test.value}/${test.mask}`;
}

/** `depth` ends groups that call each other. */
function gistOfAction(bridge: OvsBridge, action: Action, depth: number): unknown {
  const of = (actions: readonly Action[]) => actions.map(each => gistOfAction(bridge, each, depth));
  const {text, ...parts} = action;
  switch (action.kind) {
    case 'set': {
      const shift = BigInt(action.to.offset);
      return [action.to.field, action.value << shift, action.mask << shift];
    }
    case 'goto':
    case 'resubmit':
      return [action.table, 'port' in action ? action.port : undefined];
    case 'output':
      return portName(bridge, action.port);
    case 'group':
      return depth > 0 ? gistOfGroup(bridge, bridge.groups.get(action.id), depth - 1) || text : text;
    case 'conjunction':
      return [action.clause, action.clauses];
    case 'clone':
      return of(action.actions);
    case 'ct':
      return {...parts, exec: of(action.exec)};
    default:
      return Object.keys(parts).length > 1 ? parts : text;
  }
}

const asText = (gist: unknown): string =>
  JSON.stringify(gist, (_, each) => (typeof each === 'bigint' ? `${each}` : each));

function gistOfGroup(bridge: OvsBridge, group: Group | undefined, depth = 1): string {
  const buckets = group?.buckets.map(({weight, actions}) =>
    asText([weight, actions.map(action => gistOfAction(bridge, action, depth))]),
  );
  return group && buckets ? `${group.type} ${group.type === 'select' ? buckets.sort() : buckets}` : '';
}

const gistOfFlow = (bridge: OvsBridge, {table, priority, tests, actions}: Flow): string =>
  asText([
    table,
    priority,
    tests.map(test => gistOfTest(bridge, test)).sort(),
    actions.map(action => gistOfAction(bridge, action, 1)),
  ]);

const textOf = ({table, priority, matchText, actionsText}: Flow): string =>
  `table=${table}, priority=${priority}${matchText && `,${matchText}`} actions=${actionsText}`;

/** Two nodes number their ports, datapaths and zones differently, so only what a flow does to which traffic is compared. */
function purposeOf({table, priority, matchText, actionsText}: Flow): string {
  const tests = matchText
    .split(',')
    .filter(test => !/^(?:x*reg\d+|metadata|in_port|conj_id|tun_\w+|dl_(?:src|dst))=/.test(test));
  return `${table} ${priority} ${tests} ${actionsText.match(/^drop$|nat\([^)]*\)|\b(?:group|controller|output)\b/g)}`;
}

/** Most flows are spelled alike on both sides, which spares parsing them. */
function changedFlows(bridges: Both<OvsBridge>, isHeeded: (flow: Flow) => boolean, reword?: Reword): Both<Line[]> {
  const lasting = both(when => bridges[when].flows.filter(flow => !flow.expires && isHeeded(flow)));
  const respelled = unmatched(lasting, reword ? purposeOf : textOf, reword);
  const withGists = both(when => respelled[when].map(flow => ({flow, gist: gistOfFlow(bridges[when], flow)})));
  const changed = unmatched(withGists, ({gist}) => gist);
  return both(when =>
    changed[when].map(({flow}) => ({
      place: flow.place,
      list: `flows ${bridges[when].name} ${flow.table}`,
      key: textOf(flow),
      text: `${bridges[when].name} ${briefly(textOf(flow))}`,
      aim: () => aimAt(flow),
    })),
  );
}

const callersOf = memo(({flows}: OvsBridge) =>
  groupBy(flows, ({actionsText}) => /\bgroup:(\d+)/.exec(actionsText)?.[1]),
);

function changedGroups(bridges: Both<OvsBridge>): Both<Line[]> {
  const groups = both(when =>
    [...bridges[when].groups.values()].map(group => ({group, gist: gistOfGroup(bridges[when], group)})),
  );
  const changed = unmatched(groups, ({gist}) => gist);
  return both(when =>
    changed[when].map(({group}): Line => {
      const callers = callersOf(bridges[when]).get(`${group.id}`) ?? [];
      return {
        place: group.place,
        list: `groups ${bridges[when].name}`,
        key: group.text,
        text: `${bridges[when].name} ${briefly(group.text)}`,
        aim: dice => (callers.length > 0 ? aimAt(dice.pick(callers)) : []),
      };
    }),
  );
}

const doors = memo((node: NodeState): Door[] =>
  flowsOn(node).flatMap(({bridge, flow}) =>
    servedBy(bridge, flow).map(({address, port}) => ({address, port: port ?? undefined, aim: () => aimAt(flow)})),
  ),
);

/** Most of what a controller writes is plumbing around the node's own addresses, which no other node should share. */
const commonFlows = memo((node: NodeState) =>
  flowsOn(node).filter(({flow}) => !controllerOf(node) || mayTranslate(flow)),
);

export const flowLines: LineSource = {
  changes(pair, reword) {
    const names = new Set(pair.flatMap(({ovs}) => [...(ovs?.bridges.keys() ?? [])]));
    const isHeeded = reword && pair.some(controllerOf) ? mayTranslate : () => true;
    return joined(
      [...names].map(name => {
        const found = both(when => pair[when].ovs?.bridges.get(name));
        const bridges = both(
          when => found[when] ?? {...(found[other(when)] as OvsBridge), flows: [], groups: new Map()},
        );
        const lines = joined([changedFlows(bridges, isHeeded, reword), changedGroups(bridges)]);
        return both(when => (found[other(when)]?.flowDump?.isWhole === false ? [] : lines[when]));
      }),
    );
  },
  isOn: node => commonFlows(node).length > 0,
  anyAim: (node, dice) => aimAt(dice.pick(commonFlows(node)).flow),
  doors,
};
