import type {Definition} from '../definition.ts';

export const duplicateAddress: Definition = {code: 'duplicate-address'};
