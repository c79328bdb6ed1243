import type {Connection} from '../../analysis/explain/connection.ts';
import type {CourseLine} from '../report.ts';

export type MessagesAnswer = object;

export const messagesAnswer = (_: Connection): MessagesAnswer => ({});

export const messagesLines = (_: Connection): CourseLine[] => [];
