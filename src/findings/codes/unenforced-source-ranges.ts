import {rulesBeforeNat, type Unenforced, unenforcedIn} from '../../analysis/check/source-ranges.ts';
import {formatPrefix} from '../../base/address.ts';
import {listOf} from '../../base/words.ts';
import {stepsOf} from '../../dataplane/steps.ts';
import {rangesOf} from '../../model/frontends.ts';
import {resync} from '../advice/command.ts';
import {describeFrontend} from '../claims.ts';
import type {Claim, Definition} from '../definition.ts';

function ofLeaks({frontend, leaks}: Unenforced): Claim {
  const [{node, client, isStranger, walk, gap}] = leaks;
  const isExternalToo = frontend.service.externalIps.some(address => address === frontend.address);
  const [cause, fix] = isExternalToo
    ? [' The address is among its externalIPs too, to which no range applies.', 'Take the address out of externalIPs.']
    : gap?.chain === 'KUBE-MARK-DROP'
      ? [
          ` It is sent to the chain ${gap.chain}, which is empty.`,
          'Enforce the ranges at the load balancer, or run a kube-proxy that drops such packets itself (1.25 or later).',
        ]
      : ['', resync(node)];
  return {
    node,
    message: `${describeFrontend(frontend)} should admit only ${listOf(rangesOf(frontend).map(formatPrefix))}, but ${isStranger ? 'any other client' : client} gets through on ${listOf(leaks.map(leak => leak.node))}.${cause}`,
    restsOn: [{way: [{walk}]}],
    fix,
    evidence: [gap?.place, ...rulesBeforeNat(walk).map(({rule}) => rule.place), stepsOf(walk, 'nat').at(0)?.place],
  };
}

/** The Service means to keep clients out, in a way that kube-proxy does not read. The load balancer may. */
function ofUnread({frontend, leaks: [{node}]}: Unenforced): Claim {
  const {service, family} = frontend;
  const [how, fix] =
    service.sourceRanges.length > 0
      ? [`has source ranges, but none for IPv${family}`, `Add an IPv${family} range to loadBalancerSourceRanges`]
      : ['has its source ranges in an annotation', 'Move the ranges to spec.loadBalancerSourceRanges'];
  return {
    node,
    isNote: true,
    message: `${describeFrontend(frontend)} ${how}, so kube-proxy admits everyone. Only the load balancer can keep other clients out.`,
    fix: `${fix}, if the nodes should enforce them. Pods and nodes outside the ranges then lose that address too.`,
    evidence: [service.place],
  };
}

export const unenforcedSourceRanges: Definition = {
  code: 'unenforced-source-ranges',
  inState: inspection =>
    unenforcedIn(inspection).map(each => (rangesOf(each.frontend).length > 0 ? ofLeaks(each) : ofUnread(each))),
};
