import type {Connection} from '../../analysis/explain/connection.ts';
import type {CourseLine} from '../report.ts';

export type TimeAnswer = object;

export const timeAnswer = (_: Connection): TimeAnswer => ({});

export const timeLines = (_: Connection): CourseLine[] => [];
