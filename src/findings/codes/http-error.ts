import type {Definition} from '../definition.ts';

export const httpError: Definition = {code: 'http-error'};
