import {type Address, type Prefix, parseAddress, parsePrefix} from '../../base/address.ts';
import {Proto, protocolNumber} from '../../base/protocols.ts';
import {type Json, textOf, textsOf} from '../json.ts';

function parseEach<T>(parse: (text: string) => T | undefined, values: unknown): T[] {
  return textsOf(Array.isArray(values) ? values : [values])
    .map(text => parse(text.trim()))
    .filter(each => each !== undefined);
}

export const addressesOf = (values: unknown): Address[] => parseEach(parseAddress, values);
export const prefixesOf = (values: unknown): Prefix[] => parseEach(parsePrefix, values);
export const protocolOf = (port: Json): number => protocolNumber(textOf(port.protocol) ?? '') ?? Proto.Tcp;
