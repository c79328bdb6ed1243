import type {Connection} from '../../analysis/explain/connection.ts';
import type {CourseLine} from '../report.ts';

export type LossAnswer = object;

export const lossAnswer = (_: Connection): LossAnswer => ({});

export const lossLines = (_: Connection): CourseLine[] => [];
