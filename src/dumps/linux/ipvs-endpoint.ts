import {type Address, parseAddress} from '../../base/address.ts';
import {portNumber} from '../../base/port-names.ts';
import type {ResolveHost} from '../hosts.ts';

export type IpvsEndpoint = {readonly address: Address; readonly port: number; readonly named: boolean};

/** Reads `HOST:PORT` as ipvsadm prints it, with or without -n. A string says why it cannot be used. */
export function parseIpvsEndpoint(text: string, resolveHost: ResolveHost): IpvsEndpoint | string {
  const colon = text.lastIndexOf(':');
  const host = text.slice(0, colon).replace(/^\[|]$/g, '');
  const portText = text.slice(colon + 1);
  const port = /^\d{1,5}$/.test(portText) ? Number(portText) : portText === 'any' ? 0 : portNumber(portText);
  if (colon < 1 || port === undefined) return `"${text}" is cut short or has an unknown port name; run ipvsadm with -n`;
  const address = parseAddress(host) ?? resolveHost(host);
  return {address: address ?? host, port, named: address === undefined};
}

/** Writes the hexadecimal addresses and ports of /proc/net/ip_vs and ip_vs_conn as ipvsadm -n does. */
export function fromHex(address: string, port: string): string {
  const host = address.includes(':') ? `[${address.replace(/^\[|]$/g, '')}]` : Buffer.from(address, 'hex').join('.');
  return `${host}:${Number.parseInt(port, 16)}`;
}
