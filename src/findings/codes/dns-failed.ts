import type {Definition} from '../definition.ts';

export const dnsFailed: Definition = {code: 'dns-failed'};
