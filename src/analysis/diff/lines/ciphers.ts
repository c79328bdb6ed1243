// WireGuard's devices and peers, and IPsec's policies and states. Keys and SPIs, which change by themselves, are no part of a line.

import {formatEndpoint, formatPrefix} from '../../../base/address.ts';
import type {Walk} from '../../../dataplane/walk.ts';
import {holdsAddress, type WireGuardDevice, type XfrmPolicy, type XfrmState} from '../../../model/ciphers.ts';
import type {NodeState} from '../../../model/node.ts';
import {both} from '../both.ts';
import {need} from '../needs.ts';
import {joined, type Line, type LineSource, unmatched} from './line.ts';

const usesCipher = ({steps, ending}: Walk): boolean =>
  steps.some(({kind}) => kind === 'encrypt' || kind === 'decrypt') ||
  (ending.kind === 'dropped' && /^(?:ipsec|wireguard)-/.test(ending.cause));

const told = (line: Omit<Line, 'key'> & {text: string}): Line => ({...line, key: line.text});

function deviceLines({name, port, fwmark, peers, place}: WireGuardDevice): Line[] {
  const list = `wireguard ${name}`;
  const text = `${name} listens on port ${port ?? 'unknown'}${fwmark ? `, fwmark 0x${fwmark.toString(16)}` : ''}`;
  return [
    told({place, list, text, bearsOn: usesCipher}),
    ...peers.flatMap(({endpoint, allowed}) =>
      allowed.map(({prefix, place}) =>
        told({
          place,
          list,
          text: `${name} allows ${formatPrefix(prefix)}${endpoint ? ` for the peer at ${formatEndpoint(endpoint.address, endpoint.port)}` : ''}`,
          aim: dice => need(dice.pick(['daddr', 'saddr'] as const), prefix),
          bearsOn: ({header: {src, dst}}) => [src, dst].some(address => address && holdsAddress(prefix, address)),
        }),
      ),
    ),
  ];
}

function policyLine(policy: XfrmPolicy): Line {
  const {src, dst, protocol, sport, dport, direction, priority, blocks, mark, interfaceId, templates, place} = policy;
  const action = blocks
    ? 'block'
    : templates.map(({mode, dst}) => `${mode}${dst && ` to ${dst}`}`).join(', ') || 'in clear';
  const text = `IPsec policy ${direction} ${formatPrefix(src)} → ${formatPrefix(dst)}: ${action}`;
  return {
    place,
    list: 'xfrm policies',
    text,
    key: `${text} ${JSON.stringify([protocol, sport, dport, priority, mark, interfaceId])}`,
    aim: () => [...need('daddr', dst), ...need('saddr', src), ...need('protocol', protocol), ...need('dport', dport)],
    bearsOn: ({header}) => holdsAddress(dst, header.dst),
  };
}

const stateLine = ({src, dst, mode, ports, place}: XfrmState): Line =>
  told({
    place,
    list: 'xfrm states',
    text: `IPsec state ${src} → ${dst}: ${mode}${ports ? ' in UDP' : ''}`,
    bearsOn: usesCipher,
  });

/** Each gives undefined where no dump tells. */
const LISTS: readonly ((node: NodeState) => Line[] | undefined)[] = [
  ({wireguard}) => wireguard?.flatMap(deviceLines),
  ({xfrmPolicies}) => xfrmPolicies?.all.filter(({direction}) => direction !== 'socket').map(policyLine),
  ({xfrmStates}) => xfrmStates?.all.map(stateLine),
];

export const cipherLines: LineSource = {
  changes: (pair, reword) =>
    joined(
      LISTS.map(linesOf =>
        unmatched(
          both(when => linesOf(pair[when]) ?? []),
          ({key}) => key,
          reword,
        ),
      ),
    ),
  isOn: ({wireguard, xfrmPolicies}) => !!wireguard || !!xfrmPolicies?.all.length,
  anyAim(node, dice) {
    const aims = LISTS.flatMap(linesOf => linesOf(node) ?? []).flatMap(({aim}) => aim ?? []);
    return aims.length > 0 ? dice.pick(aims)(dice) : [];
  },
};
