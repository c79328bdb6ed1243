// How a connection went after its first packets, as figures and as lines.

import type {Connection} from '../../analysis/explain/connection.ts';
import type {CourseLine} from '../report.ts';
import {type EndingAnswer, endingAnswer, endingLines} from './ending.ts';
import {type LossAnswer, lossAnswer, lossLines} from './loss.ts';
import {type MessagesAnswer, messagesAnswer, messagesLines} from './messages.ts';
import {type TimeAnswer, timeAnswer, timeLines} from './time.ts';

export type Course = EndingAnswer & TimeAnswer & LossAnswer & MessagesAnswer;

export const courseAnswer = (connection: Connection): Course =>
  Object.assign(endingAnswer(connection), timeAnswer(connection), lossAnswer(connection), messagesAnswer(connection));

export const courseLines = (connection: Connection): CourseLine[] =>
  [messagesLines, timeLines, lossLines, endingLines].flatMap(linesOf => linesOf(connection));
