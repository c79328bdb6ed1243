import type {Encryption} from '../../analysis/cipher/encryptions.ts';
import type {Failure} from '../../analysis/explain/connection.ts';
import {type Address, familyOf} from '../../base/address.ts';
import {Proto} from '../../base/protocols.ts';
import {pointLabel} from '../../capture/points.ts';
import type {Watch} from '../../correlate/coverage.ts';
import type {NatStep} from '../../dataplane/walk.ts';
import type {Cipher} from '../../model/ciphers.ts';
import type {NodeState} from '../../model/node.ts';
import {packetName, pointName} from '../claims.ts';
import type {Claim} from '../definition.ts';
import {iptablesOf, on, sh} from './command.ts';

export const SHOW_WIREGUARD = sh`wg show`;
export const SHOW_POLICIES = sh`ip xfrm policy`;
export const SHOW_STATES = sh`ip xfrm state list nokeys`;

export const cipherName = (cipher: Cipher, protocol: number): string =>
  cipher === 'wireguard' ? 'WireGuard' : protocol === Proto.Udp ? 'IPsec (ESP in UDP)' : 'IPsec';

/** `wg set` needs the peer's key, which hopline does not print, and replaces the whole list. */
export const allowAddress = (node: string, device: string, range: Address, peer: string): string =>
  `If this traffic should pass, add ${range}${range.includes('/') ? '' : ', or the range that it belongs to,'} to the AllowedIPs of ${peer} on ${node}, in whatever configures ${device}. Keep the ranges that are there: \`wg set\` replaces the list, and takes a range away from any other peer that has it.`;

/** How to keep a source NAT from what a policy has taken. */
export function exemptFromNat(node: NodeState, {via, before}: NatStep): string {
  const [{rule, table: name}] = via;
  const table = node.rules.tables.find(({baseChains}) => baseChains.some(({rules}) => rules.includes(rule)));
  const effect = 'Whatever a policy takes then keeps its source address.';
  if (!table || table.backend === 'nftables' || name !== 'nat')
    return `Put \`rt ipsec exists accept\` ahead of that rule, in whatever loads it. ${effect}`;
  const command = sh`${iptablesOf(table.backend, familyOf(before.dst))} -t nat -I POSTROUTING -m policy --dir out --pol ipsec -j ACCEPT`;
  return `Exempt IPsec's traffic from NAT. ${on(node.name, command)} ${effect} To keep it, add it to whatever loads these rules.`;
}

function carrierOf({cipher, outer: {src, dst, dport}}: Encryption): string {
  const protocol = dport ? `UDP port ${dport}` : cipher === 'esp' ? 'ESP (IP protocol 50)' : "WireGuard's UDP port";
  return `${protocol}${src && ` from ${src}`}${dst && ` to ${dst}`}`;
}

export const admitCarrier = (encryption: Encryption): string =>
  `It travels encrypted, so see that every firewall and security group on the way passes ${carrierOf(encryption)}.`;

/** For a packet that went into a cipher on one node, and is not seen on the next. */
export function lostWhileEncrypted(failure: Failure, encryption: Encryption, absent: Watch): Claim {
  const {cipher, outer, frames, awaitsHandshake} = encryption;
  const [name, last, seen] = [cipherName(cipher, outer.protocol), frames.at(-1), `the ${packetName(failure)}`];
  const subject = awaitsHandshake ? `${name}'s handshake, which ${seen} waits for,` : `Encrypted by ${name}, ${seen}`;
  const isInside = last?.point.node === absent.node;
  const way = last
    ? `${isInside ? 'reached' : 'left'} ${pointLabel(last.point)}`
    : `was last seen at ${pointName(failure.last)}`;
  return {
    node: isInside ? absent.node : null,
    tells: 'place',
    message: `${subject} ${way} and ${isInside ? 'is not seen decrypted at' : 'did not reach'} ${pointLabel(absent)}.`,
    restsOn: [
      {absence: absent},
      !last && {unless: `No encrypted frame that leaves ${failure.last.point.node} is paired with it.`},
    ],
    fix: isInside
      ? `See that the firewall of ${absent.node} admits ${carrierOf(encryption)}, and that the tunnel there admits the source ${failure.last.src}.`
      : admitCarrier(encryption),
  };
}
