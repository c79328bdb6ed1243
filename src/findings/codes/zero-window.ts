import type {Definition} from '../definition.ts';

export const zeroWindow: Definition = {code: 'zero-window'};
