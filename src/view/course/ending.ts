import type {Connection} from '../../analysis/explain/connection.ts';
import type {CourseLine} from '../report.ts';

export type EndingAnswer = object;

export const endingAnswer = (_: Connection): EndingAnswer => ({});

export const endingLines = (_: Connection): CourseLine[] => [];
