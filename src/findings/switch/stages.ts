// What the stages of OVN and the named tables of Antrea are for. Names only inform the wording.

import type {Header} from '../../dataplane/walk.ts';
import {sh} from '../advice/command.ts';

type Meaning = {readonly told: (packet: Header) => string; readonly fix: string};

const SPOOFED: Meaning = {
  told: ({src}) => `Port security does not allow this MAC, or the address ${src}, on the sender's port.`,
  fix: "Send from the port's own MAC and address. If the port should forward for others, have that address allowed on it by the program that made the port.",
};

const ANTREA_POLICY: Meaning = {
  told: () => 'A rule of an Antrea-native policy denies it.',
  fix: `${sh`antctl get networkpolicy`} in the node's antrea-agent lists the policies, and ${sh`antctl get ovsflows -N POLICY -n NAMESPACE`} the flows of each. If this traffic should pass, put an Allow rule above the one with this flow.`,
};

const MEANINGS: readonly (readonly [RegExp, Meaning])[] = [
  [/^ls_in_\w*port_sec|SpoofGuard$/, SPOOFED],
  [
    /^ls_out_\w*port_sec/,
    {
      told: ({dst}) => `Port security does not allow the address ${dst} on the receiver's port.`,
      fix: 'If the port should receive for that address, have it allowed there by the program that made the port.',
    },
  ],
  [
    /^ls_in_l2_(?:lkup|unknown)$/,
    {
      told: ({dst}) =>
        `The logical switch has no port for ${dst}, or none with the MAC that the frame is addressed to.`,
      fix: `See whether the server's port is in ${sh`ovn-nbctl show`}, and whether the sender has an old MAC for it.`,
    },
  ],
  [
    /^lr_in_ip_routing/,
    {
      told: ({dst}) => `The logical router has no route to ${dst}.`,
      fix: `${sh`ovn-nbctl lr-route-list ROUTER`} lists its routes.`,
    },
  ],
  [
    /^lr_in_policy/,
    {
      told: () => 'A policy of the logical router drops it.',
      fix: `${sh`ovn-nbctl lr-policy-list ROUTER`} lists its policies.`,
    },
  ],
  [
    /^lr_in_admission$/,
    {
      told: () => "The frame is not addressed to the logical router's MAC, or has a VLAN tag.",
      fix: "Compare the sender's neighbour entry for its gateway with the MAC of the router's port.",
    },
  ],
  [/^AntreaPolicy(?:In|E)gressRule$/, ANTREA_POLICY],
];

export const meaningOf = (stage: string | number): Meaning | undefined =>
  MEANINGS.find(([pattern]) => pattern.test(`${stage}`))?.[1];
