// WireGuard and IPsec.
import {edited, MENDED, traced} from '../../ciphers/cases.js';
import {beside, varied} from '../twins.js';

const findingsOf = async (name, edits) => (await traced(edited(name, edits))).findings;

export const ROWS = {
  'wireguard-allowed-ips': beside('shown fault on node2', 'test/fixtures/hosts/wireguard.allowed-ips', 41812, 39484),

  'wireguard-handshake': varied('likely fault on node2', [':51821', ':51820'], port =>
    findingsOf('wireguard.allowed-ips', {...MENDED, 'node1/wg-show': text => text.replace(':51820', port)}),
  ),

  'ipsec-policy': varied('likely fault on node2', ['dir fwd action block', 'dir fwd'], line =>
    findingsOf('ipsec.policy-match', {'node2/ip-xfrm-policy': text => text.replace('dir fwd', line)}),
  ),

  'ipsec-bypassed': beside('shown fault on node1', 'test/fixtures/hosts/ipsec.masquerade', 59666, 35338),
};
