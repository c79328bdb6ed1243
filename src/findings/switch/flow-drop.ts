// A drop by Open vSwitch, from the flow on to the object that it was made for.

import {passesBalancers} from '../../dataplane/ovs/balancers.ts';
import {natOf} from '../../dataplane/steps.ts';
import {ACL_OFFSET, isAclStage, logicalFlowOf, logicalPortAt, showsCookies} from '../../model/ovn/origin.ts';
import {controllerOf} from '../../model/ovn/owners.ts';
import {quoted, sh} from '../advice/command.ts';
import {isolated} from '../advice/terms/network-policies.ts';
import type {Terms} from '../advice/terms/terms.ts';
import {describeFrontend, dropClaim, droppedPacket, serviceDropped} from '../claims.ts';
import type {Claim, Dropped} from '../definition.ts';
import {inAclTerms} from './acl-terms.ts';
import {byHand} from './by-hand.ts';
import {aclName, endClause, isVerdict, tableName, writerOf} from './flow-words.ts';
import {type Lineage, lineageOf} from './lineage.ts';
import {meaningOf} from './stages.ts';

const SHOW_LOGICAL = sh`ovn-sbctl --uuid lflow-list`;
const SHOW_ACLS = sh`ovn-nbctl list ACL`;

const INVALID: Terms = {
  told: 'Conntrack takes the packet for invalid, or an ACL has blocked its connection since it opened.',
  fix: () => 'See whether the other direction passes this node too, and whether a policy changed while it was open.',
};

const TO_ROUTER: Terms = {
  told: "That address is a logical router's own, which serves nothing but ping and its load balancers.",
  fix: () => 'See that the client has the right address and port.',
};

function termsOf(dropped: Dropped<'flow'>, lineage: Lineage): Terms | undefined {
  const {acl, logical} = lineage;
  const {verdict, packet} = dropped.drop;
  if (acl) return inAclTerms(dropped, acl, lineage);
  if (logical && isAclStage(logical) && logical.match.startsWith('ct.inv')) return INVALID;
  const frontend = serviceDropped(dropped);
  if (frontend && !dropped.isAnswer && !natOf(dropped.walk, 'dst') && passesBalancers(dropped.state, dropped.walk))
    return {
      told: `No flow translates ${describeFrontend(frontend)}.`,
      fix: () => 'The flows lack this Service. `hopline check` lists all that is out of date.',
      evidence: [frontend.service.place],
    };
  const side = /^(In|E)gressDefaultRule$/.exec(`${verdict.table}`)?.[1];
  // The baseline tier has its rules in the same table, as conjunctions.
  if (side && !verdict.clauses) return isolated(dropped, side === 'In' ? 'ingress' : 'egress', []);
  if (
    logical &&
    /^lr_in_(?:ip_input|arp_resolve)$/.test(logical.stage) &&
    logicalPortAt(dropped.state, packet.dst)?.of === 'router'
  )
    return TO_ROUTER;
  const meaning = meaningOf(side ? 'AntreaPolicyIngressRule' : (logical?.stage ?? verdict.table));
  return meaning && {told: meaning.told(packet), fix: () => meaning.fix};
}

/** With no dump of OVN: the flow tests a logical port as an ACL's would, and NetworkPolicies forbid the packet there. */
function policyAgainst(dropped: Dropped<'flow'>): Terms | undefined {
  const {flow} = dropped.drop.verdict;
  const port = flow && flow.priority >= ACL_OFFSET && /\breg1([45])=/.exec(flow.matchText)?.[1];
  const terms =
    port && controllerOf(dropped.state) === 'OVN'
      ? isolated(dropped, port === '5' ? 'ingress' : 'egress', [])
      : undefined;
  return terms?.evidence?.length && !terms.admitting ? terms : undefined;
}

function generalFix({state, drop}: Dropped<'flow'>, {logical}: Lineage): string {
  const controller = controllerOf(state);
  if (!controller && !logical) return byHand(state.name, drop);
  const isLogical = controller === 'OVN' && /\bmetadata=/.test(drop.verdict.flow?.matchText ?? '');
  if (isLogical && !showsCookies(state))
    return `OVN writes this flow, and would undo a change by hand. The output of ${SHOW_LOGICAL} and ${SHOW_ACLS} would name what it was made from.`;
  if (logical && isAclStage(logical))
    return `OVN writes this flow for an ACL, and would undo a change by hand. The output of ${SHOW_ACLS} from the same moment would name it.`;
  return `The network plugin writes these flows, and would undo a change by hand. If this traffic should pass, read the log of ${writerOf(state)} on ${quoted(state.name)}.`;
}

function messageOf(dropped: Dropped<'flow'>, {acl, logical, isInferred}: Lineage): string {
  const [{drop, walk}, packet] = [dropped, droppedPacket(dropped)];
  if (!isVerdict(drop)) return `Open vSwitch on ${walk.node} drops ${packet}: ${endClause(drop)}.`;
  const verb = drop.answer ? `rejects ${packet} with ${drop.answer}` : `drops ${packet}`;
  const source = acl
    ? `${aclName(acl)}${acl.name ? '' : ` (${acl.match})`}`
    : logical && `the logical flow (${logical.match}) of ${logical.stage}`;
  const isOwn = acl || logicalFlowOf(dropped.state, drop.verdict.flow);
  const link = isOwn ? `is ${isInferred ? 'taken to be ' : ''}made from` : 'sets the verdict for';
  const made = source ? ` It ${link} ${source}.` : '';
  return `A flow in ${tableName(drop.verdict)} on ${walk.node} ${verb}.${made}`;
}

export function flowDropClaim(dropped: Dropped<'flow'>): Claim {
  const lineage = lineageOf(dropped.topology, dropped.state, dropped.drop);
  const terms = termsOf(dropped, lineage);
  const policy = terms || lineage.logical ? undefined : policyAgainst(dropped);
  const message = [terms?.told, messageOf(dropped, lineage), policy && `That fits the objects. ${policy.told}`];
  const fix = (): string => terms?.fix?.() ?? [generalFix(dropped, lineage), policy?.fix?.()].filter(Boolean).join(' ');
  const claim = dropClaim(dropped, message.filter(Boolean).join(' '), fix);
  const [verdict, ...others] = claim.evidence ?? [];
  const unless = `No other ACL of the dumps fits the flow, but only ${SHOW_LOGICAL} would prove it.`;
  return {
    ...claim,
    evidence: [verdict, lineage.logical?.place, lineage.acl?.place, ...((terms ?? policy)?.evidence ?? []), ...others],
    restsOn: [...(claim.restsOn ?? []), lineage.isInferred && {unless}],
  };
}
