import {type Address, inRange, type Prefix, parsePrefix} from './address.ts';

/** RFC 1918, 6598 and 4193: where clusters take their pod and Service ranges from, and the Internet routes nothing to. */
const PRIVATE = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'].map(
  text => parsePrefix(text) as Prefix,
);

export const isPrivate = (address: Address): boolean => PRIVATE.some(range => inRange(range, address));
