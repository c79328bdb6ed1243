// What a walk through Open vSwitch leaves behind: its steps, its drops and its premises.

import type {Address} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {TableId} from '../../model/openflow/flow.ts';
import type {BridgeClue} from '../../model/ovs.ts';
import type {Connection} from './openflow/connections.ts';
import type {ControllerReply, DropReason, FlowEvent, Lookup} from './openflow/passage.ts';

export type SwitchStep =
  /** One search of a table, or one bucket. Those with a `role` are the few that matter to people. */
  | {readonly kind: 'lookup'; readonly lookup: Lookup; readonly depth: number; readonly role?: 'nat' | 'verdict'}
  /** The packet enters or leaves a bridge. Unlike a tap, this may be by a patch or tunnel port. */
  | {readonly kind: 'port'; readonly bridge: string; readonly port: string; readonly direction: 'in' | 'out'}
  /** `state` has bits of CT_STATES, and `committed` is the entry as it stands afterwards. */
  | {readonly kind: 'track'; readonly zone?: number; readonly state: number; readonly committed?: Connection};

export type SwitchCauses = {
  flow: {
    bridge: string;
    /** `controller`: it went to the controller and nowhere else. If that forges an answer, the drop has an `answer`. */
    reason: DropReason | 'controller';
    reply?: ControllerReply;
    /** The lookup that sealed its fate, which is the first evidence, and the one at which it ended. They may be one. */
    verdict: Lookup;
    last: Lookup;
  };
};

export type SwitchPremises = {
  /** What the dumps lack to follow the packet from there on. */
  'switch-lacks': {
    lack: 'flows' | 'ports' | 'port' | 'peer' | 'tunnel' | 'tunnel-header' | 'groups' | 'entries' | 'way-in' | 'frame';
    bridge?: string;
    port?: string;
    /** With `frame`: the neighbour whose MAC it is. */
    address?: Address;
  };
  /** The dump shows only some flows, or seems to be cut off short of this table. */
  'some-flows': {bridge: string; place: Place; table?: TableId};
  'bridge-of-flows': {bridge: string; place: Place; clue: BridgeClue};
  /** A flow tests what is not modelled, or what nothing shows of the packet. */
  'flow-matches': {place: Place; text: string};
  'flow-doubt': {
    place?: Place;
    doubt: Exclude<FlowEvent<'doubt'>['about'], 'group' | 'port' | 'pause'>;
    text: string;
    rival?: Place;
  };
  /** No capture shows the frame, so its MAC is that of the gateway which such a subnet usually has. */
  'usual-gateway': {address: Address};
  /** The switch sends copies by several ports, and only the one by this port is followed. */
  'one-copy': {bridge: string; port: string};
  /** The packet is given to the controller. If that `resolves`, it asks for the next hop's MAC and sends the packet on. */
  'left-to-controller': {place?: Place; resolves: boolean};
  /** A userspace datapath keeps tunnel packets from the host's rules, which the walk takes them through. */
  'userspace-tunnel': {bridge: string};
  /** The flows turn the packet into its own answer, as those of a router's port do for a ping. */
  'flows-answer': {place?: Place};
};
