import {familyOf, inRange} from '../../../base/address.ts';
import type {Neighbour} from '../../../model/node.ts';
import {parseMac} from '../../dialect.ts';
import {ipNeigh} from '../../linux/neighbours.ts';
import {deviceNamed, needed, refused, undumped, unmodelled} from '../change.ts';
import {type Arguments, argumentsOf, type Command, printed, readAsDump, readPrefix} from './arguments.ts';
import {requireIpv6} from './next-hop.ts';

const readNeighbour = argumentsOf('to, dev, ll|addr, nud', 'router', 'to');

/** Entries that somebody made stay, unless `nud` names them. */
function flushed({family}: Command, given: Arguments, neighbours: Neighbour[]): Neighbour[] {
  if (given.size === 0) throw refused('flush needs a selector');
  const [target = 'all', nud] = [given.get('to'), given.get('nud')?.toUpperCase()];
  const prefix = target === 'all' ? undefined : readPrefix(target, family);
  const isMeant = ({address, device, state}: Neighbour): boolean =>
    familyOf(address) === (family ?? familyOf(address)) &&
    (!prefix || inRange(prefix, address)) &&
    device === (given.get('dev') ?? device) &&
    (nud ? nud === 'ALL' || state.startsWith(nud) : state !== 'PERMANENT' && state !== 'NOARP');
  return neighbours.filter(entry => !isMeant(entry));
}

function edited(command: Command, given: Arguments, neighbours: Neighbour[]): Neighbour[] {
  const {node, verb, family} = command;
  const {address} = readPrefix(needed(given.get('to'), 'it names no address'), family);
  const name = needed(given.get('dev'), 'it needs `dev` and a device');
  const old = neighbours.find(entry => entry.address === address && (entry.device ?? name) === name);
  if (old && verb === 'add') throw refused(`${address} has an entry on ${name}; replace it`);
  if (!old && (verb === 'delete' || verb === 'change'))
    throw node.neighboursKnown
      ? refused(`${address} has no entry on ${name}`)
      : undumped(`an entry for ${address}`, 'ip neigh');
  const others = neighbours.filter(entry => entry !== old);
  if (verb === 'delete') return others;
  if (familyOf(address) === 6) requireIpv6(deviceNamed(node, name));
  const mac = needed(given.has('lladdr') ? parseMac(given.get('lladdr')) : old?.mac, 'it needs `lladdr` and a MAC');
  const state = ['permanent', 'noarp', 'reachable', 'stale'].find(each => each.startsWith(given.get('nud') ?? ''));
  if (!state) throw unmodelled(printed(given, 'nud'));
  const line = `${address} dev ${name} lladdr ${mac} ${state.toUpperCase()}`;
  return [...others, ...(readAsDump(ipNeigh, line, command, familyOf(address)).neighbours ?? [])];
}

export function changeNeighbour(command: Command): void {
  const {node, verb, rest} = command;
  const given = readNeighbour(rest);
  if (given.has('dev')) deviceNamed(node, given.get('dev') ?? '');
  if (!node.neighbours) throw undumped('the neighbours', 'ip neigh');
  node.neighbours = (verb === 'flush' ? flushed : edited)(command, given, node.neighbours);
}
