// Which commands' output the input already holds for a node, so that no advice asks for it.

import {type Address, type Family, familyOf} from '../../base/address.ts';
import {bypassesStack, replacesKubeProxy} from '../../model/cilium/role.ts';
import type {Interface, NodeState} from '../../model/node.ts';
import {extentOfRules} from '../../model/rule-parts.ts';
import {SHOW_CT} from '../cilium/agent.ts';
import {type Command, sh, showConntrack, showLegacyRules, showRoutes, showRules} from './command.ts';

type Dump = {
  readonly command: Command | ((like: Address, node: NodeState) => Command);
  readonly isIn: (node: NodeState, family: Family) => boolean;
};

const tablesOf = ({rules}: NodeState, family: Family) => rules.tables.filter(table => table.families.includes(family));
const hasRules = (node: NodeState, family: Family): boolean =>
  node.rules.completeFamilies.includes(family) && extentOfRules(node, family) === 'whole';
const hasCounter = ({counters}: NodeState, name: RegExp): boolean => [...counters.keys()].some(each => name.test(each));
const onSomeDevice = (field: keyof Interface) => (node: NodeState) =>
  [...node.interfaces.values()].some(device => device[field]);

const DUMPS = {
  rules: {command: like => showRules(like), isIn: hasRules},
  'rule counters': {
    command: like => showRules(like, '-c'),
    isIn: (node, family) =>
      hasRules(node, family) &&
      tablesOf(node, family).every(
        ({backend, baseChains}) =>
          backend === 'nftables' || baseChains.every(({rules: [first]}) => !first || first.packets !== undefined),
      ),
  },
  'legacy rules': {
    command: showLegacyRules,
    isIn: (node, family) =>
      hasRules(node, family) &&
      (!!node.collected || tablesOf(node, family).some(({backend}) => backend === 'iptables-legacy')),
  },
  nft: {
    command: sh`nft list ruleset`,
    // An empty rule set leaves no file in a collection.
    isIn: (node, family) =>
      !!node.rules.showsNftables ||
      (!!node.collected && !node.rules.unread && tablesOf(node, family).some(({backend}) => backend === 'nftables')) ||
      (!!node.collected &&
        !node.rules.unread &&
        tablesOf(node, family).every(({backend}) => backend === 'iptables-legacy')),
  },
  ipvs: {
    command: sh`ipvsadm -Ln`,
    isIn: node =>
      replacesKubeProxy(node) ||
      (!node.ipvsPartial &&
        (!!node.ipvs || (!!node.collected && node.allAddressesKnown && !node.interfaces.has('kube-ipvs0')))),
  },
  'ipvs connections': {command: sh`ipvsadm -Lnc`, isIn: node => !!node.ipvsConnections},
  routes: {
    command: showRoutes,
    isIn: ({wholeRouteTables: whole}, family) => whole.has(`${family} main`) || whole.has(`${family} all`),
  },
  conntrack: {
    command: (like, node) => (replacesKubeProxy(node) ? SHOW_CT : showConntrack(like)),
    isIn: node => !!(replacesKubeProxy(node) ? node.cilium?.ct : node.conntrack),
  },
  'conntrack counters': {
    command: sh`conntrack -S`,
    isIn: node => bypassesStack(node) || hasCounter(node, /^conntrack\./),
  },
  nstat: {command: sh`nstat -as`, isIn: node => hasCounter(node, /^(?:Ip6?InReceives|TcpInSegs)$/)},
  queues: {
    command: sh`tc -s qdisc`,
    isIn: node => [...node.interfaces.values()].some(({queues}) => queues?.[0].dropped !== undefined),
  },
  'link counters': {command: sh`ip -s link`, isIn: onSomeDevice('counters')},
  sockets: {command: sh`ss -lntup`, isIn: node => !!node.sockets?.some(({peer}) => peer.port === null)},
} as const satisfies Record<string, Dump>;

export type DumpName = keyof typeof DUMPS;

/** `like` is any address of the family in question. */
export const holds = (node: NodeState, name: DumpName, like: Address): boolean =>
  (DUMPS[name] as Dump).isIn(node, familyOf(like));

/** The commands that would print those of the dumps that the node lacks. */
export const lacking = (node: NodeState, like: Address, ...names: DumpName[]): Command[] =>
  names.flatMap(name => {
    const {command}: Dump = DUMPS[name];
    return holds(node, name, like) ? [] : typeof command === 'string' ? command : command(like, node);
  });
