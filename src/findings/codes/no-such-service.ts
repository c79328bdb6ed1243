import type {Definition} from '../definition.ts';

export const noSuchService: Definition = {code: 'no-such-service'};
