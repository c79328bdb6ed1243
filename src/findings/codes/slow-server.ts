import type {Definition} from '../definition.ts';

export const slowServer: Definition = {code: 'slow-server'};
