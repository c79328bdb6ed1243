import type {Definition} from '../definition.ts';

export const resetByPeer: Definition = {code: 'reset-by-peer'};
