// Cilium.
import {sample, traced} from '../../cilium-findings/sample.js';
import {beside, varied} from '../twins.js';

export const ROWS = {
  'policy-drop': beside('shown fault on node2', 'samples/cilium-policy', 49518, 44786),

  'cilium-drop': varied(
    'shown fault on node1',
    ['10.244.22.99:8080', '10.244.22.64:8080'],
    async server => (await traced(sample(), 'client', server)).findings,
  ),
};
