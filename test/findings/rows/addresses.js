// Addresses that two hosts have, or that nobody has.
import {announced, OWNER, onLink, RIVAL, refusedBy, servedBy} from '../../diagnoses/link.js';
import {recorded} from '../../kernel/saved-state.js';
import {traced, varied} from '../twins.js';

export const ROWS = {
  'duplicate-address': varied('likely fault on gate', [refusedBy, servedBy], async second => {
    const connections = await onLink(servedBy(OWNER, 40001), announced(RIVAL), second(RIVAL, 40002));
    return connections[1].findings;
  }),

  'no-such-service': varied('shown fault on node1', ['10.96.1.2:80', '10.96.0.47:80'], to =>
    traced(recorded('iptables'), {from: 'client', to}),
  ),
};
