import {ownerOfRules} from '../admit.ts';
import {inEngineTerms} from './engines.ts';
import {inFirewalldTerms} from './firewalld.ts';
import {inCalicoTerms, inKubeRouterTerms} from './network-policies.ts';
import type {ByRules, Terms} from './terms.ts';
import {inUfwTerms} from './ufw.ts';

const BY_OWNER: Readonly<Record<string, (dropped: ByRules) => Terms | undefined>> = {
  Docker: dropped => inEngineTerms(dropped, 'docker'),
  Podman: dropped => inEngineTerms(dropped, 'podman'),
  ufw: inUfwTerms,
  firewalld: inFirewalldTerms,
  Calico: inCalicoTerms,
  'kube-router': inKubeRouterTerms,
};

export const inOwnersTerms = (dropped: ByRules): Terms | undefined =>
  BY_OWNER[ownerOfRules(dropped.drop)?.name ?? '']?.(dropped);
