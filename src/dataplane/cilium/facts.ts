// What a walk through Cilium's programs leaves behind: its steps, drops and premises.

import type {Address} from '../../base/address.ts';
import type {Place} from '../../base/problem.ts';
import type {CiliumEndpoint, Frontend, PolicyRow} from '../../model/cilium/state.ts';
import type {Feature} from '../../model/cilium/unmodelled.ts';
import type {PolicyDirection} from '../../model/network-policy.ts';

/** Where a Service is looked up: as a socket calls it, as a pod's packet comes out, or as a packet comes to the node. */
export type Balancer = 'socket' | 'pod' | 'node';

/** Why a program translated a packet. */
export type BpfNat =
  | {
      readonly role: 'service';
      readonly at: Balancer;
      readonly frontend: Frontend;
      /** Which of how many backends, counted from 1. */
      readonly turn: readonly [number, number];
      /** The backend's node answers the client itself. */
      readonly direct?: boolean;
    }
  /** `hairpin`: a pod is its own backend. `node-port`: the backend is on another node, whose answer must come back here. */
  | {readonly role: 'hairpin' | 'node-port' | 'masquerade'};

/** The identity of a packet's other end. `node`: the node itself sent or forwarded the packet. */
export type Peer = {
  readonly identity: number;
  readonly from: 'vni' | 'ipcache' | 'endpoint' | 'node';
  readonly place?: Place;
};

/** One lookup in an endpoint's policy map, whose dump begins at `map`. Without a `row`, nothing matched. */
export type PolicyLookup = {
  readonly direction: PolicyDirection;
  readonly endpoint: CiliumEndpoint;
  readonly peer: Peer;
  readonly map: Place;
  readonly row?: PolicyRow;
};

export type CiliumStep =
  /** The policy let the packet pass; if `audited`, only because it is not enforced. */
  | ({readonly kind: 'policy'; readonly audited?: boolean} & PolicyLookup)
  /** A program sends it on, past the node's stack. Into a pod by `redirect_peer`, no capture on the `device` sees it. */
  | {
      readonly kind: 'redirect';
      readonly to: 'pod' | 'peer' | 'tunnel' | 'network' | 'host';
      readonly device?: string;
      /** For a tunnel: the sender's identity, as the VNI carries it. */
      readonly identity?: number;
      readonly place?: Place;
    };

export type CiliumCauses = {
  'cilium-policy': PolicyLookup;
  /** A frontend with port 0 stands for all the ports that its address does not serve. */
  'cilium-no-backend': {frontend: Frontend; at: Balancer};
  /** Cilium's drop reasons 132, 151, 174 and 177. */
  'cilium-drop': {
    reason: 'Invalid source ip' | 'Stale or unroutable IP' | 'Is a ClusterIP' | 'Denied by LB src range check';
  };
};

/** What `status` or `config` would show to be on or off. */
export type Switch =
  'tunnel' | 'bpf-host-routing' | 'bpf-masquerade' | 'node-port' | 'socket-lb' | 'pod-socket-lb' | 'direct-return';

export type CiliumPremises = {
  /** The map is not shown, or only in `part`. It is taken to change nothing. */
  'cilium-map': {
    map: 'lb' | 'ipcache' | 'endpoint' | 'policy' | 'identity' | 'source-range';
    endpoint?: number;
    part?: boolean;
  };
  /** `service list` stands in for the map. */
  'cilium-intent': object;
  'cilium-mode': {setting: Switch};
  /** A pod's packet to a Service has escaped socket load balancing, and is translated all the same. */
  'cilium-packet-lb': object;
  /** ip-masq-agent spares the destination. */
  'cilium-spared': {address: Address};
  /** No capture shows the VNI. The other node has sent the packet itself, and not passed on an outside client's. */
  'cilium-vni': {address: Address};
  /** The packet is from the middle of a connection that the other end opened, so that no policy applies. */
  'cilium-reply': {endpoint: number};
  'cilium-unmodelled': {feature: Feature | 'authentication' | 'dsr-ipip' | 'ipv6-hairpin'; place: Place};
};
