import {handshakeNear} from '../../analysis/cipher/pairing.ts';
import {formatEnd} from '../../base/address.ts';
import {pointLabel} from '../../capture/points.ts';
import {dropOf} from '../../dataplane/steps.ts';
import {SHOW_WIREGUARD} from '../advice/ciphers.ts';
import {packetName} from '../claims.ts';
import type {Definition} from '../definition.ts';

const COMPARE = `Compare ${SHOW_WIREGUARD} on both ends: each must have the other's public key, and both the same preshared key.`;

/** Two peers do not get a session, and no rule is known to be in the way. */
export const wireGuardHandshake: Definition = {
  code: 'wireguard-handshake',
  supersedes: ['wireguard-allowed-ips', 'unanswered'],

  drops: {
    'wireguard-peer': {
      clause: ({device, lacks, packet}) =>
        ({
          endpoint: `${device} has no endpoint for the peer of ${packet.dst}, which has never called`,
          port: `no WireGuard device listens on port ${packet.dport}`,
          peer: `${device} has no peer with the public key of ${packet.src}`,
          key: `${packet.src} has another public key for it than that of ${device}`,
        })[lacks],
      fix: ({drop: {lacks}}) =>
        ({
          endpoint: 'Give that peer an Endpoint here or, if it is behind NAT, a PersistentKeepalive at its own end.',
          port: "Make the sender's Endpoint and this device's ListenPort agree.",
          peer: COMPARE,
          key: COMPARE,
        })[lacks],
    },
  },

  ofFailure(failure, {traffic}) {
    const {fate} = failure;
    const {encryption} = fate;
    const drop = fate.kind === 'dropped' ? dropOf(fate.visit.walk) : undefined;
    if (!encryption?.awaitsHandshake || drop?.outer) return undefined;
    const [sent, last] = [encryption.frames[0], encryption.frames[encryption.frames.length - 1]];
    const arrived = last.point.node !== sent.point.node;
    if (!arrived && fate.kind === 'lost' && fate.isSealed) return undefined;
    const answerAt = (frame: typeof sent, direction: 'in' | 'out', peer: string) =>
      handshakeNear(traffic, {node: frame.point.node, cipher: 'wireguard', direction, peer}, frame.time, 'response')[0];
    const answer = answerAt(sent, 'in', sent.dst) ?? (arrived ? answerAt(last, 'out', last.src) : undefined);
    const way = arrived ? `reaches ${pointLabel(last.point)}` : `leaves ${pointLabel(sent.point)}`;
    const result = answer
      ? `The response is last seen at ${pointLabel(answer.point)}, and no data follows.`
      : 'No response is seen.';
    const firewalls = `See that UDP passes both ways between ${formatEnd(sent, 'src')} and ${formatEnd(sent, 'dst')}.`;
    return {
      node: arrived && !answer ? last.point.node : null,
      message: `WireGuard on ${sent.point.node} holds the ${packetName(failure)} until it has a session with ${formatEnd(sent, 'dst')}. Its handshake ${way}. ${result}`,
      restsOn: [{unless: 'A firewall and a wrong key are both silent.'}],
      fix: `${firewalls} ${COMPARE}`,
      evidence: [encryption.sender?.place],
    };
  },
};
