import {type Bypass, bypassesOf} from '../../analysis/check/firewall-bypass.ts';
import {familyOf, formatEnd} from '../../base/address.ts';
import {protocolName} from '../../base/protocols.ts';
import {listOf} from '../../base/words.ts';
import type {Drop} from '../../dataplane/drops.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import type {NodeState} from '../../model/node.ts';
import {containerAt} from '../../model/topology/containers.ts';
import type {Topology} from '../../model/topology/topology.ts';
import {ownerOfRules} from '../advice/admit.ts';
import {iptablesOf, on, sh} from '../advice/command.ts';
import {publishOption} from '../advice/containers.ts';
import {inOwnersTerms} from '../advice/terms/by-owner.ts';
import {jumpOf} from '../advice/terms/terms.ts';
import type {Claim, Definition} from '../definition.ts';

const MOST_LISTED = 6;
const USERS_CHAIN = 'DOCKER-USER';

function fixOf(node: NodeState, {nat: {before, after}, passed, device}: Bypass): string {
  const {protocol, dst} = before;
  const [port, target, family] = [before.dport ?? 0, after.dport ?? 0, familyOf(dst)];
  const local = `If only this host needs ${protocolName(protocol)} ${port}, publish it on loopback, as in ${publishOption({protocol, address: family === 4 ? '127.0.0.1' : '::1', port, target})}, which takes a new container.`;
  const backend = node.rules.tables.find(
    table => table.families.includes(family) && table.chains.has(USERS_CHAIN),
  )?.backend;
  if (!backend || !device || !stepsOf(passed, 'rule').some(step => jumpOf(step) === USERS_CHAIN))
    return `${local} Or filter it where packets are forwarded, by the container's address and port.`;
  const tool = iptablesOf(backend === 'nftables' ? 'iptables-nft' : backend, family);
  const shut = sh`${tool} -I ${USERS_CHAIN} -i ${device} -p ${protocolName(protocol)} -m conntrack --ctstate DNAT --ctdir ORIGINAL --ctorigdstport ${port} -j DROP`;
  return `${local} Or shut it where it is forwarded. ${on(node.name, shut)} That cuts off every client on that interface, open connections too, until the next reboot.`;
}

function claimOf(topology: Topology, node: NodeState, all: readonly Bypass[]): Claim {
  const dropOf = ({stopped}: Bypass) => stopped.ending as Drop<'rule' | 'policy'>;
  // A port that has a rule of its own against it is the greater surprise.
  const alike = all.toSorted((a, b) => dropOf(b).via.length - dropOf(a).via.length);
  const listed = alike.slice(0, MOST_LISTED);
  const ports = alike.map(({nat: {before, after}}) => {
    const name = containerAt(topology.cluster, after.dst, node.name)?.container.name;
    return `${protocolName(before.protocol)} ${before.dport} (${name ? `container ${name}` : formatEnd(after, 'dst')})`;
  });
  const [first] = alike;
  const firewall = ownerOfRules(dropOf(first))?.name ?? "the host's firewall";
  const terms = inOwnersTerms({topology, state: node, walk: first.stopped, drop: dropOf(first), isAnswer: false});
  return {
    node: node.name,
    isNote: true,
    message: `Other hosts reach ${listOf([...new Set(ports)], MOST_LISTED)}, although ${firewall} shuts ${alike.length > 1 ? 'those ports' : 'that port'} of ${node.name}. A published port is translated first and then forwarded, so the rules for input never see it.`,
    restsOn: listed.flatMap(({stopped, passed}) => [{drop: stopped}, {way: [{walk: passed}]}]),
    fix: fixOf(node, first) + (alike.length > 1 ? ' Do likewise for the others.' : ''),
    evidence: [
      dropOf(first).evidence[0],
      ...(terms?.evidence ?? []),
      ...listed.flatMap(each => [dropOf(each).evidence[0], each.nat.place]),
    ],
  };
}

export const firewallBypassed: Definition = {
  code: 'firewall-bypassed',
  inState: ({topology, cluster}) =>
    [...cluster.nodes.values()].flatMap(node => {
      const all = bypassesOf(cluster, node);
      return all.length > 0 ? claimOf(topology, node, all) : [];
    }),
};
