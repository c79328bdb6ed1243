// A proxy's legs, in words.

import {wasOpen} from '../analysis/explain/outcome.ts';
import {isStated, type Relay, type RelayGround} from '../analysis/relay/relay.ts';
import {type Ends, formatEnd, formatEnds} from '../base/address.ts';
import {upstreamFailed} from '../findings/codes/upstream-failed.ts';
import type {CourseLine, Explanation, Timeline} from './report.ts';
import type {Section, StepLine} from './section.ts';

export type RelayAnswer = {
  client: string;
  target: string;
  /** `shown`: a PROXY header states it. `likely`: it is the only connection that fits. */
  certainty: 'shown' | 'likely';
  restsOn: RelayGround[];
  /** Where the proxy runs and, from `ss -p`, what it is. */
  node: string | null;
  program: string | null;
};

export const relayAnswer = (relay: Relay, client: string, target: string): RelayAnswer => ({
  client,
  target,
  certainty: isStated(relay) ? 'shown' : 'likely',
  restsOn: [...relay.grounds],
  node: relay.node ?? null,
  program: relay.program ?? null,
});

const GROUNDS: Readonly<Record<RelayGround, string>> = {
  'proxy-header': 'its PROXY header names this client',
  request: 'the same request',
  bytes: 'equal bytes',
  failure: 'both fail together',
  owner: "the socket's owner",
  redirect: 'the redirect',
  timing: 'nothing else fits in time',
};

function stepOf(relay: Relay, number: number): StepLine {
  const {program, node, grounds, isForFirstRequest} = relay;
  const who = `${program ?? 'a program'}${node ? ` on ${node}` : ' there'}`;
  const text = `${who} opens this for ${isForFirstRequest ? 'the first request of ' : ''}leg ${number - 1}`;
  const why = `${isStated(relay) ? 'shown' : 'likely'}: ${grounds.map(ground => GROUNDS[ground]).join(', ')}`;
  return {kind: 'relay', node: node ?? null, label: 'proxy', text, reasons: [{text: why}]};
}

const byWhom = (relay: Relay): string =>
  `${isStated(relay) ? '' : 'likely '}relayed${relay.program ? ` by ${relay.program}` : ''}`;

/** One of the legs after the first, with its times counted from the first one's start. */
export type LaterLeg = {readonly relay: Relay; readonly explanation: Explanation; readonly timeline: Timeline};

/** To the network it was answered, which its client would not say. */
const failureBehind = ({outcome, findings}: Explanation): string | undefined =>
  outcome === 'answered' && findings[0]?.code === upstreamFailed.code
    ? 'reached a proxy, and failed behind it'
    : undefined;

/** What the server at the end of the chain takes for the client's address. */
function arrivalOf({original}: Explanation, {relay, explanation: {final, outcome}}: LaterLeg): string | undefined {
  if (!wasOpen(outcome)) return undefined;
  const seen = final.src === original.src ? "the client's own address" : `the client as ${final.src}`;
  return `${formatEnd(final, 'dst')} sees ${seen}${isStated(relay) ? ', and gets a PROXY header' : ''}`;
}

/** The client's timeline, continued through each proxy. `front` is the connection that it was itself opened for. */
export function withLegs(
  connection: Explanation,
  own: Timeline,
  legs: readonly LaterLeg[],
  front?: {relay: Relay; ends: Ends},
): Timeline {
  const origin = front ? [{label: 'for', text: `${formatEnds(front.ends)}, ${byWhom(front.relay)}`}] : [];
  const course = legs.map(({relay, explanation, timeline}, index): CourseLine => {
    const said = timeline.course.find(({label}) => label === 'HTTP' || label === 'DNS')?.text;
    const to = timeline.targetName ? ` (${timeline.targetName})` : '';
    return {
      label: `leg ${index + 2}`,
      text: `${formatEnds(explanation.original)}${to}, ${byWhom(relay)}: ${failureBehind(explanation) ?? explanation.outcome}${said ? `; ${said}` : ''}`,
    };
  });
  const sections = legs.flatMap(({relay, timeline: {sections}}, index) =>
    sections.map(
      (section, at): Section =>
        at > 0 ? section : {...section, title: `leg ${index + 2}`, lines: [stepOf(relay, index + 2), ...section.lines]},
    ),
  );
  return {
    ...own,
    verdict: failureBehind(connection) ?? own.verdict,
    arrival: legs.length > 0 ? arrivalOf(connection, legs[legs.length - 1]) : own.arrival,
    course: [...origin, ...own.course, ...course],
    sections: [...own.sections, ...sections],
  };
}
