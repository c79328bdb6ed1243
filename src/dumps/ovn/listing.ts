import {type Endpoint, parseEndpoint} from '../../base/address.ts';
import type {Ovn} from '../../model/ovn/rows.ts';
import type {LineReader} from '../dialect.ts';
import type {Framing} from '../paste/framing.ts';

/** One way in which ovn-nbctl or ovn-sbctl prints rows. They belong to no node. */
export type OvnListing = Framing & {readonly name: string; readonly open: (rows: Ovn) => LineReader};

export const UUID = String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;

export const ovnCommand = (verb: string): RegExp => new RegExp(String.raw`^ovn-[ns]bctl (?:-\S+ )*(?:${verb})(?: |$)`);

/** Undefined if one of them is damaged. */
export function parseBackends(text = ''): Endpoint[] | undefined {
  const backends = text === '' ? [] : text.split(',').map(each => parseEndpoint(each.trim()));
  return backends.every(each => each !== undefined) ? backends : undefined;
}
