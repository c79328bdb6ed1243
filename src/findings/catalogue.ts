import {asymmetricRoute} from './codes/asymmetric-route.ts';
import {backlogFull} from './codes/backlog-full.ts';
import {badChecksum} from './codes/bad-checksum.ts';
import {bondStandby} from './codes/bond-standby.ts';
import {bridgeNetfilterOff} from './codes/bridge-netfilter-off.ts';
import {bridgePort} from './codes/bridge-port.ts';
import {chainLoop} from './codes/chain-loop.ts';
import {ciliumDrop} from './codes/cilium-drop.ts';
import {conntrackExpired} from './codes/conntrack-expired.ts';
import {conntrackFull} from './codes/conntrack-full.ts';
import {dnsFailed} from './codes/dns-failed.ts';
import {dnsSearchPath} from './codes/dns-search-path.ts';
import {dnsTwinLost} from './codes/dns-twin-lost.ts';
import {drift} from './codes/drift.ts';
import {duplicateAddress} from './codes/duplicate-address.ts';
import {firewallBypassed} from './codes/firewall-bypassed.ts';
import {forwardingOff} from './codes/forwarding-off.ts';
import {fragmentationNeeded} from './codes/fragmentation-needed.ts';
import {hairpinOff} from './codes/hairpin-off.ts';
import {httpError} from './codes/http-error.ts';
import {invalidReset} from './codes/invalid-reset.ts';
import {ipsecBypassed} from './codes/ipsec-bypassed.ts';
import {ipsecPolicy} from './codes/ipsec-policy.ts';
import {ipvsIdleTimeout} from './codes/ipvs-idle-timeout.ts';
import {ipvsPortReuse} from './codes/ipvs-port-reuse.ts';
import {linkDown} from './codes/link-down.ts';
import {lostBetweenNodes} from './codes/lost-between-nodes.ts';
import {lostInNode} from './codes/lost-in-node.ts';
import {martian} from './codes/martian.ts';
import {masqueradeMoved} from './codes/masquerade-moved.ts';
import {missingRoute} from './codes/missing-route.ts';
import {mtuBlackHole} from './codes/mtu-black-hole.ts';
import {mtuTooLarge} from './codes/mtu-too-large.ts';
import {noEndpoints} from './codes/no-endpoints.ts';
import {noMasquerade} from './codes/no-masquerade.ts';
import {noNeighbour} from './codes/no-neighbour.ts';
import {noSuchService} from './codes/no-such-service.ts';
import {noTunnelPeer} from './codes/no-tunnel-peer.ts';
import {notTranslated} from './codes/not-translated.ts';
import {packetLoss} from './codes/packet-loss.ts';
import {podRangeOverlap} from './codes/pod-range-overlap.ts';
import {policyDrop} from './codes/policy-drop.ts';
import {portClosed} from './codes/port-closed.ts';
import {portMoved} from './codes/port-moved.ts';
import {queueing} from './codes/queueing.ts';
import {replyNotTranslated} from './codes/reply-not-translated.ts';
import {resetByPeer} from './codes/reset-by-peer.ts';
import {resetInPath} from './codes/reset-in-path.ts';
import {routingLoop} from './codes/routing-loop.ts';
import {rpFilter} from './codes/rp-filter.ts';
import {ruleDrop} from './codes/rule-drop.ts';
import {rulesDisagree} from './codes/rules-disagree.ts';
import {shadowedDnat} from './codes/shadowed-dnat.ts';
import {slow} from './codes/slow.ts';
import {slowServer} from './codes/slow-server.ts';
import {snatExhausted} from './codes/snat-exhausted.ts';
import {snatPortRefused} from './codes/snat-port-refused.ts';
import {staleConntrack} from './codes/stale-conntrack.ts';
import {switchedOff} from './codes/switched-off.ts';
import {synLost} from './codes/syn-lost.ts';
import {timeWaitClash} from './codes/time-wait-clash.ts';
import {tooBig} from './codes/too-big.ts';
import {tproxyForwarded} from './codes/tproxy-forwarded.ts';
import {ttlExceeded} from './codes/ttl-exceeded.ts';
import {tunnelMasqueraded} from './codes/tunnel-masqueraded.ts';
import {twoBackends} from './codes/two-backends.ts';
import {unanswered} from './codes/unanswered.ts';
import {unenforcedSourceRanges} from './codes/unenforced-source-ranges.ts';
import {unwantedMasquerade} from './codes/unwanted-masquerade.ts';
import {upstreamFailed} from './codes/upstream-failed.ts';
import {vipMissing} from './codes/vip-missing.ts';
import {wireGuardAllowedIps} from './codes/wireguard-allowed-ips.ts';
import {wireGuardHandshake} from './codes/wireguard-handshake.ts';
import {wrongMac} from './codes/wrong-mac.ts';
import {wrongNodeName} from './codes/wrong-node-name.ts';
import {wrongSource} from './codes/wrong-source.ts';
import {wrongTunnelEndpoint} from './codes/wrong-tunnel-endpoint.ts';
import {wrongVlan} from './codes/wrong-vlan.ts';
import {zeroWindow} from './codes/zero-window.ts';
import type {Definition} from './definition.ts';

/** Every finding. The order decides nothing but that of `check`'s list, where what breaks most comes first. */
export const CATALOGUE: readonly Definition[] = [
  ...[forwardingOff, wrongMac, conntrackFull, bridgeNetfilterOff, mtuTooLarge],
  ...[twoBackends, unenforcedSourceRanges, shadowedDnat, drift, firewallBypassed],
  ...[asymmetricRoute, badChecksum, bridgePort, chainLoop, dnsTwinLost, fragmentationNeeded],
  ...[hairpinOff, invalidReset, ipvsIdleTimeout, ipvsPortReuse, linkDown, lostBetweenNodes],
  ...[lostInNode, martian, masqueradeMoved, missingRoute, mtuBlackHole, noEndpoints],
  ...[noMasquerade, noNeighbour, noTunnelPeer, notTranslated, podRangeOverlap, portClosed],
  ...[portMoved, replyNotTranslated, routingLoop, rpFilter, ruleDrop, rulesDisagree],
  ...[slow, snatPortRefused, staleConntrack, switchedOff, synLost, timeWaitClash],
  ...[tooBig, tproxyForwarded, ttlExceeded, tunnelMasqueraded, unanswered, unwantedMasquerade],
  ...[wrongNodeName, wrongSource, wrongTunnelEndpoint, wrongVlan, bondStandby, vipMissing],
  ...[wireGuardAllowedIps, wireGuardHandshake, ipsecPolicy, ipsecBypassed],
  ...[packetLoss, resetByPeer, resetInPath, conntrackExpired, slowServer, zeroWindow],
  ...[upstreamFailed, policyDrop, ciliumDrop, backlogFull, snatExhausted],
  ...[queueing, httpError, dnsFailed, dnsSearchPath, duplicateAddress, noSuchService],
];
