import {missingCipherDumps} from '../analysis/cipher/carriers.ts';
import {Scene} from '../analysis/explain/scene.ts';
import type {Relay} from '../analysis/relay/relay.ts';
import {protocolNumber} from '../base/protocols.ts';
import {type CorrelateOptions, correlate} from '../correlate/correlate.ts';
import type {Traffic} from '../correlate/traffic.ts';
import {lackingMaps} from '../findings/cilium/agent.ts';
import {lackingFlows} from '../findings/switch/advice.ts';
import type {Evidence} from '../input/evidence.ts';
import {bypassesStack} from '../model/cilium/role.ts';
import type {NodeState} from '../model/node.ts';
import {withoutCarriers} from '../survey/carriers.ts';
import {parseFilter} from '../survey/filter.ts';
import {filterOf, type Selection} from '../survey/selection.ts';
import {Survey} from '../survey/survey.ts';
import {nameOf} from '../view/naming.ts';
import type {Explanation, Report} from '../view/report.ts';
import {explanationOf} from './explanation.ts';
import {FrameComments} from './frame-comments.ts';
import {packetViews} from './packets.ts';
import {storiesOf} from './stories.ts';

export type ExplainOptions = CorrelateOptions & Selection;

export async function explainEvidence(evidence: Evidence, options: ExplainOptions = {}): Promise<Report> {
  const traffic = await correlate(evidence, options);
  const report = reportOf(evidence, traffic, [...traffic.summaries.keys()]);
  const filter = filterOf(options);
  return filter ? report.filtered(filter) : report;
}

/** The report on those connections, given in order of time. */
export function reportOf(
  evidence: Evidence,
  traffic: Traffic,
  all: readonly number[],
  isSure?: (relay: Relay) => boolean,
): Report {
  const survey = new Survey(new Scene(traffic), all, isSure);
  const {topology, summaries} = traffic;
  const connection = (id: number): Explanation => explanationOf(survey, id);
  const nodes = [...new Set(traffic.points.map(point => point.node))];
  const view = (ids: readonly number[], filter = '', whole?: Report): Report => ({
    filter,
    whole,
    evidence,
    traffic,
    stories: storiesOf(ids, {survey, connection}),
    ids,
    missing: nodes
      .map(node => ({node, commands: [...missingDumps(topology.stateOf(node)), ...missingCipherDumps(traffic, node)]}))
      .filter(({commands}) => commands.length > 0),
    connection,
    frameComments: oneCopy => new FrameComments(survey, ids, oneCopy),
    only: chosen => view(chosen, filter, whole),
    filtered(expression) {
      const selects = parseFilter(survey, expression);
      return view(
        ids.filter(id => selects({summary: summaries[id], kind: survey.kinds[id]})),
        filter ? `(${filter}) and (${expression})` : expression,
        whole ?? this,
      );
    },
    ...packetViews(survey),
    nameOf: (protocol, address, port, short, at) =>
      nameOf(topology, protocolNumber(protocol) ?? 0, address, port, short, at),
  });
  return view(withoutCarriers(survey, all));
}

function missingDumps(node: NodeState): string[] {
  const {rules, allAddressesKnown, routes, ipvs, interfaces} = node;
  const hasRules = rules.tables.length > 0 || rules.completeFamilies.length > 0;
  return [
    ...[...lackingMaps(node), ...lackingFlows(node)].map(command => command.slice(1, -1)),
    ...(hasRules || bypassesStack(node) ? [] : ['iptables-save', 'nft list ruleset']),
    ...(!ipvs && [...interfaces.values()].some(({kind, addresses}) => kind === 'dummy' && addresses.length > 1)
      ? ['ipvsadm -Ln']
      : []),
    ...(allAddressesKnown ? [] : ['ip -d addr']),
    ...(routes ? [] : ['ip route show table all']),
  ];
}
