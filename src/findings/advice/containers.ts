// What to tell someone who runs containers with Docker or Podman.

import {type Address, familyOf} from '../../base/address.ts';
import {Proto, protocolName} from '../../base/protocols.ts';
import type {Container, Engine} from '../../model/containers.ts';
import {type Command, sh} from './command.ts';

export const ENGINE_NAMES: Readonly<Record<Engine, string>> = {docker: 'Docker', podman: 'Podman'};

type Mapping = {readonly protocol: number; readonly address?: Address; readonly port: number; readonly target: number};

export function publishOption({protocol, address, port, target}: Mapping): string {
  const isAny = !address || address === '0.0.0.0' || address === '::';
  const host = isAny ? '' : familyOf(address) === 6 ? `[${address}]:` : `${address}:`;
  return `-p ${host}${port}:${target}${protocol === Proto.Tcp ? '' : `/${protocolName(protocol)}`}`;
}

/** With the host's `ss`, which few images have. */
export const showSockets = ({engine, name}: Container): Command =>
  sh`nsenter -n -t "$(${engine} inspect -f '{{.State.Pid}}' ${name})" ss -lntup`;

/** How an engine writes its rules anew. */
export const RESTORE_RULES: Readonly<Record<Engine, string>> = {
  docker: 'Restart Docker, which writes its rules anew and, without live-restore, stops every container.',
  podman: `${sh`podman network reload --all`} writes Podman's rules anew, and leaves the containers running.`,
};
