import type {Definition} from '../definition.ts';

export const dnsSearchPath: Definition = {code: 'dns-search-path'};
