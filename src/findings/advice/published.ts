// A port is closed, and what the containers publish tells which was meant.

import {type Ends, formatEndpoint} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import {protocolName} from '../../base/protocols.ts';
import {type Container, coversAddress, coversPort, type Published} from '../../model/containers.ts';
import type {NodeState} from '../../model/node.ts';
import {publicationsOf} from '../../model/topology/containers.ts';
import {quoted} from './command.ts';
import {publishOption, RESTORE_RULES} from './containers.ts';

export type Hint = {readonly told: string; readonly fix: string; readonly place: Place};

const targetOf = ({port, target}: Published, called: number): number => target + called - port;

export const republish = ({name}: Container, mapping: Parameters<typeof publishOption>[0]): string =>
  `make container ${quoted(name)} anew with ${publishOption(mapping)}`;

/** The host itself refused the packet. */
export function hintAtHost(host: NodeState, protocol: number, {dst, dport}: Ends): Hint | undefined {
  if (dport === null) return undefined;
  const all = publicationsOf(host).flatMap(({container, published}) => (container ? {container, published} : []));
  const onPort = all.filter(({published}) => coversPort(published, dport));
  const same = onPort.filter(({published}) => published.protocol === protocol);
  const meant = same.find(({published}) => coversAddress(published, dst));
  if (meant)
    return {
      told: `Container ${meant.container.name} publishes that port, but nothing passed the packet on to it.`,
      fix: `See whether the container was running then. If so, its rules are missing. ${RESTORE_RULES[meant.container.engine]}`,
      place: meant.published.place,
    };
  const near = same[0] ?? onPort[0];
  if (near) {
    const {container, published} = near;
    const where = same[0]
      ? `at ${formatEndpoint(published.address ?? '*', dport)}`
      : `for ${protocolName(published.protocol)}`;
    const mapping = {
      protocol,
      address: same[0] ? dst : published.address,
      port: dport,
      target: targetOf(published, dport),
    };
    return {
      told: `Container ${container.name} publishes that port only ${where}.`,
      fix: `If it should be open here too, ${republish(container, mapping)} as well. All who can reach that address can then connect, whatever the host's rules for input say.`,
      place: published.place,
    };
  }
  const [inner, ...others] = all.filter(
    ({published}) => published.protocol === protocol && published.target === dport && coversAddress(published, dst),
  );
  if (!inner || others.some(({container}) => container !== inner.container)) return undefined;
  return {
    told: `Container ${inner.container.name} has its port ${dport} published as ${inner.published.port}.`,
    fix: `If that container is meant, call ${formatEndpoint(dst, inner.published.port)}: in -p, the host's port comes first.`,
    place: inner.published.place,
  };
}

/** How a container's closed port is published: the one that was called, if several lead there. */
export function publishingOf({published}: Container, protocol: number, port: number | null, called: number | null) {
  const leading = published.filter(
    each => each.protocol === protocol && coversPort({...each, port: each.target}, port),
  );
  return leading.find(each => coversPort(each, called)) ?? leading[0];
}

/** The client called the container itself, at the port that the host has for it. */
export function hintAtContainer({name, published}: Container, protocol: number, port: number | null): Hint | undefined {
  const outer = published.find(each => each.protocol === protocol && coversPort(each, port));
  if (!outer || port === null || outer.port === outer.target) return undefined;
  return {
    told: `${port} is the host's port for it; that of the container is ${targetOf(outer, port)}.`,
    fix: `Call container ${quoted(name)} at port ${targetOf(outer, port)}: a published port holds only at the host's addresses.`,
    place: outer.place,
  };
}
