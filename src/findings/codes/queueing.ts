import type {Definition} from '../definition.ts';

export const queueing: Definition = {code: 'queueing'};
