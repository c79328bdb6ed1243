// Gives a bridge its flows and groups, from the best of the dumps that show them.

import {formatPlace, type Place} from '../../base/problem.ts';
import type {Flow} from '../../model/openflow/flow.ts';
import type {BridgeClue, OvsBridge} from '../../model/ovs.ts';
import type {ProblemList} from '../problem-list.ts';
import type {Listing} from './listings.ts';
import {parseFlow, parseGroup} from './openflow/lines.ts';
import {operandsOf} from './which-bridge.ts';

export type Placed = {readonly listing: Listing; readonly clue: BridgeClue};

const HEADER = /^\w+ reply/;

function isWhole({listing}: Placed, bridge: OvsBridge): boolean {
  const operands = operandsOf(listing);
  return !listing.partial && !listing.isDamaged && (operands.length < 2 || operands.join('_') === bridge.name);
}

/** With `-F OpenFlow10`, each condition is left out for which plain OpenFlow 1.0 has no field. */
const FEW_FIELDS = /^OFPST_FLOW reply \(xid/;

/** Otherwise, later versions of OpenFlow print more. */
function versionOf({listing}: Placed): number {
  const header = listing.lines[0]?.text ?? '';
  return FEW_FIELDS.test(header) ? 0 : Number(/\(OF(1\.\d)\)/.exec(header)?.[1] ?? 1);
}

/** The one whole dump that is best, or else all the parts. */
function chosenOf(all: readonly Placed[], bridge: OvsBridge): {chosen: Placed[]; rivals: Placed[]} {
  const whole = all.filter(each => isWhole(each, bridge)).sort((a, b) => versionOf(b) - versionOf(a));
  return whole.length > 0 ? {chosen: whole.slice(0, 1), rivals: whole.slice(1)} : {chosen: [...all], rivals: []};
}

/** What is left of it would pass for a flow of table 0 with a high priority. */
const isHeadless = ({lines: [first, second]}: Listing, text: string): boolean =>
  text === first.text && !text.includes('duration=') && !!second?.text.includes('duration=');

function parsed<Item extends object>(
  chosen: readonly Placed[],
  parse: (text: string, place: Place) => Item | string | undefined,
  problems: ProblemList,
): Item[] {
  const items: Item[] = [];
  for (const {listing} of chosen)
    for (const {text, place} of listing.lines) {
      const item = HEADER.test(text) ? null : isHeadless(listing, text) ? 'its start is cut off' : parse(text, place);
      if (item && typeof item === 'object') items.push(item);
      if (typeof item === 'object') continue;
      problems.skip(place, item ?? 'not understood as a flow or group');
      listing.isDamaged = true;
    }
  return items;
}

/** Flows that are learned come and go by themselves. */
const lasting = ({listing}: Placed): number =>
  listing.lines.filter(({text}) => !HEADER.test(text) && !/(?:idle|hard)_timeout=\d+, |^table_id=254/.test(text))
    .length;

const keyOf = ({table, priority, matchText}: Flow): string => `${table} ${priority} ${matchText}`;

/** Flows that have become alike, or that prepare what only such a condition can test. */
const showLoss = (flows: readonly Flow[]): boolean =>
  new Set(flows.map(keyOf)).size < flows.length ||
  flows.some(({actionsText}) => /->NXM_NX_X*REG|\bct\(.*table=|\bconjunction\(/.test(actionsText));

export function giveFlows(bridge: OvsBridge, all: readonly Placed[], problems: ProblemList): void {
  const {chosen, rivals} = chosenOf(all, bridge);
  const [first] = chosen;
  const flows = parsed(chosen, parseFlow, problems);
  if (chosen.length === 1 && versionOf(first) === 0 && showLoss(flows)) {
    const cure = 'save them with `-O OpenFlow15`';
    const message = `this version of OpenFlow has left conditions out of the flows, so they are not used; ${cure}`;
    problems.report({...first.listing.place, message});
    return;
  }
  bridge.flows = chosen.length > 1 ? [...new Map(flows.map(flow => [keyOf(flow), flow])).values()] : flows;
  const rival = rivals.find(each => lasting(each) !== lasting(first))?.listing.place;
  const {place} = first.listing;
  if (rival)
    problems.report({
      ...rival,
      message: `${bridge.name} has other flows here than in ${formatPlace(place)}, which is used`,
    });
  bridge.flowDump = {place, clue: first.clue, isWhole: isWhole(first, bridge), disputedBy: rival};
}

export function giveGroups(bridge: OvsBridge, all: readonly Placed[], problems: ProblemList): void {
  const {chosen} = chosenOf(all, bridge);
  bridge.groups = new Map(parsed(chosen, parseGroup, problems).map(group => [group.id, group]));
  bridge.groupsKnown = isWhole(chosen[0], bridge);
}
