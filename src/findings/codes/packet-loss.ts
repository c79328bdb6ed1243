import type {Definition} from '../definition.ts';

export const packetLoss: Definition = {code: 'packet-loss'};
