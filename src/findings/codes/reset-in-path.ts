import type {Definition} from '../definition.ts';

export const resetInPath: Definition = {code: 'reset-in-path'};
