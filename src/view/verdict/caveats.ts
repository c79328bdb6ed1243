import {COMMAND} from '../../base/command-name.ts';
import {groupBy} from '../../base/maps.ts';
import {counted} from '../../base/words.ts';
import {pointLabel} from '../../capture/points.ts';
import type {Evidence} from '../../input/evidence.ts';
import {unseenByCaptures} from '../cilium/caveats.ts';
import type {Report} from '../report.ts';
import {bridgeSentences} from '../switch-words.ts';
import {clockSentence, isReference, stepSentences} from '../times.ts';

export type Caveat = readonly [label: 'clocks' | 'placed' | 'capture' | 'empty' | 'unseen' | 'missing', text: string];

export const UNSEEN_AT_CLIENT = `What fails inside the client reaches no capture: its own firewall, routes or ARP, or a lack of free ports. \`${COMMAND} trace PATH --from CLIENT --to SERVER:PORT\` tests its rules and routes`;

const NOTHING_CAPTURED =
  'no packet was captured. Capture again with `tcpdump -i any`, and filter by the client or not at all: NAT and tunnels change the address and port that it calls';

/** One for each node and reason, however many files that covers. */
function placementSentences(placements: Evidence['placements']): string[] {
  return [...groupBy(placements, ({node, reason}) => `${node} ${reason}`).values()].map(group => {
    const [{node, reason}] = group;
    const files = [...new Set(group.map(({file}) => file))];
    if (group.length === 1) return `${files[0]} on ${pointLabel(group[0])}: ${reason}`;
    const interfaces = [...new Set(group.flatMap(placement => placement.interface ?? []))];
    const others = files.length > 1 ? ` and ${counted(files.length - 1, 'other file')}` : '';
    return `${files[0]}${others} on ${node}${interfaces.length > 0 ? ` (${interfaces.join(', ')})` : ''}: ${reason}`;
  });
}

/** What the answer rests on, and what the input lacks. */
export function* caveatsOf({traffic, missing, evidence}: Report): Generator<Caveat> {
  const {paths} = evidence;
  const {points, clocks} = traffic;
  const estimated = clocks.all.filter(clock => !isReference(clock));
  const references = clocks.all.filter(isReference).map(clock => clock.reference);
  const sentences = [...estimated.map(clockSentence), ...clocks.all.flatMap(stepSentences)];
  if (estimated.length > 0) sentences.push('~ marks times that rest on this');
  if (references.length > 1)
    sentences.push(
      `${references.slice(0, -1).join(', ')} and ${references.at(-1)} saw no packet in common, so their times cannot be compared, and their captures may not overlap`,
    );
  if (sentences.length > 0) yield ['clocks', sentences.join('; ')];
  for (const sentence of placementSentences(evidence.placements)) yield ['placed', paths.within(sentence)];
  for (const sentence of bridgeSentences(evidence.cluster)) yield ['placed', sentence];
  for (const {file, facts} of evidence.captures.map(({capture}) => capture)) {
    const dropped = facts.droppedByKernel && counted(facts.droppedByKernel, 'packet');
    if (dropped)
      yield ['capture', `${paths.file(file)} missed ${dropped}, so nothing is called lost for being absent from it`];
    if (facts.filter && !facts.filterKeeps)
      yield [
        'capture',
        `${paths.file(file)} was filtered by "${facts.filter}", which may hide packets after NAT or in a tunnel`,
      ];
  }
  const frames = points.reduce((sum, point) => sum + traffic.framesAt(point), 0);
  if (frames === 0) yield ['empty', NOTHING_CAPTURED];
  else if (traffic.summaries.length === 0) yield ['empty', `no connection was captured. ${UNSEEN_AT_CLIENT}`];
  for (const sentence of unseenByCaptures(traffic)) yield ['unseen', paths.within(sentence)];
  for (const [commands, group] of groupBy(missing, ({commands}) => commands.join('`, `')))
    yield ['missing', `the output of \`${commands}\` on ${group.map(({node}) => node).join(', ')} would tell more`];
}
