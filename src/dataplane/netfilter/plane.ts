import {type Family, familyOf} from '../../base/address.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain, Hook, Table} from '../../model/rule.ts';
import {askPolicies} from '../cipher/policies.ts';
import {assumeRules, guessOnce, type Move, plan, type Run} from '../engine/run.ts';
import type {DataPlane, Stage} from '../engine/stages.ts';
import {routeOutput} from '../linux/routing.ts';
import {keepLoopbackIn} from '../linux/source-check.ts';
import type {Premise} from '../premises.ts';
import {enter} from './chains.ts';
import {track} from './conntrack.ts';
import {hasEntry, isFollower, statusOf} from './ct-view.ts';
import {unseenBaseChains} from './loose-chains.ts';
import {bindingAt, rebind, sideAt} from './nat.ts';

type Attached = {readonly table: Table; readonly chain: Chain; readonly priority: number};

/** Where conntrack and NAT have their turns, by priority (netfilter_ipv4.h). */
const CONNTRACK: Partial<Record<Hook, number>> = {PREROUTING: -200, OUTPUT: -200};
const NAT: Partial<Record<Hook, number>> = {PREROUTING: -100, INPUT: 100, OUTPUT: -100, POSTROUTING: 100};

/** The iptables chains whose absence from a dump is worth saying. */
const EXPECTED: Readonly<Record<Hook, readonly string[]>> = {
  PREROUTING: ['nat'],
  INPUT: ['filter'],
  FORWARD: ['filter'],
  OUTPUT: ['nat', 'filter'],
  POSTROUTING: ['nat'],
};

/** At equal priority the chain that was registered last runs first. No dump shows that order; this is the usual one. */
const BACKEND_ORDER: readonly Table['backend'][] = ['nftables', 'iptables-nft', 'iptables', 'iptables-legacy'];

export function chainsAt(node: NodeState, hook: Hook, family: Family): Attached[] {
  const rank = ({table}: Attached): number => BACKEND_ORDER.indexOf(table.backend);
  return node.rules.tables
    .toReversed()
    .filter(table => table.families.includes(family))
    .flatMap(table =>
      [...table.baseChains, ...unseenBaseChains(table)].flatMap(chain =>
        chain.base?.hook === hook ? {table, chain, priority: chain.base.priority} : [],
      ),
    )
    .sort((a, b) => a.priority - b.priority || rank(a) - rank(b));
}

function missingRules({rules}: NodeState, hook: Hook, family: Family, unfiltered: boolean): Premise[] {
  if (rules.completeFamilies.includes(family)) return [];
  const tables = rules.tables.filter(table => table.families.includes(family));
  if (tables.length === 0) return [{about: 'no-rules', family}];
  if (tables.some(table => table.backend === 'nftables')) return [];
  return EXPECTED[hook].flatMap(name => {
    const shown = tables.filter(table => table.name === name);
    if ((unfiltered && name !== 'nat') || shown.some(table => table.whole || table.chains.has(hook))) return [];
    const leadsOn = shown.some(table => unseenBaseChains(table).some(chain => chain.name === hook));
    return {about: 'no-table', family, table: name, hook: shown.length > 0 ? hook : undefined, leadsOn};
  });
}

function inNatOrder(run: Run, chains: readonly Attached[]): readonly Attached[] {
  const tied = chains.findIndex((chain, index) => chain.priority === chains[index + 1]?.priority);
  if (tied < 0) return chains;
  const [first, second] = chains
    .slice(tied)
    .map(({table, chain}) => ({chain: chain.name, table: table.name, backend: table.backend}));
  if (guessOnce(run, {about: 'chain-order', first, second}, {key: `order ${run.hook}`, usually: true})) return chains;
  return chains.toReversed().sort((a, b) => a.priority - b.priority);
}

/** In OUTPUT, routes the packet again if the moves change something that the kernel watches. */
function rerouting(run: Run, watched: (packet: NonNullable<Run['routedBy']>) => unknown, moves: readonly Move[]): void {
  if (run.hook !== 'OUTPUT') {
    plan(run, ...moves);
    return;
  }
  run.routedBy = {header: run.header, mark: run.mark};
  plan(run, ...moves, next => {
    const {routedBy = next} = next;
    next.routedBy = undefined;
    if (watched(next) === watched(routedBy) || !routeOutput(next)) return;
    next.ipsec = {};
    if (askPolicies(next)) keepLoopbackIn(next);
  });
}

/** iptable_mangle.c and ip6table_mangle.c */
const mangled = ({header, mark}: NonNullable<Run['routedBy']>): string =>
  `${mark} ${header.tos} ${familyOf(header.dst) === 6 && header.ttl}`;

/** All NAT chains share one turn, which ends with the first binding. Later packets follow that binding instead. */
function nat(run: Run, chains: readonly Attached[]): void {
  const side = statusOf(sideAt(run));
  if (!hasEntry(run.connection) || run.connection.done & side) return;
  const finish: Move = next => {
    next.connection = {...next.connection, done: next.connection.done | side};
  };
  const binding = bindingAt(run);
  const moves: Move[] = isFollower(run.connection)
    ? [next => binding && rebind(next, binding)]
    : inNatOrder(run, chains).map(
        ({table, chain}) =>
          next =>
            next.connection.done & side || enter(next, table, chain),
      );
  rerouting(run, next => next.header.dst, [...moves, finish]);
}

function filter({table, chain}: Attached): Move {
  const move: Move = run => enter(run, table, chain);
  return chain.base?.type === 'route' ? run => rerouting(run, mangled, [move]) : move;
}

function stagesAt(node: NodeState, at: Hook, family: Family, unfiltered: boolean): Stage[] {
  const attached = chainsAt(node, at, family);
  const natChains = attached.filter(({chain}) => chain.base?.type === 'nat');
  const filters = unfiltered ? [] : attached.filter(one => !natChains.includes(one));
  const unread = (node.rules.unread ?? []).flatMap((each): Premise[] =>
    each.family === family ? [{about: 'unread-rules', family, backend: each.backend}] : [],
  );
  const turn = (priority: number | undefined, act: Move): Stage[] =>
    priority === undefined ? [] : [{at, priority, act}];
  return [
    ...[...unread, ...missingRules(node, at, family, unfiltered)].flatMap(premise =>
      turn(Number.MIN_SAFE_INTEGER, run => assumeRules(run, premise)),
    ),
    ...filters.flatMap(one => turn(one.priority, filter(one))),
    ...turn(CONNTRACK[at], track),
    ...turn(NAT[at], run => nat(run, natChains)),
  ];
}

/** iptables and nftables, with conntrack and NAT. */
export const netfilter: DataPlane = {
  stages: (node, family, unfiltered) =>
    (Object.keys(EXPECTED) as Hook[]).flatMap(hook => stagesAt(node, hook, family, unfiltered)),
};
