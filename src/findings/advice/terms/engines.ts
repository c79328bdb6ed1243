import type {Address} from '../../../base/address.ts';
import {hasPorts, protocolName} from '../../../base/protocols.ts';
import {natOf} from '../../../dataplane/steps.ts';
import type {Reason} from '../../../dataplane/walk.ts';
import type {Engine} from '../../../model/containers.ts';
import {containerAt, networkAt} from '../../../model/topology/containers.ts';
import {acceptFirst} from '../admit.ts';
import {on, quoted, sh} from '../command.ts';
import {ENGINE_NAMES, publishOption} from '../containers.ts';
import {type ByRules, IF_WANTED, type Terms} from './terms.ts';

const testsState = (reason: Reason): boolean => reason.kind === 'value' && reason.field === 'ctState';

export function inEngineTerms({topology, walk, drop, state, isAnswer}: ByRules, engine: Engine): Terms | undefined {
  const last = drop.via.at(-1);
  // The drop of invalid packets has nothing to do with networks.
  if (!last || drop.outer || isAnswer || last.reasons.some(testsState)) return undefined;
  const {protocol, src, dst, dport} = walk.header;
  const endAt = (address: Address) => {
    const container = containerAt(topology.cluster, address, walk.node)?.container;
    return {container, network: networkAt(state, address), name: container?.name ?? address};
  };
  const [client, server, owner] = [endAt(src), endAt(dst), ENGINE_NAMES[engine]];
  const evidence = [client.network?.place, server.network?.place];
  const narrowest = (otherwise: string): string => {
    const rule = acceptFirst(walk, state, isAnswer);
    return rule ? `${rule} Or ${otherwise}` : `${IF_WANTED} ${otherwise}`;
  };
  const {container} = client;
  const join = (network: string): string =>
    container
      ? `attach the client to the server's network. ${on(walk.node, sh`${engine} network connect ${network} ${container.name}`)} It then reaches every port of every container there, and they reach it, until it is made anew.`
      : `attach the client to the network ${quoted(network)}, where it then reaches every port of every container.`;

  if (client.network && server.network && client.network !== server.network) {
    const {name} = server.network;
    const told = `${owner} keeps its networks apart: ${client.name} is on "${client.network.name}", and ${server.name} on "${name}".`;
    return {told, evidence, fix: () => narrowest(join(name))};
  }
  if (client.network && client.network === server.network)
    return {
      told: `${owner} lets no containers of the network "${client.network.name}" talk to each other.`,
      evidence,
      fix: () => narrowest('make the network anew without turning off enable_icc, which lets all its containers talk.'),
    };
  const closed = [client, server].find(({network}) => network?.internal);
  if (closed)
    return {
      told: `${closed.name} is on ${owner}'s network "${closed.network?.name}", which is internal: nothing enters or leaves it.`,
      evidence,
      fix: () =>
        `${IF_WANTED} attach ${quoted(closed.name)} to a network that is not internal as well, from which it then reaches everything outside.`,
    };
  if (!server.network || natOf(walk, 'dst') || !hasPorts(protocol) || dport === null) return undefined;
  return {
    told: `${owner} lets other hosts reach ${server.name} only by a port that it publishes, not at its own address.`,
    evidence,
    fix: () =>
      `${IF_WANTED} call the host's address, at a port that leads to ${protocolName(protocol)} ${dport}. To publish one, make the container anew with ${publishOption({protocol, port: dport, target: dport})}, which opens it to all who can reach the host.`,
  };
}
