import type {Definition} from '../definition.ts';

export const conntrackExpired: Definition = {code: 'conntrack-expired'};
