import {type Address, familyOf, parseAddress, reversed} from '../../base/address.ts';
import {hasPorts, Icmp6Type, Proto, protocolName} from '../../base/protocols.ts';
import {type Drop, isByRules} from '../../dataplane/drops.ts';
import type {Walk} from '../../dataplane/walk.ts';
import {walkNode} from '../../dataplane/walk-node.ts';
import type {NodeState} from '../../model/node.ts';
import type {Chain, Table} from '../../model/rule.ts';
import {type Command, iptablesOf, on, sh} from './command.ts';
import {DOCKER, type Owner, ownerOfDrop, ownerOfRule} from './owners.ts';

/** The packets between one client and one port of a server, in one direction. */
type Direction = {
  readonly protocol: number;
  /** Empty for the node's own packets, where no dump tells their source. */
  readonly src: Address;
  readonly dst: Address;
  readonly isAnswer: boolean;
  /** The server's. */
  readonly port: number | null;
  /** This type of ICMPv6, to whatever address. */
  readonly icmp6Type?: number;
};

/** The chain that takes the new rule, at its head. */
type Spot = {readonly table: Table; readonly base: Chain; readonly chain: string};

const CONNTRACK_PRIORITY = -200;
/** nft joins its arguments and parses them anew, so quoting for the shell does not keep a name whole. */
const NFT_NAME = /^[A-Za-z_.][\w./-]*$/;
const IPTABLES_TABLES = ['filter', 'mangle', 'raw', 'security'];

/** As the rule saw it. Undefined unless the dumps give its addresses and port. */
export function directionOf(walk: Walk, drop: Drop, isAnswer: boolean): Direction | undefined {
  const envelope = walk.steps.flatMap(step => ('envelope' in step && step.envelope) || []).at(-1);
  const header = drop.outer ? envelope?.outer : walk.header;
  if (!header || (drop.outer && envelope?.portAssumed)) return undefined;
  const {protocol, src, dst} = header;
  // Each direction of a tunnel is a connection of its own.
  const answers = isAnswer && !drop.outer;
  const port = answers ? header.sport : header.dport;
  const isExact = parseAddress(dst) && (parseAddress(src) || drop.hook === 'OUTPUT');
  if (!isExact || (hasPorts(protocol) && port === null)) return undefined;
  return {protocol, src: parseAddress(src) ?? '', dst, isAnswer: answers, port};
}

const baseOf = ({table, chain, via}: Drop<'rule' | 'policy'>): Chain | undefined =>
  table.chains.get(via.at(-1)?.chains[0] ?? chain);

export function ownerOfRules(drop: Drop<'rule' | 'policy'>): Owner | undefined {
  const [base, last] = [baseOf(drop), drop.via.at(-1)];
  return base ? ownerOfDrop(drop.table, base, last) : last && ownerOfRule(last);
}

/** Where a rule of the operator's may go; or the program that would not let it stay. */
function spotOf(drop: Drop): Spot | Owner | undefined {
  if (!isByRules(drop)) return undefined;
  const {table, chain} = drop;
  const [base, owner] = [baseOf(drop), ownerOfRules(drop)];
  if (!base) return owner;
  // A part of a chain shows neither its owner nor, for certain, its name and table.
  if (!owner) return table.chains.get(chain)?.partial ? undefined : {table, base, chain};
  const passesUsersChain = owner === DOCKER && base.name === 'FORWARD' && table.chains.has('DOCKER-USER');
  return passesUsersChain ? {table, base, chain: 'DOCKER-USER'} : owner;
}

/** The back end that can change a table. Once nft has put a rule into one of iptables-nft, iptables may refuse it. */
function backendOf({table, base}: Spot): Table['backend'] {
  const madeByIptables =
    IPTABLES_TABLES.includes(table.name) && table.families.length === 1 && base.name === base.base?.hook;
  return table.backend === 'nftables' && madeByIptables ? 'iptables-nft' : table.backend;
}

function accept(spot: Spot, {protocol, src, dst, isAnswer, port, icmp6Type}: Direction): Command | undefined {
  const {table, base, chain} = spot;
  const family = familyOf(dst);
  const backend = backendOf(spot);
  const name = hasPorts(protocol) || protocol === Proto.Icmp ? protocolName(protocol) : protocol;
  const end = isAnswer ? 'sport' : 'dport';
  // Without the state, whoever sends from the server's port would reach every port of the client.
  const byState = isAnswer && (base.base?.priority ?? 0) > CONNTRACK_PRIORITY;
  if (backend !== 'nftables') {
    const where = [...(table.name === 'filter' ? [] : ['-t', table.name]), '-I', chain];
    const matches = [
      ...(src ? ['-s', src] : []),
      ...(icmp6Type ? ['-p', name, '--icmpv6-type', icmp6Type] : ['-d', dst, '-p', name]),
      ...(port === null ? [] : [`--${end}`, port]),
      ...(byState ? ['-m', 'conntrack', '--ctstate', 'ESTABLISHED'] : []),
    ];
    return sh`${iptablesOf(backend, family)} ${where} ${matches} -j ACCEPT`;
  }
  if (!NFT_NAME.test(table.name) || !NFT_NAME.test(chain)) return undefined;
  const ip = family === 6 ? 'ip6' : 'ip';
  const matches = [
    ...(src ? [ip, 'saddr', src] : []),
    ...(icmp6Type
      ? ['icmpv6', 'type', icmp6Type]
      : [ip, 'daddr', dst, ...(port === null ? ['meta', 'l4proto', name] : [name, end, port])]),
    ...(byState ? ['ct', 'state', 'established'] : []),
  ];
  return sh`nft insert rule ${table.families.length > 1 ? 'inet' : ip} ${table.name} ${chain} ${matches} accept`;
}

function cureOf(walk: Walk | undefined, isAnswer: boolean): Command | undefined {
  if (walk?.ending.kind !== 'dropped') return undefined;
  const [spot, direction] = [spotOf(walk.ending), directionOf(walk, walk.ending, isAnswer)];
  return spot && 'chain' in spot && direction ? accept(spot, direction) : undefined;
}

/** The likeliest walk of the answer, had the request passed. */
function answerTo(opening: Walk, state: NodeState): Walk | undefined {
  const header = {protocol: opening.header.protocol, ...reversed(opening.header)};
  return walkNode(state, {header, flow: {state: 'established', direction: 'reply', opening}})[0];
}

/** Undefined where no rule of the operator's would stay, or the dumps do not tell enough for one. */
export function acceptFirst(walk: Walk, state: NodeState, isAnswer: boolean): string | undefined {
  const drop = walk.ending as Drop;
  const cure = cureOf(walk, isAnswer);
  if (!cure) return undefined;
  const back = isAnswer || drop.outer || !walk.header.src ? undefined : cureOf(answerTo(walk, state), true);
  const admitted = drop.outer ? 'the tunnel between these two nodes' : 'this source to this destination';
  return `If this traffic should pass, accept it first. ${on(walk.node, cure, ...(back ? [back] : []))} That admits only ${admitted}, past the rules that follow. To keep it, add it to whatever loads these rules.`;
}

/** Both the question and its answer, since each end has to find the other. */
export function admitDiscovery({node, ending, header: {protocol, dst}}: Walk): string {
  const spot = spotOf(ending as Drop);
  const cures = [Icmp6Type.NeighbourSolicitation, Icmp6Type.NeighbourAdvertisement].flatMap(
    icmp6Type =>
      (spot && 'chain' in spot && accept(spot, {protocol, src: '', dst, isAnswer: false, port: null, icmp6Type})) || [],
  );
  const how = cures.length > 0 ? ` ${on(node, ...cures)} That admits only those two, from any neighbour.` : '';
  return `IPv6 cannot work without ICMPv6 of types 135 and 136, so accept them first.${how} Add that to whatever loads these rules.`;
}

/** How to let through what a rule or a chain's policy drops, with no rule taken away. */
export function admit(walk: Walk, state: NodeState, isAnswer: boolean): string {
  const spot = spotOf(walk.ending as Drop);
  if (spot && 'admit' in spot)
    return `These rules belong to ${spot.name}, so leave them be. If this traffic should pass, ${spot.admit}.`;
  return (
    acceptFirst(walk, state, isAnswer) ??
    'If this traffic should pass, accept it ahead of that line, in whatever loads these rules.'
  );
}
