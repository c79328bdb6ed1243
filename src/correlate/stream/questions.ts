// Follows echo requests and DNS queries until they are answered or asked again.

import {Proto} from '../../base/protocols.ts';
import type {KeptPackets} from '../connections/kept.ts';
import {Sending, type Settled} from '../connections/settled.ts';
import type {Sender} from '../connections/summary.ts';
import {NONE} from '../join/ring.ts';
import {countLost, deliveryOf, type Question, tallyFor} from './delivery.ts';
import {charge} from './ledger.ts';

const MOST_OPEN = 256;

export function followQuestion(client: Sender, packet: Settled): void {
  const {kept, seq: id, time, way, sightings, entry} = packet;
  client.questions ??= [];
  const {questions} = client;
  // An echo's number comes round again, and is never repeated for want of an answer.
  const earlier = packet.protocol === Proto.Udp ? indexOf(questions, id) : -1;
  if (earlier >= 0) {
    packet.sending = Sending.Resent;
    deliveryOf(client).resent++;
    giveUp(client, kept, questions.splice(earlier, 1)[0], time);
  } else if (questions.length === MOST_OPEN) giveUp(client, kept, questions.shift() as Question);
  questions.push({
    packet: way === client.firstWay ? NONE : packet.keep(),
    id,
    time,
    way,
    sightings,
    isPassedOver: false,
    entry,
  });
  if (entry) entry.isOpen = true;
}

function indexOf(questions: readonly Question[], id: number): number {
  let index = questions.length - 1;
  while (index >= 0 && questions[index].id !== id) index--;
  return index;
}

function giveUp(client: Sender, kept: KeptPackets, question: Question, askedAgain?: number): void {
  const tally = tallyFor(client, kept, question);
  const example = question.packet === NONE ? client.first : question.packet;
  if (askedAgain === undefined && !question.isPassedOver) tally.trailing++;
  else countLost(tally, kept, example, 1, (askedAgain ?? question.time) - question.time || 0);
  if (question.entry && (askedAgain !== undefined || question.isPassedOver)) charge(question.entry, tally);
  if (tally.packet === NONE) tally.packet = kept.copy(kept, example);
  kept.release(question.packet);
}

export function followAnswer(client: Sender, packet: Settled): void {
  const {questions} = client;
  const index = questions ? indexOf(questions, packet.seq) : -1;
  if (!questions || index < 0) return;
  const [answered] = questions.splice(index, 1);
  if (answered.entry) answered.entry.isOpen = false;
  for (let earlier = 0; earlier < index; earlier++) questions[earlier].isPassedOver = true;
  for (const tally of client.delivery?.tallies ?? []) {
    tally.lost += tally.trailing;
    tally.trailing = 0;
  }
  if (answered.sightings < client.mostSightings) {
    const tally = tallyFor(client, packet.kept, answered);
    tally.arrived++;
    if (tally.packet === NONE)
      tally.packet = packet.kept.copy(packet.kept, answered.packet === NONE ? client.first : answered.packet);
  }
  packet.kept.release(answered.packet);
  if (questions.length === 0) client.questions = null;
}
