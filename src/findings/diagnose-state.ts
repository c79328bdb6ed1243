// Asks the catalogue about the saved state.

import {type Inspection, skipUncovered} from '../analysis/check/inspection.ts';
import {crossingsIn} from '../analysis/check/pod-network.ts';
import {tunnelTrials} from '../analysis/check/tunnels.ts';
import {familyOf} from '../base/address.ts';
import {groupBy} from '../base/maps.ts';
import {listOf} from '../base/words.ts';
import {isByRules} from '../dataplane/drops.ts';
import {lastWalkOf} from '../dataplane/journey.ts';
import {dropOf} from '../dataplane/steps.ts';
import {extentOfRules} from '../model/rule-parts.ts';
import {CATALOGUE} from './catalogue.ts';
import {doubtsOf} from './certainty.ts';
import {type Diagnosis, diagnoseJourney, faultsFirst, isFault, weighed} from './diagnose.ts';

const causeKey = ({definition, claim}: Diagnosis): string =>
  JSON.stringify([definition.code, claim.node, claim.evidence?.[0]]);

/** What stops packets between the pods of different nodes, each obstacle once. */
function obstaclesIn(inspection: Inspection): Diagnosis[] {
  const {topology} = inspection;
  const failed = [...crossingsIn(inspection)].flatMap(crossing => {
    const found = diagnoseJourney({topology, journey: crossing.journey});
    return found && isFault(found) && !found.definition.letsPass ? {...found, ...crossing} : [];
  });
  const alike = groupBy(failed, causeKey);
  return [...alike.values()].map(group => {
    const [{definition, claim, doubts, journey}] = group;
    const walk = lastWalkOf(journey);
    const drop = dropOf(walk);
    const pairs = listOf([...new Set(group.map(({from, to}) => `${from} → ${to}`))]);
    const isQuoted =
      drop && isByRules(drop) && extentOfRules(topology.stateOf(walk.node), familyOf(walk.header.dst)) !== 'whole';
    const more = doubtsOf(topology, [
      (drop?.cause === 'policy' || drop?.cause === 'flow') &&
        !drop.outer && {unless: 'Other ports may be admitted, and this one shut on purpose.'},
      isQuoted && {unless: 'The dumps do not show all rules there.'},
    ]);
    const message = `Pods cannot be reached across nodes (${pairs}). ${claim.message}`;
    return {definition, claim: {...claim, message}, doubts: doubts.length > 0 ? doubts : more};
  });
}

const OF_CIPHERS: readonly string[] = ['allowed-ips', 'wireguard-peer', 'ipsec-policy', 'ipsec-state'];

/** What stops an encrypted tunnel, or leads past it. A rule on the packet inside may be there on purpose. */
function tunnelFaultsIn(inspection: Inspection): Diagnosis[] {
  const found = [...tunnelTrials(inspection)].flatMap(journey => {
    const drop = dropOf(lastWalkOf(journey));
    const diagnosis = diagnoseJourney({topology: inspection.topology, journey});
    const isTunnels = drop ? drop.outer || OF_CIPHERS.includes(drop.cause) : diagnosis?.definition.letsPass;
    return diagnosis && isTunnels ? diagnosis : [];
  });
  return [...groupBy(found, causeKey).values()].map(([first]) => first);
}

/** Faults first, and of them what breaks most. */
export function diagnoseState(inspection: Inspection): Diagnosis[] {
  const ofPods = obstaclesIn(inspection);
  const told = new Set(ofPods.map(causeKey));
  const obstacles = [...ofPods, ...tunnelFaultsIn(inspection).filter(each => !told.has(causeKey(each)))];
  const isToldOf = ({definition, claim}: Diagnosis): boolean =>
    obstacles.some(other => other.definition === definition && other.claim.evidence?.includes(claim.evidence?.[0]));
  const found = CATALOGUE.flatMap(definition =>
    [...(definition.inState?.(inspection) ?? [])].map(claim => weighed(inspection.topology, {definition, claim})),
  );
  skipUncovered(inspection);
  return faultsFirst([...obstacles, ...found.filter(each => !isToldOf(each))]);
}
