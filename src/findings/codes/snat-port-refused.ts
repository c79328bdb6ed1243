import {type Ends, formatEnd} from '../../base/address.ts';
import {groupBy, memo} from '../../base/maps.ts';
import {Proto} from '../../base/protocols.ts';
import type {Traffic} from '../../correlate/traffic.ts';
import {EPHEMERAL} from '../../dataplane/netfilter/sets.ts';
import {sh} from '../advice/command.ts';
import {changeRule} from '../advice/owners.ts';
import type {Definition} from '../definition.ts';

/** With two of each kind and six in all, chance sorts them by port less than one time in fifteen. */
const FEWEST = {each: 2, all: 6};

/** `against` counts the low ports that were answered and the high ones that were not. */
type Tally = {lowLost: number; highAnswered: number; against: number};

const keyOf = ({src, dst, dport}: Ends): string => `${src} ${dst} ${dport}`;

/** By each source address that connections were seen with, and their server. */
const talliesOf = memo((traffic: Traffic) => {
  const tallies = new Map<string, Tally>();
  for (const {opened, protocol, client, server} of traffic.summaries) {
    const isAnswered = server.packets > 0;
    if (!opened || protocol !== Proto.Tcp || !(isAnswered || client.repeats)) continue;
    for (const [key, [{sport}]] of groupBy(traffic.sightings(client.first), keyOf)) {
      const tally = tallies.get(key) ?? {lowLost: 0, highAnswered: 0, against: 0};
      const isLow = (sport ?? 0) < EPHEMERAL.first;
      tally[isLow === isAnswered ? 'against' : isLow ? 'lowLost' : 'highAnswered']++;
      tallies.set(key, tally);
    }
  }
  return tallies;
});

/** A stateless firewall admits replies only to the usual client ports, and masquerade draws from all above 1023. */
export const snatPortRefused: Definition = {
  code: 'snat-port-refused',

  ofFailure({what, fate, last}, {traffic, refusal}) {
    const change = fate.visit.changes.find(({side}) => side === 'src');
    const leftFromLowPort =
      fate.kind === 'left' && last.protocol === Proto.Tcp && (last.sport ?? EPHEMERAL.first) < EPHEMERAL.first;
    if (what !== 'request' || refusal || !change || !leftFromLowPort) return undefined;
    const {lowLost = 0, highAnswered = 0, against = 0} = talliesOf(traffic).get(keyOf(last)) ?? {};
    if (against > 0 || Math.min(lowLost, highAnswered) < FEWEST.each || lowLost + highAnswered < FEWEST.all)
      return undefined;
    const {node, step} = change;
    return {
      node,
      tells: 'guess',
      message: `The request leaves ${node} from port ${last.sport}, and nothing comes back. Of the connections from ${last.src} to ${formatEnd(last, 'dst')}, all ${lowLost} from ports below ${EPHEMERAL.first} are lost and all ${highAnswered} from higher ports are answered, as behind a stateless firewall.`,
      restsOn: [
        {
          unless: `If ${sh`nc -z -w 5 -p 20000 ${last.dst} ${last.dport ?? 0}`} on ${node} cannot connect either, that confirms it.`,
        },
      ],
      fix: `Let the firewall admit replies to ports 1024-65535 of ${last.src}, or ${changeRule(step?.via.at(-1), `masquerade to ports ${EPHEMERAL.first}-65535 only`)}, which halves the ports to draw from.`,
      evidence: [step?.place],
    };
  },
};
